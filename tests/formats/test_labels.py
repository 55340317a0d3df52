import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gatescope.core.errors import InputError
from gatescope.core.formats.labels import Labels, read_labels, write_labels

CLEAN = "label\nB cells\nungated\nNA\nγδ T\nB cells\n"
EXPECTED = ["B cells", None, "NA", "γδ T", "B cells"]


@pytest.fixture
def read(tmp_path):
    def read_text(text, n_events=5, encoding="utf-8"):
        (tmp_path / "s.labels.csv").write_bytes(text.encode(encoding))
        return read_labels(tmp_path / "s.labels.csv", n_events)

    return read_text


def spelled(labels):
    return [labels.names[code] if code >= 0 else None for code in labels.codes]


def with_index(header, row):
    return "\n".join(
        [header, *(row.format(*pair) for pair in enumerate(CLEAN.splitlines()[1:], 1))]
    )


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ";\n"),
        CLEAN.replace("\n", " \n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN + "\n\n",
        CLEAN.replace("label", "Population"),
        CLEAN.replace("label", "manual_gating"),
        CLEAN.replace("ungated", "Ungated"),
        CLEAN.replace("ungated", ""),
        CLEAN.replace("ungated", '""'),
        CLEAN.replace("ungated", "") + "\n\n",
        "Gates, as exported\n\n" + CLEAN,
        "sep=;\n" + CLEAN,
        with_index('"","x"', '"{}","{}"'),
        with_index(";Label", "{};{}"),
        with_index(";Label", "{};{}\n").replace("ungated", ""),
        with_index("event\tLABEL", "{}\t{}"),
        with_index('"label"', '"{}"\t"{}"'),
        with_index('"x"', '"{}" "{}"'),
    ],
)
def test_spellings_of_one_file(read, text):
    assert spelled(read(text)) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_unicode_encodings(read, encoding):
    assert spelled(read(CLEAN, encoding=encoding)) == EXPECTED


def test_a_windows_code_page(read):
    labels = read("label\nNaïve – CD4\n", 1, "cp1252")
    assert labels.names == ("Naïve – CD4",)
    assert "not UTF-8" in labels.notes[0]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_an_accent_far_down_the_file(read, monkeypatch, encoding):
    monkeypatch.setattr("gatescope.core.formats.tables._BLOCK_BYTES", 64)
    assert read("label\n" + "B\n" * 100 + "naïve\n", 101, encoding).names == ("B", "naïve")


def test_names_may_hold_delimiters_and_digits(read):
    assert spelled(read("label\nCD4+, naive\nCD8; memory\n007\n", 3)) == [
        "CD4+, naive",
        "CD8; memory",
        "007",
    ]


def test_case_and_spacing_make_one_population(read):
    labels = read("label\nb cells \nB cells\nB Cells\nB cells\nCD4+\nCD4-\n", 6)
    assert spelled(labels) == ["B cells"] * 4 + ["CD4+", "CD4-"]
    assert "one population" in labels.notes[0]


@pytest.mark.parametrize("n_events", [4, 6])
def test_another_length_is_refused_with_both_numbers(read, n_events):
    with pytest.raises(InputError, match=f"5 labels.* {n_events} events"):
        read(CLEAN, n_events)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("B\nT\nB\nT\nB\nT\n", "no header"),
        ("first,second\na,b\n", "called 'label'"),
        (",label\n0,B\n3,B\n1,T\n2,T\n4,T\n", "out of order"),
        ("id,label\n" + "1,B\n" * 20 + "2,T,stray\n", "2,T,stray"),
        ("label\n" + "\n".join(map(str, range(10_001))), "different labels"),
        ("PK\x03\x04", "not a text table"),
    ],
    ids=lambda value: value[:12],
)
def test_refusals(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_blocks_join_up(read, monkeypatch, encoding):
    monkeypatch.setattr("gatescope.core.formats.tables._BLOCK_BYTES", 64)
    words = np.random.default_rng(0).choice(["B", "T cells", "", "Ċ"], 300).tolist()
    text = "".join(f"{word}\r\n" for word in ["label", *words])
    assert spelled(read(text, 300, encoding)) == [word or None for word in words]


def test_written_labels_read_back(tmp_path):
    labels = Labels(('B, "odd"', "NA", "γδ"), np.array([2, -1, 0, 1, -1]))
    write_labels(tmp_path / "out.csv", labels)
    by_pandas = pd.read_csv(tmp_path / "out.csv", keep_default_na=False)["label"].tolist()
    assert by_pandas == ["γδ", "ungated", 'B, "odd"', "NA", "ungated"]
    again = read_labels(tmp_path / "out.csv", 5)
    assert again.names == labels.names
    assert_array_equal(again.codes, labels.codes)


def test_numbered_populations_come_in_the_order_of_their_numbers(read):
    labels = read("label\nC10\nC2\nC1\nC20\nC2\n")
    assert list(labels.names) == ["C1", "C2", "C10", "C20"]
    assert spelled(labels) == ["C10", "C2", "C1", "C20", "C2"]
