"""The dashboard speaks of its own controls, and not of the command line's options."""

import pytest

from gatescope.components.wording import on_screen
from gatescope.core import CannotAnswer, InputError, Study
from support.studies import write_study


@pytest.mark.parametrize(
    ("asked", "option", "shown"),
    [
        ({"by": "arm", "pair": "arm"}, "--pair", "Pair by: arm is the column that is compared."),
        ({"by": "arm", "levels": "a"}, "--levels", "Groups: one group is named."),
        ({"by": "patient"}, "--patient none", "take each for a patient."),
    ],
)
def test_a_refused_comparison_names_the_control(tmp_path, asked, option, shown):
    write_study(tmp_path, samples=4, events=50)
    (tmp_path / "samples.csv").write_text("sample,arm,patient\nS1,a,p\nS2,a,p\nS3,b,q\nS4,b,q\n")
    with pytest.raises((InputError, CannotAnswer), match=option) as refused:
        Study.open(tmp_path).compare(**asked)
    assert shown in on_screen(refused.value) and "--" not in on_screen(refused.value)


def test_an_option_that_the_server_was_started_with_is_still_named():
    error = InputError("--markers", "'CD8 (--)' is unknown", "Choose from CD3.")
    assert on_screen(error) == str(error)
