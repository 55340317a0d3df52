import numpy as np
import pytest

from gatescope.core.cohort.loading.sheets import find_group
from gatescope.core.columns import Column


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ("10|100|1,000|10,000", [10, 100, 1000, 10000]),
        ("10|100|1.000|10.000", [10, 100, 1000, 10000]),
        ("10|1 000|1'000'000", [10, 1000, 1e6]),
        ("0|1,000|2,500", [0, 1000, 2500]),
        ("0|1.000|2.500", [0, 1, 2.5]),
        ("850|1,234", [850, 1234]),
        ("2|1,125", [2, 1.125]),
        ("120|45.125", [120, 45.125]),
        ("0,5|1,000", [0.5, 1]),
        ("0.5|1,000", [0.5, 1000]),
        ("0.5|2,5|\u22121", [0.5, 2.5, -1]),
        ("61|NULL|unknown|-|#N/A|47", [61, np.nan, np.nan, np.nan, np.nan, 47]),
        ("61|N.D.|not done|\\N|#DIV/0!|47", [61, np.nan, np.nan, np.nan, np.nan, 47]),
        ("61|47|None|52|70|33|58|47", [61, 47, np.nan, 52, 70, 33, 58, 47]),
        ("61|47|>89|52|70", [61, 47, np.nan, 52, 70]),
    ],
)
def test_numbers(cells, numbers):
    np.testing.assert_array_equal(Column.of("x", cells.split("|")).numbers(), numbers)


@pytest.mark.parametrize(
    ("title", "cells", "values"),
    [
        ("group", "Aa|aa|AA|WT", "Aa|aa|AA|WT"),
        ("group", "AA|aa", "AA|aa"),
        ("group", "MM|mm|MM|healthy|Healthy|Healthy ", "MM|MM|MM|Healthy|Healthy|Healthy"),
        ("genotype", "WT|wt|null|NULL|Ab|aB", "WT|WT|null||Ab|aB"),
        ("cmv", "+|-|\u2212|NULL", "+|-|-|"),
        ("arm", "A|B|-|null|Unknown|none", "A|B||||none"),
        ("dose", "vehicle|1|10|100|1,000", "vehicle|1|10|100|1000"),
        ("code", "1-2-03|1-2-04", "1-2-03|1-2-04"),
    ],
)
def test_groups(title, cells, values):
    column = Column.of(title, cells.split("|"))
    assert (column.kind, "|".join(column.values)) == ("group", values)


def test_identifiers_keep_their_digits():
    cells = ("007", "1.10", "1.1", "20240125", "107b")
    assert Column.of("donor", cells).values == cells


@pytest.mark.parametrize("dates", [("01/02/2024", "03/02/2024"), ("2024-01-25", "2-3-24")])
def test_dates_in_doubt_are_not_guessed(dates):
    column = Column.of("date", dates)
    assert (column.values, column.days()) == (dates, None) and "YYYY-MM-DD" in column.notes[0]


def test_a_cell_that_is_no_date_is_noted():
    column = Column.of("date", ["2 Jan 1970", "spring"])
    np.testing.assert_array_equal(column.days(), [1, np.nan])
    assert "spring" in column.notes[0]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Line=Aa", "line=Aa"),
        ("Line = aa", "line=aa"),
        ("line=AA", None),
        ("dose=1,000", "dose=1000"),
        ("ARM=Healthy", "arm=healthy"),
        ("t cells", "T cells"),
    ],
)
def test_a_group_is_found_by_the_same_reading(typed, meant):
    groups = ["T cells", "line=Aa", "line=aa", "dose=10", "dose=1000", "arm=healthy"]
    assert find_group(typed, groups) == meant
