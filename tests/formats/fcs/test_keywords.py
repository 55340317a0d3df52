import datetime

import pytest
from numpy.testing import assert_allclose

from gatescope.core.errors import InputError
from gatescope.core.formats.fcs import acquired, open_fcs, spillover
from gatescope.core.formats.fcs.keywords import absent_dyes
from support.fcs_files import data_set, save

NAMES = ("FSC-A", "B530/30-A", "PE-A", "APC-A")
MATRIX = "2,PE-A,B530/30-A,1,0.02,0.3,1"


@pytest.fixture
def opened(tmp_path):
    def open_one(keywords, names=NAMES):
        return open_fcs(save(tmp_path, data_set([[1, 2, 3, 4]], names, keywords=keywords)))[0]

    return open_one


@pytest.mark.parametrize(
    "keywords",
    [
        {"$SPILLOVER": MATRIX},
        {"SPILL": MATRIX},
        {"$SPILL": MATRIX},
        {"SPILL": "2,PE-A,APC-A,1,0.5,0.5,1", "$SPILLOVER": MATRIX},
        {"SPILL": MATRIX, "$SPILLOVER": "0"},
        {"SPILL": "2, pe-a, B530_30-A, 1, 0.02, 0.3, 1,"},
        {"SPILL": "2,3,2,1,0.02,0.3,1"},
        {"SPILL": "2,CD4,CD3,1,0.02,0.3,1", "$P3S": "CD4", "$P2S": "CD3"},
        {"SPILL": "2,PE-A,B530/30-A,100,2,30,100"},
    ],
)
def test_a_matrix_for_some_channels_is_matched_by_name(opened, keywords):
    names, matrix = spillover(opened(keywords))
    assert names == ("PE-A", "B530/30-A")
    assert_allclose(matrix, [[1, 0.02], [0.3, 1]])


@pytest.mark.parametrize(
    "value", [None, "2,PE-A,APC-A,1,0,0,1", "2,PE-A,APC-A,1,0.000001,0,1", "2,PE-A,APC-A"]
)
def test_nothing_to_compensate(opened, value):
    assert spillover(opened({"$SPILLOVER": value})) is None


@pytest.mark.parametrize("name", ["Comp-APC-A", "FJComp-APC-A", "<APC-A>"])
def test_compensated_channels_are_never_compensated_again(opened, name):
    data = opened({"SPILL": MATRIX}, (*NAMES[:3], name))
    assert spillover(data) is None
    assert "already compensated" in data.notes[0]


def test_detectors_that_the_file_lacks_are_told(opened):
    data = opened({"SPILL": "3,PE-A,V450-A,APC-A,1,0.1,0.2,0.3,1,0.4,0.5,0.6,1"})
    assert_allclose(spillover(data)[1], [[1, 0.2], [0.5, 1]])
    assert_allclose(absent_dyes(data)["V450-A"], [0.3, 0.4])
    data = opened({"SPILL": "2,X,Y,1,0.1,0.2,1"})
    assert spillover(data) is None
    assert "not applied" in data.notes[0]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("2,PE-A,APC-A,1,1,1,1", "singular"),
        ("2,PE-A,APC-A,0,0,0,0", "singular"),
        ("2,PE-A,APC-A,1,0.1,1", "n x n"),
        ("2,PE-A,APC-A,1,nan,0,1", "n x n"),
        ("999999999,PE-A,1", "n x n"),
        ("2,PE-A,PE-A,1,0.1,0,1", "twice"),
    ],
)
def test_a_bad_matrix_is_refused_but_the_events_still_open(opened, value, cause):
    data = opened({"$SPILLOVER": value})
    with pytest.raises(InputError, match=rf"tube\.fcs.*\$SPILLOVER.*{cause}"):
        spillover(data)


@pytest.mark.parametrize(
    "written",
    ["19-JUL-2013", "19-Jul-13", "2013-Jul-19", "19 Jul 2013", "07/19/2013", "2013-07-19"],
)
def test_dates(opened, written):
    assert acquired(opened({"$DATE": written})) == datetime.date(2013, 7, 19)


@pytest.mark.parametrize("written", [None, "03-07-2024", "31-FEB-2020", "soon"])
def test_a_date_in_doubt_is_no_date(opened, written):
    assert acquired(opened({"$DATE": written})) is None
