import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public cohorts, workspaces and FCS files that GATESCOPE_DATA names."""
    folder = os.environ.get("GATESCOPE_DATA")
    if not folder:
        pytest.skip("GATESCOPE_DATA does not name the folder of public data")
    return Path(folder).resolve()
