"""Pairwise contrasts and interactions, against statsmodels and planted effects."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from gatescope.components.compare.page import PAGE, comparisons
from gatescope.components.page import View
from gatescope.components.report_parts import Text
from gatescope.core import CannotAnswer, Study
from gatescope.core.columns import Column
from gatescope.core.compare import Model, effects, fit, kept_questions, make_design
from gatescope.core.compare.findings import q_values
from support.compare import GATES
from support.studies import draw, range_gates, write_sample


@pytest.mark.parametrize(
    ("first", "second", "paired", "without"),
    [
        ("ab", "xy", False, "a + b"),
        ("abc", "xyz", False, "a + b"),
        ([1, 2, 4], "xyz", False, "a + b"),
        ("ab", [1, 2, 4], False, "a + b"),
        ("ab", "xy", True, "patient + b"),
    ],
)
def test_an_interaction_is_that_of_statsmodels(first, second, paired, without):
    table = pd.DataFrame(product(first, second, "pqrs"), columns=["a", "b", "patient"])
    table = table.iloc[0 if paired else 1 :]  # unbalanced
    table = table.assign(patient=table["a"].astype(str) + table["patient"])
    table["y"] = np.random.default_rng(0).normal(size=len(table))
    a, b, patient = (Column.of(name, map(str, table[name])) for name in ("a", "b", "patient"))
    design = make_design(a, second=b, patient=patient if paired else None)
    model = Model.of(design, np.ones(len(design), bool))
    ((found,),) = effects(
        [fit(model, design.average(table[["y"]].to_numpy()))], [0], permutations=0
    )
    term = "I((a == 'b') & (b == 'y'))" if paired else "a:b"  # Patients hold the effect of a.
    small, full = (ols(f"y ~ {one}", table).fit() for one in (without, f"{without} + {term}"))
    assert found.p_value == pytest.approx(anova_lm(small, full)["Pr(>F)"][1])
    if model.tested.shape[1] == 1 and not paired:
        assert [found.low, found.high] == pytest.approx(full.conf_int().iloc[-1].tolist())


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Stimulation raises the T cells' CD56 in every line, and further in line c."""
    folder, rows = tmp_path_factory.mktemp("factors"), ["sample,line,stimulus,split"]
    for number, (line, stimulus, _) in enumerate(product("abc", ["none", "PMA"], range(3))):
        values, labels = draw(number, 200)
        values[labels == "T", 2] += (stimulus == "PMA") * (0.4 + 0.8 * (line == "c"))
        write_sample(folder / f"S{number:02}.fcs", values)
        rows.append(f"S{number:02},{line},{stimulus.replace('none', 'control')},{line == 'a'}")
    range_gates(folder / "gates.xml", GATES[:1])
    (folder / "samples.csv").write_text("\n".join(rows), encoding="utf-8")
    return Study.open(folder, transform="none", features=32, sigma=0.3)


def test_a_contrast_is_the_comparison_of_its_two_groups_under_one_error_rate(study):
    table = study.compare("line", pairwise=True, patient="none")
    alone = study.compare("line", levels=["b", "c"], patient="none")
    own = table[table["contrast"] == "c vs b"]
    assert set(table["contrast"]) == {"b vs a", "c vs a", "c vs b"}
    assert sorted(own["p_value"]) == pytest.approx(sorted(alone["p_value"]))
    assert table["q_value"].tolist() == pytest.approx(q_values(table["p_value"], [*table["kind"]]))


def test_a_planted_interaction_is_found_kept_and_reported(study):
    table = study.compare(
        "line", interaction="stimulus", pairwise=True, patient="none", accept=True
    )
    found = table.query("kind == 'marker' and q_value < 0.05").head(2)
    assert set(found["marker"]) == {"CD56"} and (found["effect"] > 0).all()
    assert set(found["contrast"]) == {f"(c vs {line}) × (PMA vs control)" for line in "ab"}
    cohort = study._scaled()
    assert kept_questions(cohort)[0].interaction == "stimulus"
    view = View(
        by="line", interaction="stimulus", contrasts="pairwise", patient="none", kind="marker"
    )
    heat = PAGE.tile("heatmap").render(cohort, view).data()
    assert heat["CD56"][0] == found["effect"].iloc[0] and heat.notna().all(axis=None)
    parts = list(comparisons(cohort))
    assert not [part for part in parts if isinstance(part, Text) and part.look == "failed"]
    assert "interaction between line (a, n = 6;" in parts[-1].parts[0].text


def test_an_interaction_without_every_combination_is_refused(study):
    with pytest.raises(CannotAnswer, match="every combination"):
        study.compare("line", interaction="split", patient="none")
