"""What is known of each sample: the sheet, the keywords and the FlowJo groups."""

import re
from collections.abc import Mapping, Sequence

from ..column_roles import is_batch, likely_patients, names_patients
from ..columns import Column
from ..errors import InputError
from ..formats.fcs import acquired
from ..lookup import not_found, only
from ..store.decisions import SHEET, Decision
from .cohort import Cohort
from .loading.tubes import BY_DATE
from .results import cached

FLOWJO_GROUP = "FlowJo group"
# Keywords that describe the file or the detectors, and not the specimen.
_TECHNICAL = re.compile(
    r"\$?(P|G|PK|PKN)\d|\$(BEGIN|END|NEXTDATA|TOT|PAR|BYTEORD|DATATYPE|MODE|BTIM|ETIM|TIMESTEP)"
    r"|\$?(SPILL|COMP$|DFC)|FJ_|LASER\d|GATESCOPE_"
)
_BOOKKEEPING = re.compile("anchor|replicate", re.IGNORECASE)


@cached
def known_columns(cohort: Cohort) -> dict[str, Column]:
    """Every column by its name: the sheet's, then FlowJo's groups, the date, and the keywords."""
    found = {str(name): Column(str(name), tuple(cells)) for name, cells in cohort.sheet.items()}
    samples = [cohort.data.samples[name] for name in cohort.samples]
    everyone = set.intersection(*(set(sample.groups) for sample in samples))
    groups = [[name for name in one.groups if name not in everyone] for one in samples]
    more = {FLOWJO_GROUP: [" + ".join(own) for own in groups]}
    for group in dict.fromkeys(name for own in groups for name in own):
        more[f"in {group}"] = ["yes" if group in own else "no" for own in groups]
    more[BY_DATE] = [str(acquired(sample.source) or "") for sample in samples]
    keywords = [{**sample.source.keywords, **sample.workspace_keywords} for sample in samples]
    for key in sorted({key for own in keywords for key in own if not _TECHNICAL.match(key)}):
        more[key] = [own.get(key, "") for own in keywords]
    taken = {name.casefold() for name in found}
    for name, values in more.items():
        if name.casefold() not in taken and len(set(values) - {""}) > 1:
            found[name] = Column.of(name, values)
    return found


def find_column(cohort: Cohort, typed: str, option: str) -> Column:
    """The column, keyword (with or without its ``$``) or FlowJo group that a person means."""
    columns, wanted = known_columns(cohort), typed.strip().casefold()
    if typed in columns:
        return columns[typed]
    for spelling in (wanted, f"${wanted}", f"in {wanted}"):
        if name := only(name for name in columns if name.casefold() == spelling):
            return columns[name]
    if not grouping_columns(cohort):
        raise InputError(
            option,
            f"{typed!r} is no column, keyword or FlowJo group that differs between the samples",
            "Add a samples.csv with a column 'sample' and one for the groups, or fill in the "
            "sheet on the Compare page.",
        )
    raise not_found(option, "column, keyword or FlowJo group", typed, list(columns))


def sheet_columns(cohort: Cohort) -> list[Column]:
    """The columns that a person made."""
    return [one for name, one in known_columns(cohort).items() if name in cohort.sheet]


def named_patients(cohort: Cohort) -> Column | None:
    """The column or keyword that says that it holds the patients, if there is one."""
    named = filter(names_patients, known_columns(cohort).values())
    return min(named, key=lambda one: one.name != "patient", default=None)


@cached
def found_patients(cohort: Cohort) -> Column | None:
    """That column, or else one whose samples lie within the groups of another."""
    return named_patients(cohort) or likely_patients(sheet_columns(cohort))


def patients_of(cohort: Cohort) -> dict[str, str]:
    """Each sample's patient; ``""`` where it is not known."""
    column = found_patients(cohort)
    patients = column.values if column else [""] * len(cohort.samples)
    return dict(zip(cohort.samples, patients, strict=True))


def grouping_columns(cohort: Cohort) -> list[str]:
    """The columns that hold groups or numbers, other than the patients."""
    patients = named_patients(cohort)
    return [
        name
        for name, one in known_columns(cohort).items()
        if len(one.levels) > 1
        and one != patients
        and (len(one.levels) < sum(map(bool, one.values)) or one.numbers() is not None)
    ]


def likely_questions(cohort: Cohort) -> list[str]:
    """Those of them that a person made and would compare by, with the batches last."""
    own = (n for n in grouping_columns(cohort) if n in cohort.sheet or n == FLOWJO_GROUP)
    patients = found_patients(cohort)
    own = (name for name in own if not _BOOKKEEPING.search(name))
    return sorted(own, key=lambda name: (known_columns(cohort)[name] == patients, is_batch(name)))


def batch_columns(cohort: Cohort) -> Sequence[Column]:
    """What tells where, when or on which instrument the samples were run."""
    return [
        column
        for name, column in known_columns(cohort).items()
        if (is_batch(name) and name in cohort.sheet) or name in (BY_DATE, "$CYT", "$CYTSN")
    ]


def save_sheet(cohort: Cohort, columns: Mapping[str, Mapping[str, str]]) -> list[Decision]:
    """Store samples' values in columns of the sheet, as one step, and return those that changed.

    They are decisions: they stand over the sheet's file, which is never written.
    """
    changes = []
    for column, values in columns.items():
        name = " ".join(column.split())
        if not name or name.casefold() == "sample":
            remedy = "Type one, such as group."
            raise InputError("Column", "it needs a name other than 'sample'", remedy)
        name = only(str(n) for n in cohort.sheet if str(n).casefold() == name.casefold()) or name
        before = cohort.sheet.get(name, {})
        changes += [
            Decision(SHEET, sample, name, {"text": text.strip()})
            for sample, text in values.items()
            if sample in cohort.samples and text.strip() != before.get(sample, "")
        ]
    cohort.decisions.record(changes)
    return changes
