"""Damaged tables give a result or a refusal. GATESCOPE_FUZZ sets the number of files."""

import os
import random

import pytest

from gatescope.core.errors import InputError
from gatescope.core.formats.event_table import open_event_table
from gatescope.core.formats.labels import read_labels
from gatescope.core.formats.sheet import read_sheet
from support.fcs_files import save

PIECES = (
    *(b"", b",", b";", b"\t", b"\n", b"\r", b'"', b" ", b".", b"-", b"\0", b"\x1a", b"\x1f"),
    *(b"\xe9", b"\x81", b"\xff\xfe", b"NA", b"1e999", b"9" * 30, b"label", b"sample", b"::"),
    *("²".encode(), "٣".encode(), "\u2028".encode()),
)


def events(path):
    table = open_event_table(path)
    assert len(table.read(0, 100)) == table.n_events
    assert table.labels is None or len(table.labels.codes) == table.n_events


def labels(path):
    assert len(read_labels(path, 3).codes) == 3


def sheet(path):
    assert read_sheet(path, samples=["a", "b"]).table["sample"].is_unique


@pytest.mark.parametrize(
    ("read", "texts"),
    [
        (events, ["a,b,label\n1.5,2,T\n3,-4e1,B\n", ";a;b\n1;1,5;2\n2;3;4\n"]),
        (labels, ["label\nB\n\nT\n", '"","x"\n"1","B"\n"2","T"\n"3","B"\n']),
        (sheet, ["sample,date,dose\na,2024-01-25,1.5\nb,3/2/24,2\n", "Title\nFile;n\na.fcs;1,5\n"]),
    ],
    ids=["events", "labels", "sheet"],
)
def test_damaged_tables_give_a_result_or_a_refusal(tmp_path, read, texts):
    rounds, refused = int(os.environ.get("GATESCOPE_FUZZ", "120")), 0
    for seed in range(rounds):
        rng = random.Random(seed)
        content = rng.choice(texts).encode(rng.choice(["utf-8"] * 5 + ["utf-16"]))
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(content) + 1)
            content = content[:at] + rng.choice(PIECES) + content[at + rng.choice([0, 1, 2, 9]) :]
        try:
            read(save(tmp_path, content, "table.csv"))
        except InputError:
            refused += 1
    assert 0.1 * rounds < refused < 0.9 * rounds
