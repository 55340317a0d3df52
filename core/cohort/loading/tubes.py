"""Which control tube goes with which sample. No event is read."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from ...column_roles import is_batch, names_patients
from ...columns import Column
from ...cytometry.controls import STAINING, is_placeholder, markers_named, staining_kind
from ...cytometry.markers import marker_key, sample_markers
from ...errors import CannotAnswer
from ...formats.fcs import acquired
from ...lookup import not_found, only
from ...notes import listing
from .folder import Snapshot
from .sample import Sample
from .samples import find_sample
from .sheets import find_group

BY_DATE, BY_FOLDER = "acquisition date", "folder"
FMO, _, UNSTAINED = STAINING


def group_members(snapshot: Snapshot, typed: str, source: str) -> list[str]:
    """The samples of a FlowJo group or of a ``COLUMN=VALUE``, those that are set aside included."""
    if (group := find_group(typed, snapshot.groups)) is None:
        raise not_found(source, "FlowJo group or COLUMN=VALUE", typed, list(snapshot.groups))
    return snapshot.groups[group]


def tube_values(snapshot: Snapshot, name: str) -> dict[str, str]:
    """Every tube's value in a column of the sheet, its date, its folder or one of its keywords."""
    samples, wanted = snapshot.inventory.samples, name.strip().casefold()
    if column := only(str(one) for one in snapshot.sheet if str(one).casefold() == wanted):
        return dict(zip(snapshot.sheet.index, snapshot.sheet[column], strict=True))

    def value(sample: Sample) -> str:
        if wanted == BY_DATE:
            return str(acquired(sample.source) or "")
        if wanted == BY_FOLDER:
            return str(PurePosixPath(sample.file).parent)
        words = {**sample.source.keywords, **sample.workspace_keywords}.items()
        return next((v.strip() for k, v in words if k.casefold() in (wanted, f"${wanted}")), "")

    return {name: value(sample) for name, sample in samples.items()}


class Tubes:
    """The FMO, isotype and unstained tubes of a study, but for those that the user left out."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot, self._samples = snapshot, snapshot.inventory.samples
        typed = snapshot.settings.exclude_samples
        self._left_out = {find_sample(name, self._samples.values()) for name in typed}
        reasons = snapshot.inventory.controls.items()
        kinds = {n: staining_kind(why) for n, why in reasons if n not in self._left_out}
        self.kinds = {name: kind for name, kind in kinds.items() if kind}
        self._aliases = {marker_key(k): v for k, v in snapshot.settings.aliases.items()}
        self._values: dict[str, dict[str, str]] = {}
        self._layouts: dict[object, dict[str, str]] = {}
        self.lacking = {name: self._lacking(name) for name in self.kinds}

    def of(self, control: str, marker: str) -> list[str]:
        """The tubes that a kind, a tube's name or a ``COLUMN=VALUE`` means for this marker."""
        if control in STAINING:
            own = [name for name, kind in self.kinds.items() if kind == control]
            naming = [name for name in own if marker in self.lacking[name]]
            general = [name for name in own if not self.lacking[name] and control != FMO]
            return naming or general
        group = find_group(control, self._snapshot.groups)
        names = self._snapshot.groups[group] if group else [control]
        return [name for name in names if name in self._samples and name not in self._left_out]

    def usual_column(self, tubes: Sequence[str]) -> str:
        """What ties these tubes to their samples; ``""`` if each serves all.

        It is the patient or a batch, if the sheet gives the tubes one; or else what tells the tubes
        apart, of the sheet's other columns, the folder and the day.
        """
        sheet = self._snapshot.sheet
        columns = [Column(str(name), tuple(values)) for name, values in sheet.items()]
        usual = [one.name for one in columns if names_patients(one)]
        usual += [one.name for one in columns if is_batch(one.name) and one.kind != "date"]
        others = [*(one.name for one in columns if one.name not in usual), BY_FOLDER, BY_DATE]
        specimens = [name for name in self._samples if name not in self.kinds]

        def merit(column: str) -> tuple[int, int]:
            """The tubes that serve, and the samples that get exactly one."""
            values = self.values(column)
            own = [values[name] for name in tubes]
            served = [v for v in map(values.get, specimens) if v and own.count(v) == 1]
            return len(set(served)), len(served)

        given = [name for name in usual if any(map(self.values(name).get, tubes))]
        fitting = [name for name in given if is_batch(name) or merit(name)[0]]
        fitting = fitting or [name for name in others if merit(name)[0] > 1]
        return max(fitting, key=merit, default="")

    def values(self, column: str) -> Mapping[str, str]:
        if column not in self._values:
            self._values[column] = tube_values(self._snapshot, column)
        return self._values[column]

    def fitting(self, sample: str, tubes: Sequence[str], by: str) -> list[str]:
        """Those of the tubes that have the sample's value of ``by``, and its other stains."""
        if by:
            values = self.values(by)
            tubes = [name for name in tubes if values[sample] and values[name] == values[sample]]
        return [name for name in tubes if not self._other_stain(sample, name)]

    def match(self, sample: str, control: str, marker: str, by: str) -> list[str]:
        """The sample's one control, or its replicates among the samples of a ``COLUMN=VALUE``.

        Raises `CannotAnswer` with the reason why it has none.
        """
        what = f"{control} control of {marker}" if control in STAINING else f"control {control}"
        if not (tubes := self.of(control, marker)):
            raise CannotAnswer(f"the study has no {what}")
        if by and not self.values(by)[sample]:
            raise CannotAnswer(f"the sample has no {by}, by which its {what} is found")
        found = self.fitting(sample, tubes, by)
        if len(found) > 1 and control in STAINING:
            raise CannotAnswer(f"several tubes could be its control ({listing(found, 3)})")
        if not found:
            own = f" the {by} {self.values(by)[sample]} and" if by else ""
            raise CannotAnswer(f"no {what} has{own} this panel")
        return found

    def beside(self, sample: str) -> list[str]:
        """The tubes of any kind that go with a sample."""
        alike: dict[object, list[str]] = {}
        for name, kind in self.kinds.items():
            alike.setdefault((kind, self.lacking[name]), []).append(name)
        found = (self.fitting(sample, own, self.usual_column(own)) for own in alike.values())
        return [name for own in found for name in own if name != sample]

    def _lacking(self, tube: str) -> tuple[str, ...]:
        """The markers that a tube is the control of: by its name, the sheet, or its channels."""
        if self.kinds[tube] == UNSTAINED:
            return ()
        cells = (v for v in self._snapshot.sheet.loc[tube] if re.search("(?i)fmo|iso", v))
        texts, found = [tube.rpartition("/")[2], *cells], list[str]()
        recorded = {channel.name for channel in self._samples[tube].source.channels}
        for panel in self._snapshot.selection.panels:
            channels = self._snapshot.selection.of_all_panels[model := panel.samples[0]].channels
            own = {marker: channels[at] for marker, at in panel.columns[model].items()}
            without = (self._stains(model).keys() & recorded) - self._stains(tube).keys()
            bare = [marker for marker, channel in own.items() if channel.name in without]
            named = next(filter(None, (markers_named(text, own) for text in texts)), None)
            if not self._other_stain(model, tube):
                found += named or bare * (len(bare) == 1)
        return tuple(dict.fromkeys(found))

    def _stains(self, name: str) -> dict[str, str]:
        """What each channel is stained with, where the file says."""
        if (channels := self._samples[name].source.channels) not in self._layouts:
            markers = sample_markers(channels, self._aliases)
            real = (one for one in markers if one.role == "stain" and not is_placeholder(one.name))
            self._layouts[channels] = {channels[one.column].name: one.key for one in real}
        return self._layouts[channels]

    def _other_stain(self, sample: str, tube: str) -> bool:
        if self.kinds.get(tube) == UNSTAINED:
            return False
        ours, theirs = self._stains(sample), self._stains(tube)
        return any(ours.get(channel, stain) != stain for channel, stain in theirs.items())
