"""The comparison and the finding that the address asks for, with their charts."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ...core.cohort import ALL_EVENTS, Cohort, grouping_columns, known_columns, likely_questions
from ...core.compare import (
    ABUNDANCE,
    DISTRIBUTION,
    FEWEST_EVENTS,
    LEVEL,
    MARKER,
    NONE,
    SEPARATOR,
    Comparison,
    ExtraEvents,
    Question,
    comparison,
    extra_events,
    known_flags,
    sample_points,
    with_flags,
)
from ...core.counts import LESS
from ...core.cytometry.label_layout import lines_of
from ...core.errors import CannotAnswer
from ...core.lookup import resolve
from ..counts.background import chosen_background
from ..page import Chart, View
from ..plots.theme import PALETTE, axis, gate_colours, joined, plain, showing
from ..readiness import if_ready
from .figures import marker_heatmap, q_text, ranked_figure
from .sample_figures import dots_figure, extra_events_figure, sample_map_figure, value_scale

QUESTION = (
    *("by", "levels", "pair", "adjust", "patient", "within", "contrasts", "interaction"),
    *("background", "match"),
)
"""The keys that change the comparison; `FINDING` also has those that choose one of its rows."""
FINDING = (*QUESTION, "kind", "gate", "marker", "contrast")
CLUSTERS, PAIRWISE = "clusters", "pairwise"
_MOST_RANKED = {ABUNDANCE: 4, MARKER: 6, DISTRIBUTION: 3}
_MOST_HEATMAP_ROWS = 40
_LOG_RATIO = 20  # Shares that lie further apart would be squashed on a linear axis.
_DREW, _ESTIMATED, _FLAGGED = "†", "≈", "⚑"


def chosen_column(cohort: Cohort, view: View) -> str:
    """The column to compare by. A keyword is never chosen unasked, since most are technical."""
    return view.choice("by", grouping_columns(cohort), next(iter(likely_questions(cohort)), ""))


def question_of(cohort: Cohort, view: View) -> Question:
    """What the view asks. Values that are left over from another column are dropped."""
    columns, by = known_columns(cohort), chosen_column(cohort, view)
    if not by:
        raise CannotAnswer(
            "Nothing tells the samples' groups yet. Fill in the sheet on this page, or add a "
            "samples.csv with a column 'sample' and one for the groups."
            + " Or compare by one of the files' keywords."
            * bool(grouping_columns(cohort))
        )
    others = [name for name in columns if name != by]

    def several(key: str, options: list[str]) -> tuple[str, ...]:
        return tuple(resolve([view.get(key, "")], {o: o for o in options}.get)[0])

    levels = several("levels", columns[by].levels)
    background = chosen_background(cohort, view)
    return Question(
        by=by,
        pair=view.choice("pair", others, ""),
        adjust=several("adjust", [*others, NONE]),
        patient=view.choice("patient", [*others, NONE], ""),
        levels=levels if len(levels) > 1 else (),
        clusters=view.get("within") == CLUSTERS,
        pairwise=view.get("contrasts") == PAIRWISE,
        interaction=view.choice("interaction", others, ""),
        background=background.tubes if background else "",
        match=background.match if background else (),
    )


def view_of(question: Question) -> dict[str, str | None]:
    """The changes to the view that ask a question."""
    values = [question.by, ",".join(question.levels), question.pair, ",".join(question.adjust)]
    values += [question.patient, CLUSTERS * question.clusters, PAIRWISE * question.pairwise]
    values += [question.interaction, question.background, ",".join(question.match)]
    return {key: value or None for key, value in zip(QUESTION, values, strict=True)}


def compared(cohort: Cohort, view: View) -> Comparison:
    return comparison(cohort, question_of(cohort, view))


def reviewed(cohort: Cohort, view: View) -> pd.DataFrame | None:
    """The table with its flagged gates; None in a large study that has not been reviewed."""
    found = compared(cohort, view)
    flags = known_flags(cohort, found)
    return None if flags is None else with_flags(cohort, found, flags)


def table_so_far(cohort: Cohort, view: View) -> pd.DataFrame:
    """The table, without any flags until they are known."""
    table = if_ready(reviewed, cohort, view)
    return with_flags(cohort, compared(cohort, view), {}) if table is None else table


def selected(table: pd.DataFrame, view: View) -> pd.Series:
    """The row that the view names, as far as there is one; else the clearest."""
    keys = table[["population", "kind", "marker"]].assign(contrast=contrast_keys(table))
    for key, column in zip(("gate", "kind", "marker", "contrast"), list(keys), strict=True):
        if len(matching := keys[keys[column] == view.get(key)]):
            keys = matching
    return table.loc[keys.index[0]]


def contrast_keys(table: pd.DataFrame) -> pd.Series:
    """What stands for each row's contrast in the address: its number among them all."""
    return table["contrast"].rank(method="dense").astype(int).astype(str)


def label_of(found: Comparison, row: pd.Series) -> str:
    """What a row is about, in a few words."""
    title = found.populations.titles[row["population"]]
    if row["kind"] == MARKER:
        return f"{row['marker']}{_DREW * bool(row['gating_marker'])} in {title}"
    if row["kind"] == DISTRIBUTION:
        return ": ".join(filter(None, [title, row["markers"].replace(SEPARATOR, ", ")]))
    return title + f" {_ESTIMATED}" * bool(row["estimated"])


def ranked_chart(cohort: Cohort, found: Comparison, table: pd.DataFrame, view: View) -> Chart:
    rank, chosen = table.groupby("kind").cumcount(), selected(table, view).name
    rows = table[(rank < table["kind"].map(_MOST_RANKED)) | (table.index == chosen)]
    labels = [label_of(found, r) + f" {_FLAGGED}" * bool(r["flagged"]) for _, r in rows.iterrows()]
    caption = [
        f"The clearest of each kind, with 95% intervals. A full point has q < {LEVEL}.",
        f"Effects are {table['contrast'].iloc[0]}."
        if table["contrast"].nunique() == 1
        else "Every two groups have a test of their own."
        if found.design.pairwise and not found.design.second
        else "Each effect is the clearest contrast of its test; q is for all its groups.",
        *_key(found, "".join(labels)),
    ]
    if table["contrast"].nunique() > 1:
        labels = [f"{label}\n{pair}" for label, pair in zip(labels, rows["contrast"], strict=True)]
    figure = ranked_figure(
        rows.assign(label=labels, key=contrast_keys(table)), _colours(cohort, found), chosen
    )
    return Chart(
        showing(figure, "findings by", found.design.asked), lambda: rows, " ".join(caption)
    )


def dots_chart(cohort: Cohort, found: Comparison, table: pd.DataFrame, view: View) -> Chart:
    row, design = selected(table, view), found.design
    population, marker = row["population"], _marker(cohort, table, row)
    points = _points(cohort, found, row, marker)
    measure = found.populations.readings[marker].median if marker else "percent_of_parent"
    measure += f", {LESS}" * bool(found.question.background)
    if row["kind"] == ABUNDANCE:
        whole = plain(found.populations.wholes[population])
        y_axis = axis(f"% of {whole}", rangemode="tozero")
        if points["y"].max() > _LOG_RATIO * points["y"].min() > 0:
            ticks = [float(f"{first}e{power}") for power in range(-5, 3) for first in (1, 3)]
            y_axis |= {"type": "log", "tickvals": ticks, "ticktext": [f"{t:g}" for t in ticks]}
        points["hover"] += points["y"].map(": {:.3g}%".format)
    else:
        margin = 0.1 * max(np.ptp(points["y"]), 0.02)
        low, high = points["y"].min() - margin, points["y"].max() + margin
        scale = value_scale(cohort.pipeline.space, marker, low, high).layout()
        y_axis = scale | {"title": axis(plain(measure[0].upper() + measure[1:]))["title"]}
        points["hover"] += points["value"].map(": {:,.4g}".format)
    points["hover"] += np.where(points["estimated"], ", estimated", "")
    numbers = f"p {q_text(row['p_value'])}, q {q_text(row['q_value'])}"
    title = f"<b>{joined(lines_of(label_of(found, row), 400)[:2])}</b><br>{plain(numbers)}"
    leads_to, trend = _leads_to(found, row), design.trend is not None
    series = design.second.levels if design.second else ()
    figure = dots_figure(
        points,
        design.levels,
        y_axis,
        leads_to,
        title=title,
        x_title=design.by,
        trend=trend,
        series=series,
    )
    caption = [
        effect_sentence(row),
        f"The test is of the whole distribution; this is {marker}'s median."
        * (row["kind"] == DISTRIBUTION),
        "One point for each sample that the test used;",
        f"a line joins the patients' medians in one {design.second.name}."
        if design.second
        else "a bar is the patients' median.",
        f"Lines join the same {design.paired_by}." * bool(design.paired_by and not series),
        "Points are not adjusted." * bool(design.adjusted),
        "Hollow points are estimates, with 90% intervals." * bool(points["estimated"].any()),
        "A red ring is a flagged gate." * bool(points["flagged"].any()),
        *_key(found, title),
    ]
    shown = points[["sample", "group_name", "value", "estimated", "flagged"]]
    data = shown.rename(columns={"group_name": "group", "value": measure})
    if design.second:
        data.insert(
            2, design.second.name, np.array(series)[points["second"]], allow_duplicates=True
        )
    name = (marker, found.populations.titles[population], "by", design.by)
    return Chart(showing(figure, *name), lambda: data, " ".join(filter(None, caption)))


def effect_sentence(row: pd.Series) -> str:
    """A row's effect and its interval, in words."""
    effect, low, high = row["effect"], row["low"], row["high"]
    if row["kind"] == ABUNDANCE:
        odds = "odds ratio" if ") × (" in row["contrast"] else "odds"
        size = f"{2**effect:.3g} times the {odds} (95% interval {2**low:.3g} to {2**high:.3g})"
    elif row["kind"] == MARKER:
        size = f"{effect:+.1%} of the marker's range (95% interval {low:+.1%} to {high:+.1%})"
    else:
        size = f"a distance of {effect:.2g} (95% interval {low:.2g} to {high:.2g})"
    return f"{size[0].upper()}{size[1:]}, {row['contrast']}."


def _require_events(found: Comparison) -> None:
    if found.question.background:
        raise CannotAnswer("With the background subtracted, only abundances are compared.")


def heatmap_chart(cohort: Cohort, found: Comparison, table: pd.DataFrame, view: View) -> Chart:
    row, own, levels = selected(table, view), found.populations, found.design.levels
    _require_events(found)
    first, second = levels.index(row["reference"]), levels.index(row["compared"])
    if found.design.trend is not None:
        first, second = 0, -1
    values = found.marker_means[..., second] - found.marker_means[..., first]
    tests = table[table["kind"] == MARKER]
    if tests.empty:
        raise CannotAnswer("No population has enough events in enough samples to compare markers.")
    clearest = set(tests["population"].unique()[:_MOST_HEATMAP_ROWS])
    names = [name for name in own.names if name in clearest]
    effects = pd.DataFrame(values, list(own.names), list(cohort.markers)).loc[names]
    marks = pd.DataFrame("", effects.index, effects.columns)
    if not found.design.is_plain:
        sizes = found.marker_effects[found.marker_effects["contrast"] == row["contrast"]]
        sizes = sizes.pivot(index="population", columns="marker", values="effect")
        effects = sizes.reindex_like(effects)
    shown = tests[tests["population"].isin(clearest)]
    if found.design.pairwise:
        shown = shown[
            (shown["reference"] == row["reference"]) & (shown["compared"] == row["compared"])
        ]
    for test in shown.itertuples():
        star = "★" * (test.q_value < LEVEL)
        marks.loc[test.population, test.marker] = star + _DREW * test.gating_marker
    legend = "interaction" if found.design.second else row["contrast"]
    figure = marker_heatmap(effects, marks, [own.titles[name] for name in names], legend)
    caption = [
        f"Medians, {row['contrast']}, as a share of each marker's range. ★ q < {LEVEL}"
        + ", over all groups" * (table["contrast"].nunique() > 1 and not found.design.pairwise)
        + ".",
        f"Only the {len(names)} clearest populations."
        * (len(names) < tests["population"].nunique()),
        *_key(found, "".join(marks.to_numpy().flat)),
    ]
    return Chart(
        showing(figure, "markers", row["contrast"]),
        lambda: effects.rename_axis("population").reset_index(),
        " ".join(filter(None, caption)),
    )


def map_chart(cohort: Cohort, found: Comparison, table: pd.DataFrame, view: View) -> Chart:
    _require_events(found)
    row = selected(table, view)
    place = found.populations.names.index(row["population"])
    title = found.populations.titles[row["population"]]
    positions = pd.DataFrame(found.positions[:, place], list(cohort.samples), ["x", "y"])
    points = _points(cohort, found, row, _marker(cohort, table, row)).drop(columns="y")
    points = points.join(positions, on="sample").dropna(subset="x")
    if points.empty:
        raise CannotAnswer(f"A map takes three samples with {FEWEST_EVENTS} events of {title}.")
    trend = found.design.trend is not None
    figure = sample_map_figure(points, found.design.levels, _leads_to(found, row), trend=trend)
    return Chart(
        showing(figure, "samples by", title),
        lambda: points[["sample", "group_name", "x", "y"]].rename(columns={"group_name": "group"}),
        f"Samples whose {title} are alike lie together, coloured by {found.design.by}. The map "
        "knows nothing of the groups, and is not adjusted.",
    )


def event_axes(cohort: Cohort, table: pd.DataFrame, view: View) -> tuple[str, str]:
    """The markers that the view names, or else those that carry the population's difference."""
    row = selected(table, view)
    own = table[table["population"] == row["population"]].sort_values("kind", kind="stable")
    carriers = filter(None, SEPARATOR.join([row["markers"], *own["markers"]]).split(SEPARATOR))
    ordered = list(dict.fromkeys([*carriers, *cohort.markers]))
    x = view.choice("x", ordered)
    return x, view.choice("y", [marker for marker in ordered if marker != x] or [x])


def extra_of(cohort: Cohort, found: Comparison, table: pd.DataFrame, view: View) -> ExtraEvents:
    _require_events(found)
    return extra_events(cohort, found, selected(table, view).name, event_axes(cohort, table, view))


def events_chart(cohort: Cohort, found: Comparison, table: pd.DataFrame, view: View) -> Chart:
    extra, markers = extra_of(cohort, found, table, view), event_axes(cohort, table, view)
    space = cohort.pipeline.space
    title = found.populations.titles[selected(table, view)["population"]]

    def data() -> pd.DataFrame:
        bins = extra.densities.shape[1]
        x, y = map(space.unscale, markers, extra.centres)
        table = {f"x: {markers[0]}": np.tile(x, bins), f"y: {markers[1]}": y.repeat(bins)}
        for name, density in zip(extra.names, extra.densities, strict=True):
            table[f"share in {name}"] = density.ravel()
        return pd.DataFrame(table)

    return Chart(
        showing(extra_events_figure(extra, space, markers), title, *markers, "extra events"),
        data,
        f"{title}: red where {extra.names[1]} has the larger share of them, and blue where "
        f"{extra.names[0]} has. Every patient counts alike, and the lines outline both together."
        + (f" Each side pools every {second.name}." if (second := found.design.second) else ""),
    )


def _marker(cohort: Cohort, table: pd.DataFrame, row: pd.Series) -> str:
    """The row's marker; for a distribution that names none, the population's clearest."""
    if row["marker"] or row["kind"] == ABUNDANCE:
        return row["marker"]
    return event_axes(cohort, table, View(gate=row["population"], kind=row["kind"]))[0]


def _points(cohort: Cohort, found: Comparison, row: pd.Series, marker: str) -> pd.DataFrame:
    points = sample_points(cohort, found, row.name, marker)
    flagged = points["sample"].isin(row["flagged"].split(SEPARATOR))
    hover = points["sample"] + " (" + points["group_name"] + ")"
    return points.assign(flagged=flagged, hover=hover)


def _leads_to(found: Comparison, row: pd.Series) -> dict[str, str]:
    own, events = found.populations, {"gate": row["population"], "x": row["marker"], "y": ""}
    if own.are_clusters and row["population"] != own.names[0]:
        return {"page": "discover", "within": own.names[0], **events}
    return {
        "page": "samples",
        **events,
        "gate": row["population"] * (row["population"] != ALL_EVENTS),
    }


def _colours(cohort: Cohort, found: Comparison) -> Mapping[str, str]:
    if not found.populations.are_clusters:
        return gate_colours(cohort)
    return {name: PALETTE[n % len(PALETTE)] for n, name in enumerate(found.populations.names[1:])}


def _key(found: Comparison, shown: str) -> list[str]:
    clusters = found.populations.are_clusters
    drew = "defines the clusters" if clusters else "drew the gate or one above it"
    meanings = {
        _DREW: f"The marker {drew}, so a difference may be the boundary's.",
        _ESTIMATED: "Some shares are estimated.",
        _FLAGGED: "Some of the gates are flagged.",
    }
    return [f"{sign} {meaning}" for sign, meaning in meanings.items() if sign in shown]
