import numpy as np
import pytest

from gatescope.core.shifts.explanations import explain

AGES = [str(age) for age in range(20, 32)]


@pytest.mark.parametrize(
    ("members", "values"),
    [
        ([0, 1, 2, 3], "20 to 23"),
        ([4, 5, 6, 7], "24 to 27"),
        ([8, 9, 10, 11], "28 to 31"),
        ([0, 1, 10, 11], "all but 22 to 29"),
    ],
)
def test_a_group_is_told_by_a_run_of_numbers_although_some_are_missing(members, values):
    group = np.isin(np.arange(14), members)
    ((found,),) = explain(group[None], {"age": [*AGES, "", ""]})
    assert (found.values, found.agreement) == (values, pytest.approx(1))


def test_samples_without_a_value_are_not_explained_by_it():
    group = np.arange(16) >= 12
    assert explain(group[None], {"age": [*AGES, *[""] * 4]}) == [[]]
