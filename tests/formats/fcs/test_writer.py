import flowio
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gatescope.core.cytometry.channels import Channel
from gatescope.core.formats.fcs import open_fcs, write_fcs
from gatescope.core.formats.fcs.writer import write_extended
from support.fcs_files import data_set, save

CHANNELS = (Channel("FSC-A"), Channel("B530/30-A", "IFN-γ", 1024.0))
EVENTS = np.random.default_rng(0).normal(0, 1e4, (100, 2)).astype(np.float32)


def test_flowio_reads_what_is_written(tmp_path):
    path = tmp_path / "out.fcs"
    write_fcs(path, CHANNELS, np.array_split(EVENTS, 7), 100, {"Donor": "a|b"})
    peer = flowio.FlowData(path)
    assert_array_equal(peer.as_array(), EVENTS)
    assert (peer.pnn_labels, peer.pns_labels) == (["FSC-A", "B530/30-A"], ["", "IFN-γ"])
    assert peer.text["donor"] == "a|b"
    (ours,) = open_fcs(path)
    assert (ours.channels, ours.notes) == (CHANNELS, ())


def test_offsets_too_large_for_the_header_go_in_the_keywords(tmp_path):
    chunk = np.ones((100_000, 2), np.float32)
    write_fcs(tmp_path / "big.fcs", CHANNELS, [chunk] * 125 + [EVENTS], 12_500_100, {})
    (data,) = open_fcs(tmp_path / "big.fcs")
    assert_array_equal(data.read(12_500_000, data.n_events), EVENTS)
    with data.path.open("rb") as file:
        assert file.read(42)[26:].split() == [b"0", b"0"]
    data.path.unlink()


def test_a_value_with_every_delimiter(tmp_path):
    write_fcs(tmp_path / "out.fcs", CHANNELS, [], 0, {"NOTE": "a|/\\\f!\x1eb"})
    (data,) = open_fcs(tmp_path / "out.fcs")
    assert (data.keywords["NOTE"], data.n_events) == ("a|/\\\f!\x1eb", 0)


@pytest.mark.parametrize("extended", [False, True])
@pytest.mark.parametrize("value", ["/data/run 1/", "|a|", "/", "/|\\\f!\x1e/"])
def test_a_value_that_starts_with_a_delimiter_hides_no_keyword(tmp_path, value, extended):
    keywords, path = {"FOLDER": value, "AFTER": "1", "$CYT": "Aurora"}, tmp_path / "out.fcs"
    write_fcs(path, CHANNELS, [EVENTS], 100, keywords)
    if extended:
        with (path := tmp_path / "more.fcs").open("wb") as stream:
            (source,) = open_fcs(tmp_path / "out.fcs")
            write_extended(stream, source, Channel("Label"), np.arange(100), {})
    peer, (ours,) = flowio.FlowData(path), open_fcs(path)
    assert_array_equal(peer.as_array()[:, :2], EVENTS)
    for key, text in keywords.items():
        assert peer.text[key.lstrip("$").lower()].strip(" ") == ours.keywords[key] == text


def test_a_source_written_with_its_own_keywords_is_not_scaled_twice(tmp_path):
    keywords = {"$P1G": 4, "$P2E": "4,1", "$P2R": 1024, "$TIMESTEP": 0.5}
    content = data_set([[8, 512, 6]], ("FSC", "FL1", "Time"), kinds=[16] * 3, keywords=keywords)
    (source,) = open_fcs(save(tmp_path, content))
    write_fcs(tmp_path / "out.fcs", source.channels, [source.read(0, 1)], 1, source.keywords)
    assert_array_equal(open_fcs(tmp_path / "out.fcs")[0].read(0, 1), [[2, 100, 3]])


@pytest.mark.parametrize("chunk", [EVENTS[:99], EVENTS[:, :1]])
def test_a_failed_write_leaves_no_file(tmp_path, chunk):
    with pytest.raises(ValueError, match=r"99 events|shape"):
        write_fcs(tmp_path / "out.fcs", CHANNELS, [chunk], 100, {})
    assert list(tmp_path.iterdir()) == []
