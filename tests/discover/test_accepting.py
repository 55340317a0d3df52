"""Accepted populations are gates in every sample, whatever happens to the study afterwards."""

import pytest

from gatescope.components import write_report
from gatescope.core import Study
from support.discover import MARKERS, counts, sample, true_counts, write_cohort
from support.studies import notes_of, write_sample

B = "CD19+ (likely B cells)"


def gated(study, parent=""):
    table = study.gates()
    return counts(table[table["automatic"] & table["population"].str.startswith(parent)])


def test_they_are_gates_in_one_step_for_every_result(tmp_path):
    write_cohort(folder := tmp_path / "study")
    study = Study.open(folder, strict=True)
    found = counts(study.discover(accept=True))
    assert gated(study) == found == counts(study.discover())
    assert study.history()["description"].tolist() == ["Accepted 4 populations as gates"]
    medians = study.gates(medians=True).query("population == @B")["median pS6"]
    assert medians.tolist() == pytest.approx([0, 3] * 3, abs=0.15)
    assert B in set(study.distances()["population"]) & set(study.check()["population"])
    best = study.compare("condition").query("kind == 'marker'").iloc[0]
    assert (best["population"], best["marker"], best["gating_marker"]) == (B, "pS6", False)
    labels = study.export("labels", tmp_path / "labels")[0].read_text().splitlines()
    assert labels.count(B) == found["S1", B]
    study.export("flowjo", tmp_path / "flowjo/out.wsp")
    assert counts(Study.open(tmp_path / "flowjo").gates()) == found
    shaped = study.edit(B, "S1", outline=1, accept=False).query("population == @B")
    assert shaped["count"].item() == pytest.approx(found["S1", B], abs=3)
    write_report(study, tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text("utf-8")
    assert "4 populations in all events" in report and 'class="failed"' not in report
    study.undo()
    assert study.gates().empty


def test_a_later_sample_is_assigned_without_changing_the_others_and_follows_renames(tmp_path):
    write_cohort(tmp_path)
    study = Study.open(tmp_path)
    study.discover(accept=True)
    study.edit(B, study.samples, rename="B")
    before = gated(study)
    events, labels = sample(9)
    write_sample(tmp_path / "new.fcs", events[:, ::-1], MARKERS[::-1])
    (tmp_path / "S1.fcs").rename(tmp_path / "first.fcs")
    after = gated(study)
    assert after == counts(study.discover())
    assert all(after[name.replace("S1", "first"), gate] == n for (name, gate), n in before.items())
    assert sorted(n for (name, _), n in after.items() if name == "new") == pytest.approx(
        true_counts(labels), abs=2
    )
    assert after["new", "B"] == pytest.approx((labels == "B").sum(), abs=2)
    assert "B" in set(study.discover(anew=True)["population"])  # A new tree keeps the names.


def test_review_flags_a_later_sample_that_the_tree_misses(tmp_path):
    write_cohort(tmp_path)
    study = Study.open(tmp_path)
    study.discover(accept=True)
    write_sample(tmp_path / "dim.fcs", sample(9)[0] * [1, 0.5, 1, 1, 1], MARKERS)
    flagged = study.check().query("flagged")
    assert set(flagged["sample"]) == {"dim"} and B in set(flagged["population"])


def test_review_flags_the_population_that_took_in_all_the_faded_cells(tmp_path):
    write_cohort(tmp_path)
    study = Study.open(tmp_path)
    study.discover(accept=True)
    write_sample(tmp_path / "sound.fcs", sample(8, stimulated=True)[0], MARKERS)
    write_sample(tmp_path / "dim.fcs", sample(9)[0] * [1, 0.4, 1, 1, 1], MARKERS)
    (row,) = study.check().query("flagged").itertuples()
    assert (row.sample, row.marker) == ("dim", "CD19") and "lies above the other" in row.reason


def test_accepting_again_replaces_them_and_keeps_what_was_drawn_in_those_that_stay(tmp_path):
    write_cohort(tmp_path)
    study = Study.open(tmp_path)
    study.discover(accept=True)
    study.edit(f"{B}/On", study.samples, bounds={"pS6": (1.5, 9)})
    study.edit(B, study.samples, rename="B")
    again = counts(study.discover(merge=["likely T", "likely NK"], accept=True))
    assert gated(study) == again and len(again) == 3 * 6
    assert counts(study.gates())["S2", "B/On"] == again["S2", "B"]


def test_they_follow_their_parent_and_wait_for_it(tmp_path):
    truth = write_cohort(tmp_path)
    Study.open(tmp_path).edit(
        "Live", ["S1", "S2", "S3", "S4", "S5"], bounds={"Viability": (-9, 1.5)}
    )
    assert "S6" not in set(Study.open(tmp_path, parent="Live").discover(accept=True)["sample"])
    study = Study.open(tmp_path, strict=True)
    study.edit("Live", ["S1", "S6"], bounds={"Viability": (-9, 0)})
    study.edit("Live", study.samples, rename="Alive")
    found = gated(study, "Alive/")
    for name in ("S1", "S6"):
        events, labels = truth[name]
        own = sorted(n for (one, _), n in found.items() if one == name)
        assert own == pytest.approx(true_counts(labels, events[:, 4] < 0), abs=2)
    assert counts(Study.open(tmp_path, parent="Alive").discover()) == found


def test_they_are_found_on_normalised_values_and_normalising_never_changes_their_counts(tmp_path):
    truth = write_cohort(tmp_path, shift=1.5)
    study = Study.open(tmp_path)
    study.normalise("batch", keep="none", accept=True)
    found = counts(study.discover(count=4, accept=True))
    assert found["S6", B] == pytest.approx((truth["S6"][1] == "B").sum(), abs=4)
    study.normalise(undo=True)
    assert gated(study) == found


def test_another_matrix_or_a_lost_tree_leaves_them_unused_and_says_so(tmp_path):
    write_cohort(folder := tmp_path / "study")
    study = Study.open(folder)
    found = counts(study.discover(accept=True))
    (tmp_path / "matrix.csv").write_text(",FL1-A,FL2-A\nFL1-A,1,0.3\nFL2-A,0,1\n")
    study.compensation(matrix=tmp_path / "matrix.csv", accept=True)
    assert study.gates().empty and "the matrix has changed" in study.history()["stale"][0]
    study.undo()
    assert gated(study) == found
    next(folder.glob(".gatescope/decisions/trees/*")).write_bytes(b"damaged")
    study = Study.open(folder)
    assert "missing or damaged" in notes_of(study, "skipped")
    assert counts(study.discover(accept=True)) == found == gated(study)


def test_a_command_goes_on_within_the_last_parent_and_renames_an_accepted_gate(tmp_path):
    write_cohort(tmp_path, gates=True)
    found = counts(Study.open(tmp_path, parent="Live").discover(accept=True))
    study = Study.open(tmp_path)
    assert counts(study.discover()) == found
    assert f"Live/{B}" in set(study.compare("condition", clusters=True)["population"])
    assert Study.open(tmp_path, parent="/").discover()["count"].sum() == 6 * 500
    study.edit(f"{B}/On", "S2", bounds={"pS6": (1.5, 9)})
    study.discover(rename={"likely B": "B"}, accept=True)
    assert counts(study.gates())["S2", "Live/B/On"] == pytest.approx(
        found["S2", f"Live/{B}"], abs=2
    )
    assert gated(study) == counts(study.discover())
    assert "pS6" not in study.edit("B", "S2", outline=4, accept=False).attrs["notes"][0]
