"""The commands, in the order of ``--help``. Each asks the library one question."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .. import core
from .options import (
    PATH,
    background_options,
    format_option,
    reference_option,
    store_option,
    study_options,
    take_settings,
    with_flags,
)
from .output import Answer, briefly, note, with_short_names
from .running import gatescope, opened, study_command

if TYPE_CHECKING:
    from ..core import Study

_EXPORTS = ("flowjo", "gatingml", "labels", "fcs", "anndata", "embeddings")
_FIGURES = ("strategy", "backgating", "grid", "ridge", "overlay")
_against = click.option(
    "--against", metavar="COLUMN=VALUE", help="The references that give the range, or all."
)


@gatescope.command()
@click.argument("folder", type=PATH, required=False)
@click.option("--port", type=click.IntRange(0, 65535), help="By default 8050, or a free one.")
@click.option("--no-browser", is_flag=True, help="Print the address without opening it.")
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--no-token", is_flag=True, help="Let anybody on this computer open the dashboard.")
@click.option("--root", type=PATH, help="The folder below which others can be opened.")
@study_options
def serve(folder: Path | None, no_browser: bool, no_token: bool, **given: Any) -> None:
    """Open the dashboard on FOLDER, or on a simulated demo cohort."""
    from ..components.shell.server import run_server

    settings = take_settings(given)
    run_server(folder, settings, browser=not no_browser, token=not no_token, **given)


@gatescope.command()
@click.argument("folder", type=PATH)
@click.option("--samples", type=click.IntRange(1), help="Gated patients; three ungated are added.")
@click.option("--events", type=click.IntRange(1), help="Events in a sample.")
@click.option("--gated", type=click.IntRange(1), help="Leave only so many patients gated.")
@click.option("--seed", type=click.IntRange(0))
@click.option("--controls", is_flag=True, help="Add the runs of a control donor, and FMO tubes.")
def demo(folder: Path, **sizes: Any) -> None:
    """Write a simulated myeloma cohort, and truth.json with the faults planted in it."""
    core.write_demo(folder, **{name: size for name, size in sizes.items() if size is not None})
    note(f'Wrote a simulated cohort. Open it with: gatescope serve "{folder}"')


@gatescope.command()
@click.argument("file", type=PATH)
@format_option
def inspect(file: Path, form: str) -> None:
    """Describe a file's channels, on the linear scale and before compensation."""
    Answer(core.inspect(file)).show(form)


@study_command
@click.option("--sample", "samples", multiple=True, metavar="S", help="Only these samples.")
@click.option("--accept", is_flag=True, help="Leave the stretches out of every result.")
@click.option("--put-back", is_flag=True, help="Take the removed stretches in again.")
@click.option("--keep", is_flag=True, help="Leave the stretches in, and propose them no more.")
def clean(study: "Study", **asked: Any) -> Answer:
    """Find the unsteady stretches of each run: clogs, bubbles, surges and drift."""
    table = study.clean(**asked)
    if table.empty:
        return Answer(table, "No unsteady stretch was found.")
    waiting = int((~table["removed"] & ~table["kept"]).sum())
    how = "--sample S --accept" if asked["accept"] else "--accept"
    advice = f"Proposed stretches: {waiting}. {how} removes them, and --keep leaves them in."
    return Answer(table, advice if waiting else "")


@study_command
@click.option("--medians", is_flag=True, help="Add each marker's median, compensated.")
@click.option("--wide", is_flag=True, help="One row a sample, with the sample sheet's columns.")
@click.option(
    "--measure",
    metavar="NAME",
    help="A wide table of count, percent_of_parent, percent_of_total, '% of GATE', cells_per_ul, "
    "a marker's median, 'geometric mean MARKER', 'robust CV MARKER' or 'percentile 95 MARKER'.",
)
@click.option("--by", metavar="COLUMN", help="Sum the measure up in each group of this column.")
@click.option("--patient", metavar="COLUMN", help="With --by: the column of patients, or none.")
@background_options
@click.option("--output", type=PATH, metavar="FILE", help="Write a .csv or .xlsx file.")
def gates(study: "Study", output: Path | None, **asked: Any) -> Answer:
    """Count the events in each gate."""
    return Answer(study.gates(**asked), file=output)


@study_command
def notes(study: "Study") -> Answer:
    """List all that was skipped, is doubtful or was assumed, with the details."""
    table = study.notes().drop(columns="subjects")
    table["note"] = table["note"].map(with_flags)
    whole = table[["level"]].assign(note=[" ".join(own) for _, *own in table.to_numpy()])
    return Answer(table, brief=whole, wrapped=True)


@study_command
def bandwidth(study: "Study") -> Answer:
    """Give the curve that picks the bandwidth, pooled and for each sample."""
    return Answer(study.bandwidth())


@study_command
def distances(study: "Study") -> Answer:
    """Give the distances between the samples' gates."""
    return Answer(study.distances())


@study_command
@click.option("--within", metavar="COLUMN", help="Compare within the groups of a sheet column.")
@click.option(
    "--trust",
    metavar="SAMPLE",
    multiple=True,
    help="Judge by this sample's gates. Can be repeated.",
)
@click.option("--flagged", is_flag=True, help="List only the flagged gates.")
def check(study: "Study", within: str | None, trust: tuple[str, ...], flagged: bool) -> Answer:
    """Score every gate, and say why the suspect ones are flagged."""
    table = study.check(within=within, trust=trust or None)
    shown = table[table["flagged"]] if flagged else table
    total = f"{table['flagged'].sum()} of {len(table)} gates are flagged."
    return Answer(shown, total, brief=with_short_names(shown, table), wrapped=True)


@study_command
def verdicts(study: "Study") -> Answer:
    """List the verdicts and notes given in the dashboard."""
    return Answer(study.verdicts())


@study_command
def shifts(study: "Study") -> Answer:
    """Find groups of samples that differ, and the markers responsible."""
    table = study.shifts()
    return Answer(table, "No group of samples differs beyond chance." if table.empty else "")


@study_command
@click.option("--control", metavar="COLUMN=VALUE", help="Its runs; or a FlowJo group, or all.")
@click.option("--population", metavar="GATE", help="Only this gate.")
@click.option("--measure", metavar="NAME", help="As in gates; by default the share of the parent.")
@click.option("--date", metavar="COLUMN", help="A column of dates, in place of the files' own.")
@click.option("--baseline", metavar="N|DAY", help="Limits from the first N runs, or up to a day.")
@click.option("--mean", type=float, help="The control's known mean, in place of a baseline.")
@click.option("--sd", type=float, help="Its known standard deviation.")
def over_time(study: "Study", **asked: Any) -> Answer:
    """Judge each run of a repeated control by Westgard's rules."""
    table = study.over_time(**asked)
    rejected = ", ".join(table["sample"][table["status"] == "rejected"].unique())
    brief = briefly(table, "sample date population measure value mean sd z status rules")
    return Answer(table, f"Rejected on some gate: {rejected or 'no run'}.", brief)


@study_command
@click.option("--sample", metavar="S", help="Count its control tubes, in its own gates.")
def controls(study: "Study", **asked: Any) -> Answer:
    """List the FMO, isotype and unstained tubes, and the samples that each goes with."""
    return Answer(study.controls(**asked), wrapped=not asked["sample"])


@study_command
@click.option("--population", metavar="GATE", help="A range or quadrant, or a new gate's path.")
@click.option("--marker", metavar="M", help="The marker of the threshold.")
@click.option("--percentile", type=float, default=99.0, help="Of the control (99).")
@click.option("--control", metavar="TUBE", help="FMO, isotype, unstained, a name or COLUMN=VALUE.")
@click.option("--by", metavar="COLUMN", help="What a sample shares with its control, or none.")
@click.option("--within", metavar="GATE", help="Take the percentile here, and not in the parent.")
@click.option("--accept", is_flag=True, help="Save it. It then follows the control.")
@click.option("--release", is_flag=True, help="Leave the gate where it is, to follow no more.")
def threshold(study: "Study", **asked: Any) -> Answer:
    """Set a gate's side at a percentile of its control, or list those that follow one."""
    waiting = asked["population"] and not (asked["accept"] or asked["release"])
    closing = "This is a proposal. --accept saves it." if waiting else ""
    table = study.threshold(**asked)
    brief = briefly(table, "sample population marker threshold percent_of_parent control note")
    return Answer(table, closing, brief, wrapped=True)


@study_command
@click.option("--by", metavar="COLUMN", help="The batch: a column, a keyword, or shifts.")
@click.option("--anchors", multiple=True, metavar="COLUMN=VALUE", help="The control's samples.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="More biology to keep, or none.")
@click.option("--output", type=PATH, metavar="DIR", help="Write the normalised FCS files here.")
@click.option("--accept", is_flag=True, help="Use the normalised values from now on.")
@click.option("--undo", is_flag=True, help="Take back the normalisation that was accepted last.")
def normalise(study: "Study", by: str | None, **asked: Any) -> Answer:
    """Take the batch out, and say how much of it and of the donors' differences is left.

    Without --by, give this for the normalisation in use.
    """
    table = study.normalise(by, **asked)
    waiting = by and not table.attrs["accepted"]
    return Answer(table, "This is a proposal. --accept uses it in every result." if waiting else "")


@study_command
@click.option(
    "--show",
    type=click.Choice(
        ["samples", "matrices", "pairs", "spectra", "similarity", "residuals", "controls", "counts"]
    ),
    help="The table to print: samples, or with another matrix the counts that it changes.",
)
@click.option("--matrix", type=PATH, metavar="FILE", help="Try the matrix in a CSV or xlsx file.")
@click.option("--single-stains", is_flag=True, help="Try the matrix of the study's single stains.")
@click.option("--controls", type=PATH, metavar="DIR", help="Try that of the single stains here.")
@click.option("--imported", is_flag=True, help="Try the workspace's and the files' own matrices.")
@click.option("--accept", is_flag=True, help="Use the matrix that was tried, from now on.")
@click.option("--output", type=PATH, metavar="FILE", help="Write the matrix as CSV.")
def compensation(study: "Study", **asked: Any) -> Answer:
    """Show each sample's matrix and the pairs that look wrong, or try another matrix.

    Raw spectral files are unmixed in the same way, with a matrix of spectra.
    """
    return Answer(study.compensation(**asked))


@study_command
@click.option("--sample", multiple=True, help="Repair its gates, flagged or not.")
@click.option("--population", multiple=True, metavar="GATE", help="Repair it, flagged or not.")
@click.option("--accept", is_flag=True, help="Save the repairs.")
def repair(study: "Study", **asked: Any) -> Answer:
    """Propose a better shape for each flagged gate."""
    return Answer(study.repair(**asked))


@study_command
@click.option("--hide", multiple=True, metavar="SAMPLE", help="Gate it as if it had no gates.")
@click.option("--from", "references", multiple=True, metavar="SAMPLE", help="Take its gates.")
@click.option(
    "--method",
    type=click.Choice(["auto", "copy"]),
    default="auto",
    help="Move each gate to fit the sample, or copy it as it is.",
)
@click.option(
    "--template",
    type=PATH,
    help="Take the gates from a .wsp, .wspt or Gating-ML file, or another study's folder.",
)
@click.option("--template-group", metavar="NAME", help="The FlowJo group whose gates to take.")
@click.option("--accept", is_flag=True, help="Save the gates, marked as automatic.")
@click.option(
    "--suggest",
    "count",
    type=click.IntRange(1),
    metavar="N",
    help="Only name the N samples that are most worth gating by hand.",
)
def apply(study: "Study", count: int | None, **asked: Any) -> Answer:
    """Adapt the gates of the gated samples to those without gates."""
    if count and any(value for name, value in asked.items() if name != "method"):
        raise click.UsageError("--suggest only names samples. Give it without the other options.")
    return Answer(study.worth_gating(count) if count else study.apply(**asked))


@study_command
@click.option("--population", multiple=True, metavar="GATE", help="The gate to lock.")
@click.option("--unlock", is_flag=True, help="Unlock it instead.")
def lock(study: "Study", **asked: Any) -> Answer:
    """Have apply and repair copy a gate as it is, and list the locked gates."""
    return Answer(study.lock(**asked))


@study_command
@click.option("--accept", is_flag=True, help="Accept its changes, which are then told no more.")
def reference(study: "Study", **asked: Any) -> Answer:
    """List the reference study's samples, with its state and what has changed in it."""
    return Answer(study.reference(**asked))


@study_command
@click.option("--output", required=True, type=PATH, help="The file to write: .gsref.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="Groups of the sheet to keep.")
def freeze(study: "Study", **asked: Any) -> Answer:
    """Write one file that serves another site as its reference study, and names no patient."""
    return Answer(study.freeze(**asked))


@study_command
@click.option("--step", type=int, metavar="N", help="List the counts that this step changed.")
def history(study: "Study", **asked: Any) -> Answer:
    """List every change that a person has made, with its time and author."""
    return Answer(study.history(**asked))


@gatescope.command()
@click.argument("folder", type=PATH)
@click.option("--redo", is_flag=True, help="Bring back the step that was undone last.")
@store_option
def undo(folder: Path, redo: bool, store: Path | None) -> None:
    """Take back the last step of the history, whatever its kind."""
    from ..core.cohort import Request, StudyFolder
    from ..core.history import undo

    # Not through `Study.open`, which refuses a study that the last step has left unusable.
    request = Request(folder.resolve(), store and store.absolute())
    click.echo(undo(StudyFolder(request).snapshot(), redo=redo)[1])


@study_command
@click.option(
    "--method", default="auto", metavar="M", help="auto, a method of the thesis, or quapy:NAME."
)
@click.option("--hide", multiple=True, metavar="SAMPLE", help="Estimate it as if it had no gates.")
@reference_option
def quantify(study: "Study", **asked: Any) -> Answer:
    """Estimate the proportions in samples without gates."""
    return Answer(study.quantify(**asked))


@study_command
@click.option("--sample", "samples", multiple=True, metavar="S", help="Only this one; repeatable.")
@click.option(
    "--unexplained", is_flag=True, help="List the clusters that no gated sample explains."
)
def presence(study: "Study", **asked: Any) -> Answer:
    """Say whether each population is present, with its limits of detection and quantification."""
    table = study.presence(**asked)
    none = "Every cluster is like some of the gated samples' events."
    return Answer(table, none if table.empty else "", wrapped=True)


@study_command
@click.option("--hold-out", metavar="COLUMN", help="What to hide: a sheet column, or sample.")
@click.option(
    "--method", "methods", multiple=True, metavar="M", help="Only this method; repeatable."
)
def evaluate(study: "Study", hold_out: str | None, methods: tuple[str, ...]) -> Answer:
    """Measure each method's error on the gated samples."""
    return Answer(study.evaluate(hold_out=hold_out, methods=methods or None))


@study_command
@click.option("--sample", required=True, metavar="S", help="The sample.")
@click.option("--method", default="auto", metavar="M", help="auto, rffm or rffm-soft.")
@reference_option
@click.option(
    "--labels", type=click.Choice(["auto", "nearest", "hybrid"]), help="How to name nodes."
)
def tree(study: "Study", **asked: Any) -> Answer:
    """Give a sample's cluster tree, and the proportions in each node."""
    return Answer(study.tree(**asked))


@study_command
@click.option("--count", type=click.IntRange(1), metavar="N", help="How many populations.")
@click.option("--split", multiple=True, metavar="P", help="Part this population in two.")
@click.option("--merge", multiple=True, metavar="P", help="Join these; give it once for each.")
@click.option("--rename", multiple=True, nargs=2, metavar="P NAME", help="Name a population.")
@click.option("--anew", is_flag=True, help="Grow the tree again, from today's samples.")
@click.option(
    "--show",
    type=click.Choice(["counts", "populations", "markers"]),
    default="counts",
    help="Each sample's counts, a row for each population, or the markers' roles.",
)
@click.option("--accept", is_flag=True, help="Make the populations gates in every sample.")
def discover(study: "Study", rename: tuple[tuple[str, str], ...], **asked: Any) -> Answer:
    """Find the populations that all samples share."""
    table = study.discover(rename=dict(rename), **asked)
    advice = "" if table.attrs["accepted"] else "This is a proposal. --accept makes them gates."
    left_out = ("median ", "description", "suggestion")  # The names hold the last two.
    brief = table[[name for name in table if not name.startswith(left_out)]]
    return Answer(table, advice, brief=brief)


@study_command
@click.option(
    "--by",
    required=True,
    metavar="COLUMN",
    help="The groups or doses: a column of the sheet, a keyword, or 'FlowJo group'.",
)
@click.option("--pair", metavar="COLUMN", help="Compare within each value of this column.")
@click.option(
    "--adjust",
    multiple=True,
    metavar="COLUMN",
    help="A covariate; repeatable. With none, batches are disregarded.",
)
@click.option(
    "--patient", metavar="COLUMN", help="The column of patients, or none. By default it is found."
)
@click.option(
    "--levels", multiple=True, metavar="NAMES", help="Only these groups, the reference first."
)
@click.option("--clusters", is_flag=True, help="Compare shared clusters, although there are gates.")
@click.option("--pairwise", is_flag=True, help="Test every two groups, in place of all at once.")
@click.option("--interaction", metavar="COLUMN", help="Test whether the effect depends on this.")
@background_options
@click.option("--not-tested", is_flag=True, help="List what could not be tested, and why.")
@click.option("--accept", is_flag=True, help="Keep this comparison for the report.")
def compare(study: "Study", not_tested: bool, **asked: Any) -> Answer:
    """Find what differs between groups: abundances, markers and distributions."""
    table = study.compare(**asked)
    if not_tested:
        return Answer.listing(table.attrs["not_tested"])
    brief = "kind population marker effect low high p_value q_value contrast patients remarks"
    return Answer(table, brief=table[brief.split()])


@study_command
@click.option("--to", required=True, type=click.Choice(_EXPORTS))
@click.option("--output", required=True, type=PATH, help="The folder or file to write.")
@click.option("--proposed", is_flag=True, help="Include nodes that are not yet accepted.")
def export(study: "Study", to: str, output: Path, proposed: bool) -> Answer:
    """Write the gates as they stand for other programs, and list the files."""
    return Answer.listing({"file": list(map(str, study.export(to, output, proposed=proposed)))})


@study_command
@click.option("--sample", required=True, metavar="S", help="The sample.")
@click.option("--population", metavar="P", help="Only the plots that lead to this gate.")
@click.option("--output", required=True, type=PATH, help="The file to write: .svg or .pdf.")
def strategy(study: "Study", **asked: Any) -> Answer:
    """Draw a sample's gating strategy, as a figure for a paper."""
    return Answer.listing({"file": [str(study.strategy(**asked))]})


@study_command
@click.option("--kind", required=True, type=click.Choice(_FIGURES))
@click.option("--sample", "samples", multiple=True, metavar="S", help="Only this one; repeatable.")
@click.option("--population", metavar="P", help="The gate; for curves, by default all events.")
@click.option("--marker", metavar="M", help="The marker of a ridge plot or an overlay.")
@click.option("--by", metavar="COLUMN", help="A curve for each group; in a grid, their order.")
@click.option("--output", required=True, type=PATH, help="The file to write: .svg or .pdf.")
def figure(study: "Study", **asked: Any) -> Answer:
    """Draw backgating, one plot across samples, or a marker's curves, for a paper."""
    return Answer.listing({"file": [str(study.figure(**asked))]})


@study_command
@click.option("--sample", required=True, metavar="S", help="The sample.")
@_against
def patient(study: "Study", **asked: Any) -> Answer:
    """Give one sample's populations beside their range in other patients."""
    table = study.patient(**asked)
    brief = "population count percent low high patients outside origin verdict flag"
    return Answer(table, brief=briefly(table, brief), wrapped=True)


@study_command
@click.option("--sample", metavar="S", help="Sign its report off.")
@_against
@click.option("--withdraw", is_flag=True, help="Take its sign-off back instead.")
def sign_off(study: "Study", **asked: Any) -> Answer:
    """Sign a patient's report off, and list the sign-offs that stand or are withdrawn."""
    return Answer(study.sign_off(**asked), wrapped=True)


@gatescope.command()
@click.argument("folder", type=PATH)
@click.option("--output", type=PATH, help="The HTML file to write; by default [S-]report.html.")
@click.option("--sample", metavar="S", help="Write this patient's report, on one or two pages.")
@_against
@study_options
def report(folder: Path, output: Path | None, **given: Any) -> None:
    """Write one self-contained HTML file to hand on: of the study, or of one patient."""
    from ..components import write_report

    output = output or Path(f"{Path(given['sample'] or '').name}-report.html".lstrip("-"))
    with opened(folder, take_settings(given)) as study:
        write_report(study, output, **given)
    note(f"Wrote {output}.")
