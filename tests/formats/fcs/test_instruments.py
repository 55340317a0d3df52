"""Files as instruments wrote them, against FlowIO, with each disagreement explained."""

import flowio
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gatescope.core.formats.fcs import is_fcs, open_fcs, spillover
from support.fcs_files import save

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:flowio")

PARTEC = "cytoflow/Partec - CyFlow v2.9.fcs"
GUAVA = "fcsparser/Guava Muse.fcs"
THREE_BYTES = ("fcsparser/Cytek_xP5.fcs", "flowcal/Data003.fcs")


def peer(path):
    return flowio.read_multiple_data_sets(
        path, ignore_offset_error=True, ignore_offset_discrepancy=True, use_header_offsets=True
    )


def events(data):
    return data.read(0, data.n_events)


def test_every_file_loads_and_the_ordinary_ones_agree_with_flowio(public_data):
    folder = public_data / "fcs"
    paths = sorted(folder.glob("*/*"))
    assert len(paths) == 42
    for path in paths:
        assert is_fcs(path)
        data = open_fcs(path)[-1]
        spillover(data)
        if path.relative_to(folder).as_posix() not in (PARTEC, GUAVA, *THREE_BYTES):
            # FlowIO's last data set is the full-resolution one of an LMD.
            assert_allclose(events(data), peer(path)[-1].as_array(), rtol=1e-6, err_msg=path.name)


def test_partec_pads_a_key_with_spaces(public_data, tmp_path):
    """Neither FlowIO nor fcsparser finds $DATATYPE. FlowIO agrees once the padding is moved."""
    path = public_data / "fcs" / PARTEC
    content = path.read_bytes()
    padding = content[content.index(b"/1317/") + 6 : content.index(b"$DATATYPE")]
    mended = content.replace(b"1317/" + padding, b"1317" + padding + b"/", 1)
    assert_allclose(events(open_fcs(path)[0]), peer(save(tmp_path, mended))[0].as_array())


@pytest.mark.parametrize("name", THREE_BYTES)
def test_24_bit_integers(public_data, name):
    """FlowIO has no 24-bit integers, and fcsparser's code for them fails on NumPy 2."""
    path = public_data / "fcs" / name
    (data,) = open_fcs(path)
    stored = path.read_bytes()[4096:][: 24 * data.n_events]
    numbers = [int.from_bytes(stored[at : at + 3], "big") for at in range(0, len(stored), 3)]
    expected = np.array(numbers, float).reshape(-1, 8)
    expected[:, 0] *= float(data.keywords["$TIMESTEP"])
    logarithmic = [data.keywords[f"$P{n}E"] == "4.0,1.0" for n in range(1, 9)]
    expected[:, logarithmic] = 10 ** (4 * expected[:, logarithmic] / 1024)
    assert any(logarithmic)
    assert_allclose(events(data), expected)


def test_guava_marks_floats_as_logarithmic(public_data):
    """FlowIO applies $PnE to these floats, which squeezes every event to about 1.

    They are the logarithms of the linear channels, and are left as they are.
    """
    path = public_data / "fcs" / GUAVA
    sets = open_fcs(path)
    assert len(sets) == 4
    for data, other in zip(sets, peer(path), strict=True):
        ours, stored = events(data), other.as_array(preprocess=False)
        assert_allclose(ours[:, :7], other.as_array()[:, :7], rtol=1e-6)
        assert_array_equal(ours[:, 7:], stored[:, 7:])
        assert_allclose(ours[:, 7], np.log10(stored[:, 0]), atol=1e-3)


def test_cyan_is_read_at_the_offset_where_its_event_counter_counts(public_data):
    """HEADER and TEXT both fit $TOT, 46 bytes apart. FlowIO has to be told which to trust."""
    (data,) = open_fcs(public_data / "fcs/cytoflow/Beckman Coulter - Cyan.fcs")
    counter = events(data)[:, [channel.name for channel in data.channels].index("Event Count")]
    assert (np.diff(counter) > 0).all()


def test_an_lmd_compensates_to_the_instruments_own_copy(public_data):
    """The direction of $DFCiTOj: the transposed matrix, or none, is twice as far off."""
    path = public_data / "fcs/cytoflow/Beckman Coulter - Cytomics FC500.LMD"
    (data,) = open_fcs(path)
    _, matrix = spillover(data)
    coarse = np.frombuffer(path.read_bytes(), "<u2", 4 * data.n_events, 8192).reshape(-1, 4)
    cd4 = 104.8576 * 10 ** (coarse[:, 3] / 256)

    def gap(candidate):
        return np.median(np.abs((events(data)[:, 2:7] @ np.linalg.inv(candidate))[:, 1] / cd4 - 1))

    assert 2 * gap(matrix) < min(gap(matrix.T), gap(np.eye(5)))
