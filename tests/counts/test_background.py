"""Background subtraction, on tubes whose numbers of responding cells are planted."""

from contextlib import suppress

import numpy as np
import pytest

from gatescope.components.compare.charts import question_of
from gatescope.components.compare.page import PAGE
from gatescope.components.counts.tiles import download_chosen
from gatescope.components.page import Press, View
from gatescope.core import CannotAnswer, InputError, Study
from gatescope.core.compare import kept_questions
from support.studies import range_gates, write_sample

# Donor, visit: the positives among 200 T cells without and with the stimulus. Only the ill have
# a high background, and nobody's response differs.
TUBES = {
    **{(f"D{n}", 1): (2 + n % 2, 22 + n) for n in (1, 2, 3)},
    **{(f"D{n}", 1): (60 + n % 2, 77 + n) for n in (4, 5, 6)},
    **{("D1", 2): (10, 8), ("D2", 2): (4, 25), ("D7", 1): (None, 30)},
}
NET = "percent_of_parent, less background"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("ics"), ["sample,donor,visit,stimulus,state"]
    for (donor, visit), both in TUBES.items():
        for stimulus, count in zip(("unstim", "SEB"), both, strict=True):
            if count is not None:
                events = np.random.default_rng(len(rows)).normal(0, 0.1, (300, 3))
                events[:200, 0] += 3
                events[:count, 2] += 3
                write_sample(folder / f"{donor}v{visit}{stimulus}.fcs", events)
                state = "ill" if donor in "D4 D5 D6" else "well"
                rows.append(f"{donor}v{visit}{stimulus},{donor},{visit},{stimulus},{state}")
    (folder / "samples.csv").write_text("\n".join(rows))
    (folder / "gatescope.toml").write_text('transform = "none"\nfeatures = 16')
    range_gates(folder / "g.xml", [("T", None, "FL1-A", 1.5, 9), ("IFN", "T", "FL3-A", 1.5, 9)])
    return Study.open(folder)


def test_each_table_subtracts_the_tube_of_the_same_donor_and_visit(study):
    expected = {f"{d}v{v}SEB": (b - a) / 2 for (d, v), (a, b) in TUBES.items() if a}
    long = study.gates(medians=True, background="stimulus=unstim")
    own = long.query("population == 'T/IFN'").set_index("sample")
    assert own[NET].dropna().to_dict() == pytest.approx(expected)
    medians = own["median CD56"]
    assert (
        own["median CD56, less background"]["D1v2SEB"] == medians["D1v2SEB"] - medians["D1v2unstim"]
    )
    assert "D7v1SEB: No unstimulated sample of the same donor and visit" in " ".join(
        long.attrs["notes"]
    )
    wide = study.gates(measure="percent_of_parent", background="Stimulus = Unstim").set_index(
        "sample"
    )
    assert wide["T/IFN | % of T, less background"].dropna().to_dict() == pytest.approx(expected)
    summary = study.gates(by="state", background="stimulus=unstim").query("group == 'ill'")
    assert summary["mean"].iloc[-1] == pytest.approx(
        np.mean([expected[f"D{n}v1SEB"] for n in (4, 5, 6)])
    )
    press = Press(View(background="stimulus=unstim"), "csv", {})
    file = download_chosen(study._cohort(), press).download
    assert "less-background" in file.name and b"% of T, less background" in file.content


def test_named_columns_are_matched_and_several_backgrounds_averaged(study):
    table = study.gates(background="stimulus=unstim", match="donor").set_index(
        ["sample", "population"]
    )
    assert table[NET]["D1v2SEB", "T/IFN"] == pytest.approx((8 - (3 + 10) / 2) / 2)
    with pytest.raises(InputError, match="cannot be subtracted from the count"):
        study.gates(measure="count", background="stimulus=unstim")
    with pytest.raises(CannotAnswer, match="No sample has one"):
        study.gates(background="stimulus=unstim", match="stimulus")


def test_compare_does_not_take_a_background_for_a_response(study):
    asked = {"by": "state", "patient": "donor", "background": "stimulus=unstim"}
    table = study.compare(**asked, accept=True).set_index("population")
    row = table.loc["T/IFN"]
    assert set(table["unit"]) == {"log2 odds, less background"} and row["p_value"] > 0.05
    assert (
        sorted(row[["reference_value", "compared_value"]]) == [10.5, 10.75] and row["samples"] == 8
    )
    with pytest.raises(CannotAnswer, match="share their background"):
        study.compare(**asked, match="state")
    plain = study.compare("state", patient="donor").query("kind == 'abundance'")
    assert plain["p_value"].min() < 0.05
    cohort, view = study._cohort(), View(asked)
    assert kept_questions(cohort) == [question_of(cohort, view)]
    for tile in PAGE.tiles:
        with suppress(CannotAnswer):
            tile.render(cohort, view)
    dots = PAGE.tile("dots").render(cohort, View(view, gate="T/IFN")).data().set_index("sample")
    assert dots[NET]["D4v1SEB"] == pytest.approx(10.5)
