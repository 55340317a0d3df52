import numpy as np
import pytest

from gatescope.core.column_roles import joined, likely_patients, names_patients, nested_units
from gatescope.core.columns import Column
from gatescope.core.compare.design import make_design
from gatescope.core.compare.model import Model, is_confounded
from gatescope.core.errors import CannotAnswer
from support.compare import design


def test_replicates_are_one_unit():
    found = design("AAAABBB", patient="ppqrstt")
    assert (len(found), found.paired_by) == (5, "")
    assert found.average(np.array([1, 3, 5, 7, 9, np.nan, 4.0])).tolist() == [2, 5, 7, 9, 4]


def test_patients_in_both_groups_are_paired_and_those_without_a_partner_left_out():
    found = design("ABABBAB", patient="ppqqqrs")
    assert found.paired_by == "patient" and found.blocks.tolist() == [0, 0, 1, 1]
    assert list(found.left_out.values()) == [[5, 6]]


def test_one_patient_in_both_groups_does_not_cost_the_others():
    found = design("ABAABB", patient="ppqrst")
    assert (found.paired_by, found.units.tolist()) == ("", [-1, -1, 0, 1, 2, 3])


def test_a_pair_stands_for_the_patient_unless_patients_are_named():
    assert len(design("AABBAABB", pair="xxxxyyyy")) == 4
    assert len(design("AABBAABB", pair="xxxxyyyy", patient="pqrstuvw")) == 8


def test_a_pair_that_parts_a_patients_replicates_becomes_a_covariate():
    found = design("AAAABBBB", pair="xyxxyyxy", patient="ppqqrrss")
    assert (found.paired_by, found.adjusted) == ("", ("pair",))
    assert found.covariates[:, 0].tolist() == [0.5, 0, 1, 0.5]


@pytest.mark.parametrize(
    ("values", "levels"),
    [
        (["BCRXL", "Ref"], ("Ref", "BCRXL")),
        (["after", "before"], ("before", "after")),
        (["10", "2"], ("2", "10")),
        (["MM", "mm ", "Healthy", "NA"], ("Healthy", "MM")),
    ],
)
def test_the_reference_comes_first(values, levels):
    assert design(values * 2).levels == levels


@pytest.mark.parametrize(
    ("values", "step", "trend"),
    [
        (["0", "0,005", "0.05", "0.50"], "per tenfold group", np.log10([5e-4, 5e-3, 0.05, 0.5])),
        ([1, 25, 50, 80], "per unit of group", [1, 25, 50, 80]),
        ([-1, 0, 100], "per unit of group", [-1, 0, 100]),
    ],
)
def test_numbers_are_a_trend(values, step, trend):
    found = design(values)
    assert found.step == step
    np.testing.assert_allclose(found.trend, trend)


def test_numbered_batches_are_groups():
    assert make_design(Column.of("Batch no.", "112233")).trend is None


def test_named_levels_are_groups_in_that_order():
    found = design("112233", levels=["3", "1"])
    assert (found.trend, found.levels, found.groups.tolist()) == (None, ("3", "1"), [1, 1, 0, 0])


@pytest.mark.parametrize(
    ("by", "patient"), [("AAAB", "pqrs"), ("AAABBB", "pppqqq"), ("AAAA", "pqrs")]
)
def test_a_group_takes_two_patients(by, patient):
    with pytest.raises(CannotAnswer, match="Too few samples"):
        design(by, patient=patient)


def test_patients_are_known_by_the_whole_name_of_a_column():
    titles = ["patient age", "donor_sex", "Patient ID", "mouse", "PTID", "USUBJID"]
    assert [t for t in titles if names_patients(Column.of(t, "ab"))] == titles[2:]
    assert names_patients(Column.of("who", ["Donor 1", "Donor 2"]))


@pytest.mark.parametrize(
    ("title", "cells", "unknown", "known"),
    [
        ("x", "P1 P1 P2 P2 P3 P3 P4 P4", True, True),
        ("x", "P1 P1 P1 P1 P2 P2 P2 P2", True, True),
        ("x", "P1 P1 P2 P3 P4 P5 P6 P7", True, True),
        ("cage", "1 1 1 1 2 2 2 2", True, True),
        ("x", "1 1 2 2 3 3 3 3", True, False),
        ("x", "0 0 1 1 2 2 3 3", True, False),
        ("stage", "0 0 0 0 1 1 2 2", False, False),
        ("x", "Ann Ann Bo Bo Cy Cy Di Di", True, False),
        ("outcome", "0 0 0 0 1 1 1 1", False, False),
        ("age", "61 61 47 52 70 33 45 58", False, False),
        ("dose", "0 0 0 0 1 1 10 10", False, False),
        ("stage", "none none none none early early late late", False, False),
        ("subtype", "NA NA NA NA IgG1 IgG1 IgG2 IgG2", False, False),
        ("arm", "wt_IL2 wt_IL2 wt_LPS wt_LPS ko_IL2 ko_IL2 ko_LPS ko_LPS", False, False),
        ("replicate", "r1 r2 r3 r4 r1 r2 r3 r4", False, False),
    ],
)
def test_units_are_found_by_nesting(title, cells, unknown, known):
    by, column = Column.of("line", ["wt"] * 4 + ["ko"] * 4), Column.of(title, cells.split())
    sheet = [by, column, Column.of("stimulus", ["IL2", "IL2", "LPS", "LPS"] * 2)]
    for patients_known, counts in ((False, unknown), (True, known)):
        assert nested_units(by, sheet, patients_known=patients_known) == [column] * counts


def test_a_studys_patients_are_the_codes_within_some_group():
    group, visit = Column.of("group", "AAAABB"), Column.of("visit", ["V1", "V2"] * 3)
    codes = Column.of("x", ["P1", "P1", "P2", "P2", "P3", "P3"])
    assert likely_patients([group, visit, codes]) == codes
    assert likely_patients([group, visit]) is None


def test_patients_and_cages_join_into_units():
    by, mice = Column.of("group", "AAAAAABB"), Column.of("mouse", "ppqqrrst")
    assert joined([mice, cage := Column.of("cage", "11112233")], by) == cage
    assert joined([mice, Column.of("cage", "12223345")], by).values == tuple("00001123")


def test_confounding_is_told_from_balance_and_ends_with_adjusting():
    groups, batch = "A" * 8 + "B" * 8, "11111112" + "12222222"
    assert is_confounded(design(groups), Column.of("batch", batch))
    assert not is_confounded(design(groups), Column.of("batch", "12" * 8))
    assert not is_confounded(design(groups, adjust={"batch": batch}), Column.of("batch", batch))
    days = [f"2024-01-{day:02}" for day in range(1, 17)]
    assert is_confounded(design(groups), Column.of("date", days))
    assert not is_confounded(design("ABBA" * 4), Column.of("date", days))


def test_a_trend_takes_four_patients():
    doses = design([1, 2, 3, 4])
    assert Model.of(doses, np.ones(4, bool)) and not Model.of(doses, np.arange(4) < 3)
