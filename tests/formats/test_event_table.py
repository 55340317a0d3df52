import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from gatescope.core.errors import InputError
from gatescope.core.formats.event_table import open_event_table

CLEAN = "CD3,CD4,label\n1234.5,-0.25,T\n2,3e2,NA\n0.125,,ungated\n"
EVENTS = [[1234.5, -0.25], [2, 300], [0.125, np.nan]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def opened(tmp_path):
    def open_text(text, encoding="utf-8"):
        (tmp_path / "s.csv").write_bytes(text.encode(encoding))
        return open_event_table(tmp_path / "s.csv")

    return open_text


def check(table):
    assert [channel.name for channel in table.channels] == ["CD3", "CD4"]
    assert_array_equal(table.read(0, table.n_events), EVENTS)
    assert table.labels.names == ("NA", "T")
    assert table.labels.codes.tolist() == [1, 0, -1]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        GERMAN,
        GERMAN.replace("1234", "1.234"),
        GERMAN.replace("1234", "1\u202f234").replace("-", "\u2212"),
        GERMAN.replace(";", "\t"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("1234.5", '"1,234.5"'),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace(",,", ",NA,"),
        CLEAN.replace("label", "Label"),
        "Exported events\n\n" + CLEAN,
        '"","CD3","CD4","label"\n"1",1234.5,-0.25,"T"\n"2",2,300,"NA"\n"3",0.125,NA,""\n',
    ],
)
def test_spellings_of_one_table(opened, text):
    check(opened(text))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_encodings(opened, encoding):
    check(opened(CLEAN, encoding))


def test_parquet(tmp_path):
    frame = pd.DataFrame(EVENTS, columns=["CD3", "CD4"], index=[5, 3, 9])
    frame["label"] = pd.Categorical(["T", "NA", None])
    frame.to_parquet(tmp_path / "s.parquet", row_group_size=2)
    check(open_event_table(tmp_path / "s.parquet"))
    (tmp_path / "s.parquet").write_bytes(b"PAR1 and nothing else")
    with pytest.raises(InputError, match="cannot be read"):
        open_event_table(tmp_path / "s.parquet")


def test_a_title_above_a_table_without_labels(opened):
    table = opened("Sample,tube 1\n\nFSC-A,Comp-PE-A :: CD4,donor\n1,2,x\n3,4,x\n")
    assert [(c.name, c.label) for c in table.channels] == [("FSC-A", ""), ("Comp-PE-A", "CD4")]
    assert (table.n_events, table.labels) == (2, None)
    assert "donor" in table.notes[0]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_any_slice_across_blocks(tmp_path, monkeypatch, kind):
    monkeypatch.setattr("gatescope.core.formats.tables._BLOCK_BYTES", 1000)
    monkeypatch.setattr("gatescope.core.formats.event_table._BATCH_ROWS", 32)
    events = np.random.default_rng(0).normal(size=(300, 3))
    getattr(pd.DataFrame(events, columns=list("abc")), f"to_{kind}")(tmp_path / f"s.{kind}")
    table = pickle.loads(pickle.dumps(open_event_table(tmp_path / f"s.{kind}")))
    for start, stop in [(0, 300), (17, 18), (40, 211), (299, 1000), (9, 9)]:
        assert_array_equal(table.read(start, stop), events[start:stop])


def test_no_events(opened):
    table = opened("CD3,CD4\n")
    assert table.read(0, 10).shape == (0, 2)
    assert table.notes == ("The sample has no events.",)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1.5,2\n3,4\n", "no header"),
        ("name,kind\na,b\n", "no column of numbers"),
        ("a,b\n1,2\n3,4\n5,oops\n", "column b holds 'oops'"),
        ("a;b\n1,5;2.5\n3;4\n", "'1,5'"),
        ("a;b\n1.234;2\n", "decimals or thousands"),
        ("a\tb\n1,234\t2\n", "decimals or thousands"),
        ("a,b\n1,2\n3\n5,6\n", "has 1 cells"),
        ("a,b\n1,5,2,5\n3,5,4,5\n", "has 4 cells"),
    ],
)
def test_refusals(opened, text, cause):
    with pytest.raises(InputError, match=cause):
        opened(text)
