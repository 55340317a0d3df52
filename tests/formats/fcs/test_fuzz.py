"""Damaged files give events or a refusal. GATESCOPE_FUZZ sets the number of files."""

import os
import random
import re

from gatescope.core.cytometry.panel import match_panels
from gatescope.core.errors import InputError
from gatescope.core.formats.fcs import acquired, open_fcs, spillover
from support.fcs_files import chain, data_set, lmd, save

ROWS = [[1, 200, 3], [30, 4, 5], [255, 0, 9], [7, 7, 7]]
NAMES = ("FSC-A", "FL1-A", "Time")
KEYWORDS = {
    "$SPILLOVER": "2,FSC-A,FL1-A,1,0.1,0.2,1",
    "$DATE": "19-JUL-2013",
    "$TIMESTEP": 0.01,
    "$P1G": 2,
    "$P2S": "CD3/CD19",
    "$BEGINSTEXT": 0,
    "$ENDSTEXT": 0,
}
PACKED = {"CREATOR": "FlowJo", "$P1B": 9, "$P2B": 9, "$P3B": 9}
SEEDS = (
    data_set(ROWS, NAMES, keywords=KEYWORDS),
    data_set(ROWS, NAMES, kinds=[8, 24, 16], order=">", keywords=KEYWORDS | {"$P2E": "4,1"}),
    data_set(ROWS, NAMES, kinds=["D", 32, "D"], version="3.2", keywords={"$P2DATATYPE": "I"}),
    data_set(ROWS, NAMES, kinds=[16] * 3, data=bytes(range(14)), keywords=PACKED),
    chain(*[{"rows": ROWS, "names": NAMES, "keywords": KEYWORDS}] * 3),
    lmd(),
)
WORDS = (
    *(b"", b"0", b"-1", b"1", b"2", b"7", b"64", b"58", b"2047", b"2049", b"0.5", b"99999999"),
    *(b"1e308", b"-1e308", b"1e-320", b"nan", b"inf", b"9" * 30, b"\xff\xfe", b"\0", b"/", b","),
    *(b"A", b"I", b"D", b"F", b"$PAR", b"$TOT", b"$P1B", b"4,3,2,1", b"30,1e30", "²".encode()),
)


def damage(content, rng):
    at = rng.randrange(len(content) + 1)
    match rng.randrange(8):
        case 0:
            return content[:at]
        case 1:
            return content[:at] + rng.randbytes(rng.randint(1, 4)) + content[at + 1 :]
        case 2:
            at = rng.choice([10, 18, 26, 34])
            return content[:at] + rng.choice(WORDS)[:8].rjust(8) + content[at + 8 :]
    # Exchange one word of TEXT, and let the padding after it keep the events in their place.
    words = list(re.finditer(rb"(?<=[/,])[^/, ]+(?=[/,])", content))
    if not words:
        return content
    word, new = rng.choice(words), rng.choice(WORDS)
    growth = len(new) - len(word[0])
    rest = content[word.end() :].replace(b" " * 50, b" " * (50 - growth), 1)
    changed = content[: word.start()] + new + rest
    if word.start() < 2048 and changed[18:26].strip().isdigit():
        changed = changed[:18] + b"%8d" % (int(changed[18:26]) + growth) + changed[26:]
    return changed


def test_damaged_files_give_events_or_a_refusal(tmp_path):
    rounds, read = int(os.environ.get("GATESCOPE_FUZZ", "800")), 0
    for seed in range(rounds):
        rng = random.Random(seed)
        content = rng.choice(SEEDS)
        for _ in range(rng.randint(1, 4)):
            content = damage(content, rng)
        try:
            for data in open_fcs(save(tmp_path, content)):
                events = data.read(0, data.n_events)
                assert events.shape == (data.n_events, len(data.channels)), seed
                assert events.size <= 8 * len(content), seed
                match_panels({"tube": data.channels}, {})
                acquired(data)
                spillover(data)
            read += 1
        except InputError as refusal:
            assert refusal.source.endswith("tube.fcs"), seed
    assert 0.1 * rounds < read < 0.9 * rounds
