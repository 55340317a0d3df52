"""The forms in which instruments store events, each on a file that the test writes."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gatescope.core.errors import InputError
from gatescope.core.formats.fcs import acquired, is_fcs, open_fcs, spillover
from support.fcs_files import DATA_AT, chain, data_set, lmd, pack, save

ROWS = [[1, 200], [30, 4], [255, 0]]
END = DATA_AT + 24 - 1


@pytest.fixture
def opened(tmp_path):
    def open_one(rows=ROWS, *names, **options):
        (data,) = open_fcs(save(tmp_path, data_set(rows, *names, **options)))
        return data

    return open_one


def events(data):
    return data.read(0, data.n_events)


@pytest.mark.parametrize("version", ["2.0", "3.0", "3.1", "3.2"])
@pytest.mark.parametrize("name", ["a.fcs", "a.FCS", "a.lmd", "a.001"])
def test_versions_and_extensions(tmp_path, version, name):
    path = save(tmp_path, data_set(ROWS, version=version), name)
    assert is_fcs(path)
    assert_array_equal(events(open_fcs(path)[0]), ROWS)


@pytest.mark.parametrize("content", [b"", b"FCSname,count\n", b"FCS3.0 files,notes\n", b"\x89PNG"])
def test_other_files_are_not_taken_for_fcs(tmp_path, content):
    path = save(tmp_path, content)
    assert not is_fcs(path)
    with pytest.raises(InputError, match=r"tube\.fcs"):
        open_fcs(path)


def test_a_missing_file_and_a_folder(tmp_path):
    for path in (tmp_path / "gone.fcs", tmp_path):
        assert not is_fcs(path)
        with pytest.raises(InputError, match="cannot be opened"):
            open_fcs(path)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("kinds", "row"),
    [
        (["F", "F"], [-1.5, 262143.25]),
        (["D", "D"], [-0.1, 1 + 2**-40]),
        ([8, 16, 24, 32, 64], [201, 51234, 13_000_001, 4_000_000_001, 2**40 + 1]),
        ([24, 8], [0x010203, 7]),
    ],
)
def test_byte_orders_and_widths(opened, order, kinds, row):
    rows = [row, [1] * len(row), row]
    data = opened(rows, "abcde"[: len(row)], kinds=kinds, order=order)
    assert_array_equal(events(data), rows)


def test_fcs32_types_by_channel(opened):
    keywords = {"$MODE": None, "$P2DATATYPE": "I", "$P3DATATYPE": "D"}
    data = opened([[0.5, 1000, 0.1]], "abc", kinds=["F", 32, "D"], version="3.2", keywords=keywords)
    assert_array_equal(events(data), [[0.5, 1000, 0.1]])


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"$DATATYPE": "A"}, "ASCII"),
        ({"$MODE": "U"}, "histograms"),
        ({"$MODE": "C"}, "histograms"),
        ({"$BYTEORD": "3,4,1,2"}, "byte order"),
        ({"$DATATYPE": "I", "$P1B": 10, "$P2B": 10}, "bit-packed"),
        ({"$P1B": 16}, r"\$P1B"),
        ({"$P1E": "four"}, r"\$P1E"),
        ({"$TOT": "many"}, r"\$TOT"),
        ({"$PAR": 3}, r"\$P3B"),
    ],
)
def test_what_is_not_read_is_refused_by_name(opened, keywords, cause):
    with pytest.raises(InputError, match=cause):
        opened(keywords=keywords)


def test_ten_bits_in_two_bytes(opened):
    assert_array_equal(events(opened(kinds=[16, 16], keywords={"$P1B": 10, "$P2B": 10})), ROWS)


def test_integers_packed_by_flowjo(opened):
    rows = np.random.default_rng(0).integers(0, 512, (21, 3)).tolist()
    stream = sum(value << (9 * at) for at, value in enumerate(v for row in rows for v in row))
    keywords = {"CREATOR": "FlowJo", "$P1B": 9, "$P2B": 9, "$P3B": 9}
    packed = stream.to_bytes(71, "little")
    data = opened(rows, "abc", kinds=[16] * 3, order=">", data=packed, keywords=keywords)
    assert_array_equal(events(data), rows)
    assert_array_equal(data.read(11, 18), rows[11:18])


@pytest.mark.parametrize("stated", [1024, 1000, 1023, 513])
def test_stray_high_bits_are_masked(opened, stated):
    data = opened([[0xFC00 + 1023, 0xFC00]], kinds=[16, 16], keywords={"$P1R": stated})
    assert_array_equal(events(data), [[1023, 0xFC00]])


@pytest.mark.parametrize(
    ("header", "text"),
    [
        ((DATA_AT, END + 1), (DATA_AT, END + 1)),
        ((DATA_AT, END - 1), (DATA_AT, END - 1)),
        ((DATA_AT, DATA_AT), (DATA_AT, DATA_AT)),
        ((0, 0), (DATA_AT, END)),
        ((DATA_AT, 99999999), (DATA_AT, END)),
        ((99999999, 99999999), (DATA_AT, END)),
        ((DATA_AT, END), (0, 0)),
        ((DATA_AT, END), (None, None)),
        ((DATA_AT - 8, END), (DATA_AT, END)),
        ((DATA_AT, END), (DATA_AT - 8, END)),
        ((DATA_AT - 1, END), (DATA_AT, END)),
        ((DATA_AT, END), (DATA_AT + 3, END + 3)),
        ((DATA_AT + 3, END + 3), (DATA_AT, END)),
        ((DATA_AT - 8, END - 8), (DATA_AT, END)),
        ((DATA_AT, END), (100, 123)),
    ],
)
def test_wrong_offsets(tmp_path, header, text):
    keywords = {"$BEGINDATA": text[0], "$ENDDATA": text[1]}
    content = data_set(ROWS, header_span=header, keywords=keywords) + b"0" * 20
    assert_array_equal(events(open_fcs(save(tmp_path, content))[0]), ROWS)


def test_a_wrong_end_is_passed_over_when_the_events_end_with_the_file(opened):
    data = opened(header_span=(DATA_AT, DATA_AT + 5), keywords={"$ENDDATA": DATA_AT + 5})
    assert_array_equal(events(data), ROWS)
    assert "end of the DATA" in data.notes[0]


def test_disagreeing_offsets_are_noted(opened):
    assert opened().notes == ()
    assert "disagree" in opened(header_span=(DATA_AT - 8, END)).notes[0]


def test_a_short_file_says_how_many_events_are_there(tmp_path):
    with pytest.raises(InputError, match=r"hold 3 events.*only 2 are there"):
        open_fcs(save(tmp_path, data_set(ROWS)[:-1]))


@pytest.mark.parametrize("after", [b"/analysis/" * 20, b"00000000"], ids=["analysis", "checksum"])
def test_other_segments_are_not_read_as_events(tmp_path, after):
    content = data_set(ROWS, keywords={"$TOT": 4}) + after
    with pytest.raises(InputError, match="only 3 are there"):
        open_fcs(save(tmp_path, content))


@pytest.mark.parametrize("total", [None, 0])
def test_the_count_can_come_from_the_offsets(opened, total):
    data = opened(version="2.0", keywords={"$TOT": total})
    assert_array_equal(events(data), ROWS)
    assert "$TOT" in data.notes[0]


def test_more_data_than_events_is_noted(opened):
    data = opened(keywords={"$TOT": 1})
    assert_array_equal(events(data), ROWS[:1])
    assert "room for more" in data.notes[0]


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_encodings(opened, encoding):
    assert opened(keywords={"$P2S": "µ-chaîne"}, encoding=encoding).channels[1].label == "µ-chaîne"


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        (b"$P2S/CD3//CD19/", {"$P2S": "CD3/CD19"}),
        (b"path///data//a///next/1/", {"PATH": "/data/a/", "NEXT": "1"}),
        (b"$P1S//$P2S/CD3/", {"$P1S": "", "$P2S": "CD3"}),
        (b"one//two//three/3/", {"ONE": "", "TWO": "", "THREE": "3"}),
        (b"$p2s/ CD3 /", {"$P2S": "CD3"}),
        (b"$P2S/Live/Dead/", {"$P2S": "Live/Dead"}),
        (b"$P2S/CD3//", {"$P2S": "CD3"}),
    ],
)
def test_delimiters_empty_values_and_case(opened, raw, expected):
    data = opened(raw_text=raw)
    assert {key: data.keywords[key] for key in expected} == expected
    assert_array_equal(events(data), ROWS)


def test_lower_case_keys_and_padded_numbers(tmp_path):
    padded = {"$TOT": "  003 ", "$PAR": "2 ", "$P1B": " 32", "$P1R": "262144.0", "$DATATYPE": "f"}
    content = data_set(ROWS, keywords=padded)
    content = content[:58] + content[58:DATA_AT].lower() + content[DATA_AT:]
    assert_array_equal(events(open_fcs(save(tmp_path, content))[0]), ROWS)


def test_supplemental_text(tmp_path):
    extra = b"/$P2S/CD3/$TOT/99/"
    content = data_set(ROWS, keywords={"$BEGINSTEXT": END + 1, "$ENDSTEXT": END + len(extra)})
    (data,) = open_fcs(save(tmp_path, content + extra))
    assert (data.channels[1].label, data.n_events) == ("CD3", 3)
    assert "supplemental" in open_fcs(save(tmp_path, content))[0].notes[0]


def test_each_data_set_is_a_sample(tmp_path):
    content = chain({"rows": ROWS}, {"rows": ROWS[::-1]}, {"rows": ROWS[:1]})
    sets = open_fcs(save(tmp_path, content))
    assert [events(data).tolist() for data in sets] == [ROWS, ROWS[::-1], ROWS[:1]]


def test_one_bad_data_set_does_not_cost_the_rest(tmp_path):
    content = chain({"rows": ROWS, "keywords": {"$DATATYPE": "A"}}, {"rows": ROWS}, {"rows": ROWS})
    (data,) = open_fcs(save(tmp_path, content[:-1]))
    assert_array_equal(events(data), ROWS)
    assert ["ASCII" in data.notes[0], "only 2" in data.notes[1]] == [True, True]


@pytest.mark.parametrize("name", ["tube.LMD", "renamed.fcs"])
def test_an_lmd_gives_its_fine_copy_with_the_stains_and_compensation(tmp_path, name):
    (data,) = open_fcs(save(tmp_path, lmd(), name))
    assert_array_equal(events(data), [[10240, 1000, 90001], [20480, 70000, 900001]])
    assert [channel.label for channel in data.channels] == ["", "CD3-FITC", "CD4-PE"]
    assert str(acquired(data)) == "2003-06-24"
    names, matrix = spillover(data)
    assert names == ("FL1", "FL2")
    assert_allclose(matrix, [[1, 0.112], [0.009, 1]])


@pytest.mark.parametrize(
    ("setting", "at_zero"), [("4,1", 1), ("4,0", 1), ("4.0, 0.1", 0.1), ("4,0,0,1", 0.1)]
)
def test_log_amplification(opened, setting, at_zero):
    keywords = {"$P2E": setting, "$P2R": 1024, "$P2G": 5}
    data = opened([[0, 0], [1, 256], [2, 768]], kinds=[16, 16], keywords=keywords)
    assert_allclose(events(data)[:, 1], at_zero * np.array([1, 10, 1000]))
    assert data.channels[1].range == pytest.approx(at_zero * 1e4)


def test_log_amplification_never_applies_to_floats(opened):
    assert_array_equal(events(opened(keywords={"$P2E": "4,1"})), ROWS)


@pytest.mark.parametrize("kind", [16, "F"])
def test_gain_and_time_step(opened, kind):
    keywords = {"$P1G": 4, "$P2G": 0.01, "$TIMESTEP": 0.01}
    data = opened(ROWS, ("FSC", "TIME"), kinds=[kind] * 2, keywords=keywords)
    assert_allclose(events(data), np.array(ROWS) * [0.25, 0.01], rtol=1e-7)


def test_missing_and_duplicate_names(opened):
    keywords = {"$P3N": None, "$P3S": "CD4", "$P4N": None}
    data = opened([[1, 2, 3, 4]], ("FL1", "FL1", "", ""), keywords=keywords)
    assert [channel.name for channel in data.channels] == ["FL1", "FL1 (2)", "CD4", "P4"]
    assert "FL1 (2)" in data.notes[0]


def test_values_that_are_no_numbers_keep_their_rows(opened):
    rows = [[np.nan, 1], [2, np.inf], [3, 4]]
    assert_array_equal(events(opened(rows, keywords={"$P1G": 1})), rows)


@pytest.mark.parametrize("span", [None, (0, 0), (DATA_AT, DATA_AT)])
def test_an_empty_sample_is_reported(opened, span):
    data = opened([], header_span=span)
    assert events(data).shape == (0, 2)
    assert data.notes == ("The sample has no events.",)


@pytest.mark.parametrize("kinds", [["F", "F"], [24, 32]])
def test_any_slice_of_a_long_file(opened, kinds):
    rows = np.arange(60_000).reshape(-1, 2)
    data = pickle.loads(pickle.dumps(opened(rows.tolist(), kinds=kinds, order=">")))
    for start, stop in [(0, 30_000), (7, 8), (29_990, 10**9), (5, 5), (40_000, 50_000)]:
        assert_array_equal(data.read(start, stop), rows[start:stop])


def test_a_file_that_changes_after_opening(opened):
    data = opened()
    data.read(0, 3)[:] = 0
    assert_array_equal(events(data), ROWS)
    data.path.write_bytes(pack(ROWS, "FF"))
    with pytest.raises(InputError, match="changed"):
        events(data)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (data_set(ROWS, keywords={"$TOT": 10**15}), "only 3 are there"),
        (data_set(ROWS, keywords={"$PAR": 10**9}), "limit is 10,000"),
        (data_set(ROWS)[:18] + b"99999999" + data_set(ROWS)[26:], "limit is 33,554,432"),
        (data_set(ROWS)[:18] + b"30000000" + data_set(ROWS)[26:], "ends at byte"),
    ],
    ids=["events", "channels", "text", "text beyond the file"],
)
def test_claims_are_refused_before_anything_is_allocated(tmp_path, content, cause):
    path = save(tmp_path, content)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=cause):
            open_fcs(path)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


def test_limits_on_keywords_and_data_sets(tmp_path, monkeypatch):
    monkeypatch.setattr("gatescope.core.formats.fcs.reader.MAX_DATA_SETS", 2)
    with pytest.raises(InputError, match="more data sets"):
        open_fcs(save(tmp_path, chain(*[{"rows": ROWS}] * 3)))
    with pytest.raises(InputError, match="more keywords"):
        open_fcs(save(tmp_path, b"FCS3.1          58  500057".ljust(58) + b"/" * 500_000))
