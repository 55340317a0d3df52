"""Type markers define the populations, and state markers are measured within them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..cohort import Cohort, cached
from ..cytometry.markers import is_scatter, is_viability
from ..errors import CannotAnswer
from ..lookup import not_found, resolve
from ..sampling.kmeans import kmeans
from ..sampling.search import nearest_point
from .names import antigen, lineage_antigens
from .pool import Events, cohort_key, filled_samples

TYPE, STATE, TECHNICAL = "type", "state", "technical"
NONE = "none"
"""As the state markers: there are none."""
STATE_SHARE = 0.35
"""A state differs between samples, in like cells, by at least this share of its variance."""
_EVENTS, _MOST_SAMPLES, _CELLS, _STAGE = 20_000, 60, 24, "Seeing how the markers vary"

_TECHNICAL = re.compile(
    r".*(dump|viab|livedead|barcode|bead|cisplatin|intercalat|hoechst|autofluor).*"
    r"|lin(eage)?\d?|dna.*|dcm|dapi|7aad|pi|draq\d|sytox.*|ir19[13]|(19[13])?ir|pt19\d|19\dpt|bc\d*|af"
)
_PHOSPHO = re.compile(
    r"phospho.+|p(stat\d|erk|akt|s6|p38|38|nfkb|p65|creb|plcg|syk|zap|slp|btk|lat|shp|mapk|mek|jnk"
    r"|4ebp|tyr|src|lck|mtor|ikb|tbk|irf|smad|rb$|h3|histone|h2ax|blnk|cbl|crkl|p90|gsk|ampk).*"
)
_RESPONSE = re.compile(
    r"il\d+[a-f]?(p\d+)?|ifn[abg]?\d?|tnf[ab]?|gmcsf|mip1[ab]|tgfb\d?|ccl\d+|cxcl\d+|ikba?"
    r"|cd(69|107[ab]|137|154|40l)|41bb|ki67|[ib]r?du|edu|cyclin.*|.*(caspase|parp).*|annexin.*"
    r"|puromycin|cfse|ctv|celltrace.*"
)


@dataclass(frozen=True)
class Role:
    kind: str
    reason: str = ""


def named_role(marker: str) -> Role | None:
    """What a marker's name says of it, if anything.

    >>> [getattr(named_role(name), "kind", None) for name in ("pStat5", "L/D", "PD-1", "CD3")]
    ['state', 'technical', None, 'type']
    """
    key = antigen(marker)
    if is_viability(marker) or _TECHNICAL.fullmatch(key):
        return Role(TECHNICAL, "it describes the measurement, by its name")
    if _PHOSPHO.fullmatch(key) or re.match(r"p[-_ ](?![Ss]el)\w|p(?!DC)[A-Z]|.*\(p[STY]\d", marker):
        return Role(STATE, "a phospho-marker, by its name")
    if _RESPONSE.fullmatch(key):
        return Role(STATE, "it marks a response, by its name")
    return Role(TYPE) if key in lineage_antigens() or is_scatter(marker) else None


def state_shares(events: Floats, samples: Ints) -> Floats:
    """For each marker, the share of its variance that lies between the samples' like cells.

    Cells are alike if the steadier half of the markers, less this one, put them in one small
    cluster: states that rise together would hide each other. The share is 0 for a marker that
    differs more between those clusters than between the samples. It takes three markers.
    """
    shares = np.zeros(events.shape[1])
    columns = events.T.astype(float)
    within = [_unexplained(values, samples)[0] / (values.var() or 1) for values in columns]
    steady = np.argsort(within)[-max(len(columns) // 2, 3) :]
    centres = kmeans(events[:, steady], min(_CELLS, len(events)), spread=True)[0]
    for marker, values in enumerate(columns):
        others = steady != marker
        cells = nearest_point(events[:, steady[others]], centres[:, others])[0]
        by_cell, _ = _unexplained(values, cells)
        by_both, used = _unexplained(values, cells * (samples.max() + 1) + samples)
        between = by_cell - by_both
        if between > max(values.var() - by_cell, 0) and 2 * used < len(values):
            shares[marker] = between / values.var()
    return shares


def _unexplained(values: Floats, groups: Ints) -> tuple[float, int]:
    """The variance within groups, and how many there are."""
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    left = values - (np.bincount(groups, values) / sizes)[groups]
    return float(left @ left / max(len(values) - len(sizes), 1)), len(sizes)


@cached(key=lambda cohort, parent, markers: cohort_key(cohort, parent, markers), stage=_STAGE)
def _shares(cohort: Cohort, parent: str, markers: tuple[str, ...]) -> Floats:
    """The draw ignores the seed, so that every seed has the same type markers."""
    samples = filled_samples(cohort, parent)
    samples = samples[:: len(samples) // _MOST_SAMPLES + 1]

    def draw(sample: str) -> Floats:
        events = Events.of(cohort, sample, parent, markers)
        return events.read(events.draw(_EVENTS // len(samples), 0))

    drawn = list(cohort.results.for_each(samples, draw, stage=_STAGE).values())
    return state_shares(np.vstack(drawn), np.repeat(range(len(drawn)), list(map(len, drawn))))


@cached
def chosen_markers(cohort: Cohort) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The type markers and the state markers that the settings name."""
    settings, panel, found = cohort.settings, cohort.data.panel, []
    for name in ("type_markers", "state_markers"):
        names, unknown = resolve(
            getattr(settings, name), lambda typed: panel.find(typed) or _none(typed)
        )
        if unknown and settings.is_option(name):  # A saved name may have outlived its marker.
            raise not_found(settings.origin(name), "shared marker", unknown[0], panel.markers)
        found.append(tuple(sorted(names)))
    return found[0], found[1]


def unused_names(cohort: Cohort) -> list[str]:
    """Those in the settings that name no marker, or as a type one that is not analysed."""
    find, settings = cohort.data.panel.find, cohort.settings
    lost = resolve(settings.state_markers, lambda typed: find(typed) or _none(typed))[1]
    return lost + resolve(settings.type_markers, lambda typed: find(typed, cohort.markers))[1]


def _none(typed: str) -> str | None:
    return NONE if typed.casefold() == NONE else None


@cached
def marker_roles(cohort: Cohort, parent: str) -> Mapping[str, Role]:
    """Each marker's role: as the settings say, or else as its name and its variation suggest."""
    if cohort.joint is not cohort:
        return marker_roles(cohort.joint, parent)
    types, states = chosen_markers(cohort)
    roles = {}
    for marker in cohort.markers:
        named = named_role(marker)
        if marker in states or marker in types:
            roles[marker] = Role(STATE if marker in states else TYPE, "chosen")
        elif named and named.kind == TECHNICAL:
            roles[marker] = named
        elif types or states:
            roles[marker] = Role(STATE if types else TYPE, "chosen")
        else:
            roles[marker] = named or Role(TYPE)
    rest = tuple(marker for marker, role in roles.items() if role == Role(TYPE))
    if len(rest) > 2 and not all(map(named_role, rest)):
        shares = zip(rest, _shares(cohort, parent, rest), strict=True)
        varying = [marker for marker, share in shares if share >= STATE_SHARE]
        varying = [marker for marker in varying if not named_role(marker)]
        if 3 * len(varying) <= len(rest):  # Or else the samples differ in all, as batches do.
            reason = "it differs more between samples than between kinds of cell"
            roles |= dict.fromkeys(varying, Role(STATE, reason))
    return roles


def marker_settings(cohort: Cohort, types: Sequence[str]) -> dict[str, list[str]]:
    """The settings under which exactly these markers define the populations."""
    named = {marker: named_role(marker) for marker in cohort.markers}
    technical = {marker for marker, role in named.items() if role and role.kind == TECHNICAL}
    states = [marker for marker in cohort.markers if marker not in {*types, *technical}]
    named_too = list(types) if technical.intersection(types) else []
    return {"state_markers": states or [NONE], "type_markers": named_too}


def type_markers(cohort: Cohort, parent: str) -> tuple[str, ...]:
    if types := tuple(m for m, role in marker_roles(cohort, parent).items() if role.kind == TYPE):
        return types
    raise CannotAnswer(
        "No type marker is left to define populations: every marker is a state, or describes the "
        "measurement. Name fewer states (`state_markers`), or name the types (`type_markers`)."
    )
