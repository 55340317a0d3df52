import doctest

import pytest

from gatescope.core import quantify


@pytest.mark.parametrize("name", quantify.__all__)
def test_each_public_name_has_an_example_that_runs(name):
    if name == "QuaPy":
        pytest.importorskip("quapy")
    runner = doctest.DocTestRunner(optionflags=doctest.IGNORE_EXCEPTION_DETAIL)
    outcome = runner.run(doctest.DocTestFinder().find(getattr(quantify, name))[0])
    assert outcome.attempted and not outcome.failed
