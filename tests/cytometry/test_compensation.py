import pickle

import numpy as np
import pytest

from gatescope.core.cytometry.compensation import from_spillover
from gatescope.core.errors import InputError

SPILL = np.array([[1, 0.3], [0.05, 1]])
DYES = np.random.default_rng(0).uniform(0, 1e4, (50, 2))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_planted_dyes_come_back_in_their_detectors_columns(dtype):
    seen, size = DYES @ SPILL, np.arange(50)
    events = np.column_stack([seen[:, 1], size, seen[:, 0]]).astype(dtype)
    result = from_spillover(["530_30", "PE"], SPILL, "a.fcs").apply(events, ["PE", "FSC", "530/30"])
    assert result.dtype == dtype and (result[:, 1] == size).all()
    np.testing.assert_allclose(result[:, [2, 0]], DYES, atol=0.01)


def test_spectra_are_unmixed_into_their_brightest_detectors():
    spectra = np.array([[0.1, 0.4, 1], [1, 0.8, 0.1]])
    matrix = from_spillover(["V1", "V2", "V3"], spectra, "w", outputs=["BV605", "BV421"])
    assert matrix.places == ("V3", "V1")
    np.testing.assert_allclose(matrix.apply(DYES @ spectra, matrix.detectors)[:, [2, 0]], DYES)


def test_a_nan_does_not_spread_to_channels_that_do_not_depend_on_it():
    events = np.array([[13.0, 13, np.nan], [np.inf, 1, 7]])
    result = from_spillover("AB", SPILL, "a.fcs").apply(events, "ABC")
    assert np.isfinite(result).tolist() == [[True, True, False], [False, False, True]]


@pytest.mark.parametrize(
    ("names", "matrix", "cause"),
    [
        ("AB", [[1, 2], [2, 4]], "singular"),
        ("AB", [[1, np.nan], [0, 1]], "not a table"),
        ("ABC", SPILL, "3 × 3"),
        ("AA", SPILL, "twice"),
    ],
)
def test_a_bad_matrix_is_refused_by_name(names, matrix, cause):
    with pytest.raises(InputError, match=f"a.fcs: .*{cause}"):
        from_spillover(names, matrix, "a.fcs")


def test_a_missing_detector_is_named():
    with pytest.raises(InputError, match="needs the channel B"):
        from_spillover("AB", SPILL, "a.fcs").apply(DYES, "AC")


def test_the_repr_identifies_the_matrix():
    matrix = from_spillover("AB", SPILL, "a.fcs")
    assert repr(pickle.loads(pickle.dumps(matrix))) == repr(matrix)
    assert repr(from_spillover("AB", SPILL + 1e-12, "a.fcs")) != repr(matrix)
