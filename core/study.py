"""The Python interface: a study, with one method for each command."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd

from .attention import cohort_notes, detector_notes, refuse_skipped, scaling_notes
from .cohort import Cohort, Progress, Request, StudyFolder
from .controls import USUAL_PERCENTILE, Following, controls_table, threshold_table
from .counts import Background, count_table, gates_table, wide_table, with_backgrounds
from .embedding import (
    bandwidth_table,
    current_sigma,
    curve_notes,
    curves,
    device_report,
    distances_table,
    require_several,
    suggested_bandwidth,
)
from .errors import InputError
from .history import history_table, step_effect, undo
from .notes import Note, by_kind, merged
from .reference import reference_table
from .setup import match_warnings

Names = str | Sequence[str]
Place = str | PathLike[str]


class Study:
    """A folder of samples and gates. Every call sees the files as they are at that moment.

    Refused input raises `InputError`. A question that the study cannot answer, such as distances
    with one sample, raises `CannotAnswer`.

    The methods' examples follow one another, on the simulated ``study`` that `open` shows.
    """

    def __init__(self, folder: StudyFolder) -> None:
        self._folder = folder
        self._last: Cohort | None = None
        self._notes: list[Note] = []

    @classmethod
    def open(
        cls,
        folder: Place,
        *,
        store: Place | None = None,
        workspace: Place | Sequence[Place] | None = None,
        transform: str | None = None,
        markers: Names | None = None,
        exclude_markers: Names | None = None,
        state_markers: Names | None = None,
        type_markers: Names | None = None,
        populations: Names | None = None,
        parent: str | None = None,
        group: str | None = None,
        panel: str | None = None,
        exclude_samples: Names | None = None,
        reference_study: Place | None = None,
        sigma: float | None = None,
        features: int | None = None,
        seed: int | None = None,
        device: str = "auto",
        scheduler: str | None = None,
        strict: bool = False,
        progress: Callable[[Progress], None] | None = None,
    ) -> "Study":
        """Open a study folder. The options override its settings, as on the command line.

        Parameters
        ----------
        folder
            Holds the samples and their gates, at any depth. No input file is ever changed.
        store
            Where results and decisions go; by default ``.gatescope`` in the folder.
        workspace
            The FlowJo, Gating-ML or Diva files to use, or ``"none"`` for label files.
        transform
            ``auto``, ``none``, ``logicle`` or ``asinh:COFACTOR``. Gates keep their own scales.
        markers, exclude_markers
            The markers to embed, and those to leave out.
        state_markers, type_markers
            The markers that are only measured in the populations that `discover` finds, or
            ``"none"``; or else those that define them. By default a split is proposed.
        populations, parent
            The gates to give proportions of, which must not overlap, and the gate to work within.
        group, panel, exclude_samples
            Which samples to analyse: a FlowJo group or ``COLUMN=VALUE`` of the sample sheet, a
            panel by its name or one of its samples, and samples to leave out.
        reference_study
            Another study's folder or frozen file, whose gated samples serve as references, or
            ``"none"``. It is only read, and its scaling and settings are used.
        sigma, features, seed
            The bandwidth σ, the length D of an embedding, and the seed of all that is random.
        device, scheduler
            ``auto``, ``cpu`` or ``cuda``; and the address of a dask scheduler.
        strict
            Refuse to answer while any sample or gate is skipped.
        progress
            Called with each step's ``stage``, ``sample`` and ``fraction``.

        Examples
        --------
        >>> study = Study.open("demo", features=100)
        >>> study.samples[:3]
        ['P01', 'P02', 'P03']
        """
        options = {
            "workspace": workspace,
            "transform": transform,
            "markers": markers,
            "exclude_markers": exclude_markers,
            "state_markers": state_markers,
            "type_markers": type_markers,
            "populations": populations,
            "parent": parent,
            "group": group,
            "panel": panel,
            "exclude_samples": exclude_samples,
            "reference_study": reference_study,
            "sigma": sigma,
            "features": features,
            "seed": seed,
        }
        kept = None if store is None else Path(store).absolute()
        request = Request(Path(folder).resolve(), kept, options, device, scheduler, strict)
        study = cls(StudyFolder(request, progress=progress or (lambda progress: None)))
        if study._folder.snapshot().inventory.samples:  # Without any, only `clean` has an answer.
            study._current()
        study._folder.tidy()
        return study

    @property
    def samples(self) -> list[str]:
        """The samples that are analysed."""
        return list(self._cohort().samples)

    @property
    def markers(self) -> list[str]:
        """The markers that are embedded."""
        return list(self._current().markers)

    @property
    def populations(self) -> list[str]:
        """The gates that do not overlap, for which proportions are estimated."""
        return list(self._cohort().populations)

    @property
    def sigma(self) -> float:
        """The bandwidth in use: the chosen one, or else the criterion's."""
        return current_sigma(self._embedded())

    def notes(self, *, gating: bool = True) -> pd.DataFrame:
        """What was ``skipped``, deserves a ``warning``, or was assumed (``info``) so far.

        The gravest come first, and then those of most effect on the numbers. Without ``gating``,
        the notes that it would take a pass of gating to know are left out. ``attrs["kinds"]`` holds
        a level and a line for each kind of note, as the commands print them.

        >>> study.notes()["note"].str.contains("simulated").any().item()
        True
        """
        if gating:
            own: Sequence[Note] = cohort_notes(self._current())
        else:
            own = Cohort.of(self._folder.snapshot().before_compensation).data.notes
        notes = merged([*own, *self._notes])
        rows = [(note.level, str(note), note.subjects, " ".join(note.folded)) for note in notes]
        table = pd.DataFrame(rows, columns=["level", "note", "subjects", "details"])
        table.attrs["kinds"] = [(kind.first.level, str(kind)) for kind in by_kind(notes)]
        return table

    def clean(
        self,
        *,
        samples: Names = (),
        accept: bool = False,
        put_back: bool = False,
        keep: bool = False,
    ) -> pd.DataFrame:
        """One row for each unsteady stretch of a run, and for each ``removed`` or ``kept``.

        Parameters
        ----------
        samples
            The samples to check; by default all.
        accept
            Remove the stretches: their events then count in no result.
        put_back
            Take the removed stretches in again.
        keep
            Leave the proposed stretches in, and propose them no more.

        Examples
        --------
        >>> study.clean(samples="P01").empty  # a steady run
        True
        """
        from .cleaning import clean

        if self._folder.request.strict:
            self._cohort()
        table, notes = clean(
            self._folder, _listed(samples), accept=accept, keep=keep, undo=put_back
        )
        self._notes += notes
        return table

    def gates(
        self,
        *,
        medians: bool = False,
        wide: bool = False,
        measure: str | None = None,
        by: str | None = None,
        patient: str | None = None,
        background: str | None = None,
        match: Names = (),
    ) -> pd.DataFrame:
        """The events in each gate of each sample, of any panel.

        Parameters
        ----------
        medians
            Add the median of each marker that a sample has, compensated and on the linear scale.
            Normalised medians, and those of each detector or dye, have columns of their own.
            In a study without gates, they are those of all events.
        wide
            Give one row a sample, with the sample sheet's columns, in place of one row a gate.
        measure
            Give a wide table of this alone: ``count``, ``percent_of_parent``,
            ``percent_of_total``, ``% of GATE``, ``cells per µL``, a marker for its median,
            ``geometric mean MARKER``, ``robust CV MARKER`` or ``percentile 95 MARKER``.
        by, patient
            Sum the measure up in each group of this column: ``n``, ``mean``, ``sd``, ``median`` and
            the quartiles. By default it is the share of the parent. The patient is the unit, as in
            `compare`.
        background, match
            Subtract from each share and intensity that of the unstimulated samples, given as
            ``COLUMN=VALUE``, with the same values in these columns; by default, the patient's.

        Returns
        -------
        pandas.DataFrame
            ``sample``, ``population``, ``count``, ``stored_count``, ``percent_of_parent``,
            ``percent_of_total``, ``automatic``, ``confidence`` where an automatic gate has one,
            and ``median MARKER``; or the wide table.

        Examples
        --------
        >>> study.gates().loc[0, ["sample", "population"]].tolist()
        ['P01', 'Cells']
        """
        less = Background.of(background, _listed(match))
        if by:
            from .compare import summary_table

            if wide or medians:
                raise InputError(
                    "`by`", "a summary is of one measure", "Name it (`measure`) alone."
                )
            return summary_table(self._cohort(), measure or "", by, patient or "", less)
        if patient:
            raise InputError("`patient`", "only a summary has patients", "Name its groups (`by`).")
        if wide or measure:
            return wide_table(
                self._cohort(), medians=medians, measure=measure or "", background=less
            )
        table = gates_table(self._cohort(), medians=medians)
        return with_backgrounds(self._cohort(), table, less) if less else table

    def bandwidth(self) -> pd.DataFrame:
        """Δ_min and λ_min at each bandwidth. ``sample`` is empty for the pooled curve.

        Returns
        -------
        pandas.DataFrame
            ``sample``, ``sigma``, ``delta_min``, ``lambda_min``, and ``chosen`` for the bandwidth
            in use. The criterion is that of Dussap (2024).

        Examples
        --------
        >>> study.bandwidth().query("chosen")["sigma"].iloc[0].item() == study.sigma
        True
        """
        table = bandwidth_table(self._cohort())
        cohort = self._embedded()
        self._notes += curve_notes(cohort, curves(cohort))
        return table

    def distances(self) -> pd.DataFrame:
        """The distance between every two samples, for each gate.

        Returns
        -------
        pandas.DataFrame
            ``population``, ``sample``, ``other`` and ``distance``, an estimate of the
            maximum mean discrepancy under the Gaussian kernel. Each pair comes in both orders.

        Examples
        --------
        >>> study.distances().columns[:4].tolist()
        ['population', 'sample', 'other', 'distance']
        """
        require_several(self._cohort())
        return distances_table(self._cohort(), self.sigma)

    def check(self, *, within: str | None = None, trust: Names | None = None) -> pd.DataFrame:
        """A score for each gate, and a reason for the suspect ones.

        Parameters
        ----------
        within
            A column of the sample sheet. Gates are then compared within its groups.
        trust
            Samples whose gates are right, to judge the others by; else ``trusted_samples``.

        Returns
        -------
        pandas.DataFrame
            One row a gate, the most suspect first: ``sample``, ``population``, ``score``,
            ``flagged``, ``marker``, ``reason`` and more.

        Examples
        --------
        >>> study.check().columns[:4].tolist()
        ['sample', 'population', 'score', 'flagged']
        """
        from .review import check_table

        return check_table(self._referred(), within=within, trust=trust)

    def verdicts(self) -> pd.DataFrame:
        """The verdicts and notes given on the Review page.

        >>> len(study.verdicts())
        0
        """
        from .review import verdicts_table

        return verdicts_table(self._cohort())

    def judge(
        self, population: str, samples: Names, verdict: str, *, note: str | None = None
    ) -> pd.DataFrame:
        """Give a verdict on a gate, as on the Review page, and return all `verdicts`.

        Parameters
        ----------
        verdict
            ``accepted``, which also confirms an automatic gate; ``rejected``, after which the gate
            teaches no other sample; or ``""``, to withdraw a verdict.
        note
            Replaces the gate's note.

        Examples
        --------
        >>> study.judge("T cells", "P01", "accepted")["verdict"].tolist()
        ['accepted']
        """
        from .review import judge_gate

        judge_gate(self._cohort(), population, _listed(samples), verdict, note)
        return self.verdicts()

    def repair(
        self, *, sample: Names = (), population: Names = (), accept: bool = False
    ) -> pd.DataFrame:
        """A better shape for each flagged gate, or for the gates named, flagged or not.

        Parameters
        ----------
        sample
            Repair the gates of these samples, flagged or not.
        population
            Repair these gates, flagged or not: in the samples named, or else in all.
        accept
            Save the repairs as one step that can be undone.

        Examples
        --------
        >>> repairs = study.repair(sample="P01", population="T cells")  # saves nothing
        """
        from .adapt import repair_table

        return repair_table(self._referred(), _listed(sample), _listed(population), accept=accept)

    def apply(
        self,
        *,
        hide: Names = (),
        references: Names = (),
        method: str = "auto",
        template: Place | None = None,
        template_group: str | None = None,
        accept: bool = False,
    ) -> pd.DataFrame:
        """Gates for the samples that have none, or whose gates are hidden.

        Parameters
        ----------
        references
            The samples whose gates are taken; by default all that a person gated.
        method
            ``auto`` moves each gate to fit the sample, and ``copy`` moves nothing.
        template, template_group
            Take the gates from a ``.wsp``, ``.wspt`` or Gating-ML file, or from another study's
            folder; and the FlowJo group to take, if several have gates. By default, the template
            that was chosen on the Gates page, if any.
        accept
            Save the gates, marked as automatic, as one step that can be undone.

        Examples
        --------
        >>> "U01" in study.apply(method="copy")["sample"].tolist()
        True
        """
        from .adapt import Sources, apply_table, chosen_template

        file = Path(template).absolute() if template else chosen_template(self._current())
        if file and not template:
            self._notes.append(Note("info", f"The gates come from the chosen template, {file}."))
        sources = Sources(_listed(references), file, template_group)
        return apply_table(self._referred(), _listed(hide), sources, method=method, accept=accept)

    def lock(self, population: Names = (), *, unlock: bool = False) -> pd.DataFrame:
        """Lock gates, as one step of the history, and list which are locked.

        `apply` and `repair` copy a locked gate as it is, and never move it to fit a sample.

        >>> study.lock("T cells")["locked"].sum().item()
        1
        """
        from .adapt import lock_table

        return lock_table(self._cohort(), _listed(population), unlock=unlock)

    def reference(self, *, accept: bool = False) -> pd.DataFrame:
        """The reference study's samples, its ``state``, and each ``change`` in it.

        A change is told against the state that this study first used, until ``accept`` puts today's
        in its place, as one step of the history. ``gates`` are those that others learn from.

        >>> from gatescope.core import write_demo
        >>> _ = write_demo("week", samples=1, events=1000, faults=False, seed=1)
        >>> Study.open("week", reference_study="demo").reference()["sample"].tolist()[:2]
        ['P01 (reference)', 'P02']
        """
        return reference_table(self._cohort(), accept=accept)

    def freeze(self, output: Place, *, keep: Names = ()) -> pd.DataFrame:
        """Write a ``.gsref`` file that serves as a reference study, and names no patient.

        ``keep`` names the sheet's columns of groups that it is to hold. The table tells which
        ``sample`` is ``frozen_as`` which number, and its ``attrs["notes"]`` what the file holds.

        >>> study.freeze("demo.gsref")["frozen_as"].tolist()[:2]
        ['R01', 'R02']
        """
        from .freeze import freeze

        return freeze(self._scaled(), Path(output), _listed(keep))

    def worth_gating(self, count: int = 3) -> pd.DataFrame:
        """The samples to gate by hand next, so that every sample has a reference like it.

        >>> len(study.worth_gating(2))
        2
        """
        from .adapt import coverage_table

        return coverage_table(self._scaled(), count)

    def shifts(self) -> pd.DataFrame:
        """Groups of samples that differ from the rest, and the markers responsible.

        >>> study.shifts().empty
        True
        """
        from .shifts import shifts_table

        return shifts_table(self._scaled())

    def over_time(
        self,
        control: str | None = None,
        *,
        population: str | None = None,
        measure: str | None = None,
        date: str | None = None,
        baseline: int | str | None = None,
        mean: float | None = None,
        sd: float | None = None,
    ) -> pd.DataFrame:
        """A control's runs by date, each judged by Westgard's rules: a Levey-Jennings chart.

        Parameters
        ----------
        control
            Its runs: ``COLUMN=VALUE``, a FlowJo group, or ``all``. By default, those that the sheet
            calls a control, QC or an anchor.
        population, measure
            One gate, and a measure as in `gates`. By default, every gate's share of its parent.
        date
            A column of dates, in place of the files' own.
        baseline, mean, sd
            The limits come from so many first runs, or from those up to a day; or are given.

        Returns
        -------
        pandas.DataFrame
            ``sample``, ``date``, ``population``, ``measure``, ``value``, the ``mean`` and ``sd`` of
            the limits, ``z``, ``status``, the broken ``rules``, and ``baseline``.

        Examples
        --------
        >>> study.over_time("all", population="Singlets", mean=96, sd=5)["status"].iloc[0]
        'in control'
        """
        from .shifts import Series, over_time_table

        typed = control or "", population or "", measure or "", date or "", str(baseline or "")
        return over_time_table(self._cohort(), Series(*typed, mean, sd))

    def controls(self, sample: str | None = None) -> pd.DataFrame:
        """The FMO, isotype and unstained tubes; or a sample's tubes, counted in its gates.

        >>> study.controls().columns.tolist()
        ['tube', 'kind', 'marker', 'events', 'samples']
        """
        return controls_table(self._cohort(), sample or "")

    def threshold(
        self,
        population: str | None = None,
        marker: str | None = None,
        *,
        percentile: float = USUAL_PERCENTILE,
        control: str | None = None,
        by: str | None = None,
        within: str | None = None,
        accept: bool = False,
        release: bool = False,
    ) -> pd.DataFrame:
        """Set a gate's side at a percentile of its control, and list those that follow one.

        Parameters
        ----------
        population, marker
            A range, a rectangle or a quadrant, or the path of a new gate; and the side's marker.
        control
            ``FMO``, ``isotype`` or ``unstained``, by default the first that the marker has; or a
            tube's name, or ``COLUMN=VALUE``.
        by
            What a sample shares with its control: a column such as the batch or the patient, a
            keyword, ``acquisition date``, ``folder`` or ``none``. By default it is found.
        within
            The gate above in which the percentile is taken; by default the parent.
        accept, release
            Save it, for later samples too; or leave the gate where it is, to follow no more.

        Examples
        --------
        >>> tried = study.threshold("Singlets/Bright", "CD38", percentile=90, control="P01")
        >>> tried["percent_of_parent"].round().iloc[0].item()  # P01 is its own control
        10.0
        """
        tubes = control or "", by or "", within or ""
        asked = Following(population or "", marker or "", percentile, *tubes)
        return threshold_table(self._cohort(), asked, accept=accept, freeing=release)

    def compensation(
        self,
        *,
        show: str | None = None,
        matrix: Place | None = None,
        single_stains: bool = False,
        controls: Place | None = None,
        imported: bool = False,
        accept: bool = False,
        output: Place | None = None,
    ) -> pd.DataFrame:
        """The compensation in use, or what another matrix would change.

        Parameters
        ----------
        show
            ``samples`` (each one's matrix), ``matrices`` (their entries), ``pairs`` (those that
            look wrong), ``controls`` (each tube, used or not) or ``counts`` (those that another
            matrix changes); and of unmixed samples ``spectra``, ``similarity`` or ``residuals``.
            By default ``counts`` if another matrix is named, and else ``samples``.
        matrix, single_stains, controls, imported
            At most one other matrix to try: that of a CSV or xlsx file, of the study's single
            stains, of the single stains in a folder, or the workspace's and the files' own.
        accept
            Use that matrix for this panel from now on. Raw spectral files are then unmixed.
        output
            A CSV file to write the matrix to.

        Examples
        --------
        >>> study.compensation()["sample"].tolist() == study.samples
        True
        """
        from .compensation import compensation_table

        return compensation_table(
            self._cohort(),
            show=show,
            matrix=None if matrix is None else Path(matrix),
            single_stains=single_stains,
            controls=None if controls is None else Path(controls),
            imported=imported,
            accept=accept,
            output=None if output is None else Path(output),
        )

    def quantify(
        self, *, method: str = "auto", hide: Names = (), reference: str = "others"
    ) -> pd.DataFrame:
        """Proportions in the samples without gates, and in those whose gates are hidden.

        Parameters
        ----------
        method
            ``auto``, a method of the thesis such as ``rffm``, or ``quapy:NAME``.
        hide
            Samples to estimate as if they had never been gated.
        reference
            Learn from the ``others``' gates, or estimate each gated sample from its ``own``.

        Returns
        -------
        pandas.DataFrame
            ``sample``, ``population``, and ``estimate`` with its 90% interval from ``low`` to
            ``high``, all from 0 to 1. ``counted`` marks the share of an accepted gate.

        Examples
        --------
        >>> shares = study.quantify().query("sample == 'U01'")
        >>> round(float(shares["estimate"].sum()), 2)
        1.0
        """
        from .quantify import quantify_table

        cohort = self._scaled()
        hidden = cohort.gating.find_samples(_listed(hide), "`hide`")
        return quantify_table(cohort, method=method, hide=hidden, reference=reference)

    def presence(self, *, samples: Names = (), unexplained: bool = False) -> pd.DataFrame:
        """Whether each population is in each sample, judged by the other samples' gates.

        Parameters
        ----------
        samples
            Those to test; by default all.
        unexplained
            List instead the clusters that are unlike all events of the gated samples.

        Returns
        -------
        pandas.DataFrame
            ``sample``, ``population``, ``call`` (``present``, ``not detected`` or ``cannot tell``),
            the ``events`` that look like it, their ``background``, and the ``limit`` of detection.

        Examples
        --------
        >>> calls = study.presence(samples="U01").set_index("population")["call"]
        >>> calls.filter(like="Granulocytes").item()
        'present'
        """
        from .presence import presence_table, unexplained_table

        cohort = self._scaled()
        chosen = cohort.gating.find_samples(_listed(samples), "`sample`")
        self._referred(chosen or None)
        return (unexplained_table if unexplained else presence_table)(cohort, chosen)

    def evaluate(
        self, *, hold_out: str | None = None, methods: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """Each method's error on the gated samples, each estimated with its gates hidden.

        Parameters
        ----------
        hold_out
            A column of the sample sheet, whose groups are then hidden whole.
        methods
            As in `quantify`. By default the quick ones; ``all`` adds the slow.

        Returns
        -------
        pandas.DataFrame
            ``method``, ``mean_absolute_error`` (0.01 is one percentage point) and more.

        Examples
        --------
        >>> study.evaluate(methods=["auto"])["mean_absolute_error"].iloc[0].item() < 0.05
        True
        """
        from .quantify import evaluate_table

        return evaluate_table(self._scaled(), hold_out=hold_out, methods=methods)

    def tree(
        self,
        sample: str,
        *,
        method: str = "auto",
        reference: str = "others",
        labels: str | None = None,
    ) -> pd.DataFrame:
        """A sample's cluster tree: one row for each node and population.

        Parameters
        ----------
        method
            What estimates the proportions: ``auto``, ``rffm-soft`` or ``rffm``.
        reference
            Learn from the ``others``' gates, or from the sample's ``own``.
        labels
            The rule that names the nodes: ``auto``, ``nearest`` or ``hybrid``.

        Returns
        -------
        pandas.DataFrame
            ``node``, ``parent``, ``events``, ``label``, ``population``, and the population's share
            of the node: the ``estimate``, and that ``observed`` in the sample's gates.

        Examples
        --------
        >>> study.tree("U01")["events"].max().item()  # the root
        1000
        """
        from .tree import tree_table

        cohort = self._scaled()
        return tree_table(
            cohort,
            cohort.gating.find_sample(sample),
            method=method,
            reference=reference,
            rule=labels,
        )

    def discover(
        self,
        *,
        count: int | None = None,
        split: Names = (),
        merge: Names = (),
        rename: Mapping[str, str] | None = None,
        anew: bool = False,
        show: str = "counts",
        accept: bool = False,
    ) -> pd.DataFrame:
        """The populations that all samples share, within the ``parent``.

        Parameters
        ----------
        count
            How many. By default, as they were left, or else as many as the data suggest.
        split, merge, rename
            Populations to part in two; several to join; and then new names by the old ones. A
            part of a name will do.
        anew
            Grow the tree again from today's samples, in place of the one that was worked on.
        show
            ``counts``; ``populations``, a row each with its ``stability`` and medians; or
            ``markers``, each one's ``role``.
        accept
            Make them gates in every sample, also in those that are added later, as one step.

        Returns
        -------
        pandas.DataFrame
            ``sample``, ``population``, ``count``, ``percent_of_parent``, ``description``, the
            usual name as a ``suggestion``, the gate that it ``matches``, ``f1`` and ``remarks``.

        Examples
        --------
        >>> study.discover(count=8).query("sample == 'U01'")["count"].sum().item()
        1000
        """
        from .discover import discover_table

        return discover_table(
            self._scaled(),
            count=count,
            split=_listed(split),
            merge=_listed(merge),
            rename=rename or {},
            anew=anew,
            show=show,
            accept=accept,
        )

    def edit(
        self,
        population: str,
        samples: Names,
        *,
        bounds: Mapping[str, Sequence[float]] | None = None,
        polygon: Mapping[str, Sequence[float]] | None = None,
        ellipse: Mapping[str, Sequence[float]] | None = None,
        quadrants: Mapping[str, float] | None = None,
        copy_from: str | None = None,
        rename: str | None = None,
        swap: str | None = None,
        parent: str | None = None,
        all_of: Names | None = None,
        any_of: Names | None = None,
        none_of: Names | None = None,
        combinations: Names | None = None,
        outline: int | None = None,
        delete: bool = False,
        restore: bool = False,
        accept: bool = True,
    ) -> pd.DataFrame:
        """Change or draw a gate, as one step of the history that the Gates page shows.

        Parameters
        ----------
        population
            A gate, or the path of a new one. For new ``quadrants`` or ``combinations``, the gate
            to divide, or ``""``.
        bounds, polygon, ellipse, quadrants
            A shape, as compensated values on the linear scale by marker: ``(low, high)`` for a
            range, a rectangle or an ellipse, the corners' values, or where the dividers meet.
        copy_from, rename, swap, parent, delete, restore
            Or else: take another sample's gate, a new name, a sibling's events, or another parent
            (``"/"`` for all events); remove the gate with all that is built on it; or go back to
            the imported gate.
        all_of, any_of, none_of, combinations
            Or a Boolean gate of these gates, or one for each combination of up to seven. Unless
            ``population`` gives a parent, it is the lowest that they share.
        outline
            Or a shape in place of a list of events, on at most this many plots.
        accept
            With False nothing is saved: the counts and notes say what the change would do.

        Returns
        -------
        DataFrame
            The rows of `gates` for the samples that have changed.

        Examples
        --------
        >>> counts = study.edit("Large", "P01", bounds={"FSC-A": (100_000, 250_000)})
        >>> "Large" in counts["population"].tolist()
        True
        """
        from .editing import typed_change
        from .tree import give_shape

        cohort = self._cohort()
        names = cohort.gating.find_samples(_listed(samples), "edit")
        shapes = {"bounds": bounds, "polygon": polygon, "ellipse": ellipse, "quadrants": quadrants}
        others = {"copy_from": copy_from, "rename": rename, "swap": swap, "parent": parent}
        boolean = {"all_of": all_of, "any_of": any_of, "none_of": none_of}
        asked: dict[str, object] = {**shapes, **others, **boolean, "combinations": combinations}
        asked |= {"delete": delete, "restore": restore}
        if outline and not any(asked.values()):
            change = give_shape(cohort, cohort.gating.find_gate(population, "edit"), names, outline)
        else:
            change = typed_change(cohort, population, names, {**asked, "outline": outline})
        if accept:
            change.accept()
        table = count_table(self._cohort() if accept else change.after)
        table = table[table["sample"].isin(change.samples)].reset_index(drop=True)
        table.attrs["notes"] = list(map(str, change.notes))
        return table

    def history(self, *, step: int | None = None) -> pd.DataFrame:
        """Every change that a person has made, oldest first; or the counts that one step changed.

        Returns
        -------
        pandas.DataFrame
            ``step``, ``time``, ``author``, ``kind``, ``samples``, ``description``, ``undone``, and
            under ``stale`` what of the step is not applied, and why. For one step: ``sample``,
            ``population``, ``count_before`` and ``count_after``.

        Examples
        --------
        >>> study.history()["step"].tolist()  # the verdict, the lock and the edit
        [1, 2, 3]
        """
        cohort = self._current()
        return history_table(cohort) if step is None else step_effect(cohort, step)

    def undo(self, *, redo: bool = False) -> str:
        """Undo or redo the last step, whatever its kind, and return it in words; ``""`` if none.

        >>> "Large" in study.undo()
        True
        """
        return str(undo(self._folder.snapshot(), redo=redo)[0] or "")

    def normalise(
        self,
        by: str | None = None,
        *,
        anchors: Names = (),
        keep: Names = (),
        output: Place | None = None,
        accept: bool = False,
        undo: bool = False,
    ) -> pd.DataFrame:
        """Take the batch out, and give how much of it and of the donors' differences is left.

        Parameters
        ----------
        by
            The batch: a column of the sheet, a keyword, or ``shifts`` for the groups that `shifts`
            finds. Without it, the normalisation in use is described.
        anchors
            ``COLUMN=VALUE``, for the runs of a control that is in every batch.
        keep
            Columns of biology to keep, beside the sheet's groups; ``none`` drops those. A batch
            that is confounded with what is kept is refused.
        output
            A folder for the normalised FCS files.
        accept, undo
            Use the normalised values in every result; or take that back.

        Examples
        --------
        >>> _ = study.sheet(run=dict(zip(study.samples, "ABABABAB")))
        >>> study.normalise("run", keep="none").columns[:2].tolist()
        ['marker', 'batch_before']
        """
        from .normalise import Plan, normalise, take_back

        if undo:
            alone = not any((by, anchors, keep, output, accept))
            table, notes = take_back(self._current(), alone=alone)
        else:
            lists = _listed(anchors), _listed(keep)
            folder = None if output is None else Path(output)
            table, notes = normalise(
                self._scaled(), Plan(by or "", *lists), folder, accepting=accept
            )
        self._notes += notes
        return table

    def sheet(self, **columns: Mapping[str, object]) -> pd.DataFrame:
        """The sample sheet, after saving the values given, as in ``sheet(group={"S1": "ill"})``.

        They stand over the sheet's file, as those typed on the Compare page do.

        >>> study.sheet(arm=dict(zip(study.samples, "XXYYXXYY")))["arm"].tolist()[:4]
        ['X', 'X', 'Y', 'Y']
        """
        from .cohort import save_sheet

        find = self._cohort().gating.find_sample
        texts = {
            column: {find(sample, column): str(value) for sample, value in values.items()}
            for column, values in columns.items()
        }
        save_sheet(self._cohort(), texts)
        return self._cohort().sheet.reset_index()

    def compare(
        self,
        by: str,
        *,
        pair: str | None = None,
        adjust: Names = (),
        patient: str | None = None,
        levels: Names = (),
        clusters: bool = False,
        pairwise: bool = False,
        interaction: str | None = None,
        background: str | None = None,
        match: Names = (),
        accept: bool = False,
    ) -> pd.DataFrame:
        """What differs between groups: each population's abundance, markers and distribution.

        Parameters
        ----------
        by
            A column of the sample sheet, a keyword, or ``"FlowJo group"``. More than two different
            numbers are tested for a trend.
        pair
            A column within each of whose values the samples are compared.
        adjust
            Covariates, such as the age. A confounded batch is added, unless ``"none"`` is given.
        patient
            The column of patients, or ``"none"``. By default, one that is named like it, or
            whose values each lie within one group.
        levels
            Compare only these groups, with the first as the reference.
        clusters
            Compare whole samples and shared clusters, as is done in a study without gates.
        pairwise
            Test every two groups, in place of all at once. Numbers are then groups.
        interaction
            A second column. Test whether the effect of ``by`` depends on it.
        background, match
            Compare only the abundances, each less that of its unstimulated samples, as in `gates`.
        accept
            Keep this comparison for the report.

        Returns
        -------
        pandas.DataFrame
            One row a test, the clearest first. Read its ``attrs["notes"]`` too.

        Examples
        --------
        >>> "abundance" in study.compare("arm", clusters=True)["kind"].tolist()
        True
        """
        from .compare import Question, compare_table, design_of, keep_question

        adjusted, chosen = _listed(adjust), tuple(map(str, _listed(levels)))
        question = Question(
            by, pair or "", adjusted, patient or "", chosen, clusters, pairwise, interaction or ""
        )
        question = replace(question, background=background or "", match=_listed(match))
        design_of(self._cohort(), question)  # A mistyped column is refused before any embedding.
        table = compare_table(self._scaled(), question)
        self._notes += match_warnings(self._cohort())
        if accept:
            keep_question(self._cohort(), question)
        return table

    def patient(self, sample: str, *, against: str | None = None) -> pd.DataFrame:
        """A sample's populations beside their range in other patients, as its report has them.

        Parameters
        ----------
        sample
            If it has no gates, the references' are adapted to it, and not saved.
        against
            The references that give the range: ``COLUMN=VALUE``, a FlowJo group or ``all``. By
            default the group of the last sign-off, or else a healthy one, or else all.

        Returns
        -------
        pandas.DataFrame
            ``population``, ``count``, ``percent`` and ``percent_of``; the range from ``low`` to
            ``high`` among so many ``patients``; and its ``origin``, ``flag`` and ``verdict``.

        Examples
        --------
        >>> study.patient("P01", against="all").loc[0, "range"]  # of three other patients
        'observed spread'
        """
        from .patient import patient_table

        cohort = self._scaled()
        return patient_table(cohort, cohort.gating.find_sample(sample), against or "")

    def sign_off(
        self, sample: str | None = None, *, against: str | None = None, withdraw: bool = False
    ) -> pd.DataFrame:
        """Sign a sample's report off, as one step of the history, and list all sign-offs.

        It keeps the report as it is. A later change to the sample withdraws it: see ``withdrawn``.

        >>> study.sign_off("P01")[["sample", "signed"]].to_numpy().tolist()
        [['P01', True]]
        """
        from .patient import sign_off, sign_offs_table

        if sample or against or withdraw:
            name = (cohort := self._scaled()).gating.find_sample(sample or "")
            sign_off(cohort, name, against or "", withdraw=withdraw).accept()
        return sign_offs_table(self._cohort())

    def export(self, to: str, output: Place, *, proposed: bool = False) -> list[Path]:
        """Write the gates for another program, and return the files.

        ``to`` is ``flowjo``, ``gatingml``, ``labels``, ``fcs``, ``anndata`` or ``embeddings``.

        >>> [file.name for file in study.export("flowjo", "gates.wsp")]
        ['gates.wsp']
        """
        from .export import export

        cohort = self._scaled() if proposed or to in ("anndata", "embeddings") else self._cohort()
        done = export(cohort, to, Path(output), proposed=proposed)
        self._notes += done.notes
        if self._folder.request.strict:
            refuse_skipped(cohort, done.notes)
        return done.files

    def strategy(self, sample: str, output: Place, *, population: str | None = None) -> Path:
        """Draw a sample's gating strategy into an ``.svg`` or a ``.pdf`` file, and return it.

        With a ``population``, only the plots that lead to that gate are drawn.

        >>> study.strategy("P01", "P01.svg", population="T cells").name
        'P01.svg'
        """
        name = self._cohort().gating.find_sample(sample)
        return self.figure("strategy", output, samples=name, population=population)

    def figure(
        self,
        kind: str,
        output: Place,
        *,
        samples: Names = (),
        population: str | None = None,
        marker: str | None = None,
        by: str | None = None,
    ) -> Path:
        """Draw a figure for a paper into an ``.svg`` or a ``.pdf`` file, and return it.

        Parameters
        ----------
        kind
            ``strategy`` or ``backgating``, of one sample; ``grid``, a gate's plot in each sample;
            ``ridge`` or ``overlay``, the curves of a ``marker``.
        samples, population
            By default all samples, and for curves all events.
        by
            A column of the sheet: a curve for each of its groups, or the order of a grid.

        Examples
        --------
        >>> study.figure("ridge", "CD45.svg", marker="CD45", population="T cells").name
        'CD45.svg'
        """
        from .figures import Asked, write_figure

        names = [samples] if isinstance(samples, str) else samples
        asked = Asked(kind, names, population or "", marker or "", by or "")
        return write_figure(self._cohort(), asked, Path(output))

    def _current(self) -> Cohort:
        snapshot = self._folder.snapshot()
        if self._last is None or self._last.data.snapshot is not snapshot:
            if self._last is None or self._last.data.snapshot.files != snapshot.files:
                self._notes = []
            self._last = Cohort.of(snapshot)
        return self._last

    def _cohort(self) -> Cohort:
        cohort = self._current()
        if self._folder.request.strict:
            refuse_skipped(cohort)
        return cohort

    def _scaled(self) -> Cohort:
        cohort = self._cohort()
        cohort.pipeline.keep_scaling()
        self._notes += scaling_notes(cohort)
        return cohort

    def _referred(self, samples: Sequence[str] | None = None) -> Cohort:
        """The scaled cohort, with a note on the samples that its reference study does not fit."""
        if (cohort := self._scaled()).borrowed:
            from .quantify import unlike_notes

            self._notes += unlike_notes(cohort, samples)
        return cohort

    def _embedded(self) -> Cohort:
        cohort = self._scaled()
        if cohort.settings.sigma is None:
            self._notes += suggested_bandwidth(cohort).notes
        self._notes += [Note("warning", text) for text in device_report(cohort)[1]]
        self._notes += [*match_warnings(cohort), *detector_notes(cohort)]
        return cohort


def _listed(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
