"""Notes by kind and by their effect, on a page and on the command line."""

from click.testing import CliRunner

from gatescope.cli import gatescope
from gatescope.components.widgets import note_list
from gatescope.core.notes import Note, by_kind
from support.studies import draw, range_gates, write_sample


def test_the_note_of_most_effect_leads_its_kind_and_nothing_skipped_is_folded():
    notes = [
        Note("warning", f"Off by {n}%. Mend it.", ("S1",), f"gate {n}", effect=n / 100)
        for n in (1, 98, 7)
    ]
    notes += [Note("warning", "Another."), *(Note("skipped", f"Line {n}.") for n in (1, 2))]
    assert list(map(str, by_kind(notes))) == [
        "Line 1.",
        "Line 2.",
        "gate 98: Off by 98%. Mend it. (2 more of this kind: gate 7; gate 1)",
        "Another.",
    ]
    shown = note_list(notes)
    assert len(shown.children) == 4 and "Off by 1%" in str(shown)


def test_a_command_prints_the_worst_overlap_and_notes_prints_them_all(tmp_path):
    write_sample(tmp_path / "S1.fcs", draw(0)[0])
    ends = {"A": (-9, 0), "B": (-0.1, 3), "C": (2.4, 9)}
    range_gates(tmp_path / "gates.xml", [(name, None, "FL1-A", *own) for name, own in ends.items()])
    asked = [str(tmp_path), "--populations", "A,B,C"]
    brief = CliRunner().invoke(gatescope, ["gates", *asked]).stderr
    whole = CliRunner().invoke(gatescope, ["notes", *asked, "--format", "csv"]).stdout
    assert brief.count("populations overlap") == 1 and whole.count("populations overlap") == 2
    assert "Warning: B and C: These populations overlap" in brief and "In S1." in whole
