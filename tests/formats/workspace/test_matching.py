"""Which file gets which sample's gates."""

from gatescope.core.formats.workspace import match_samples, read_workspace
from support.workspaces import box, fcs, flowjo, population, sample, saved


def entry(tag, name, uri=None, **keywords):
    """A sample whose one gate is called ``tag``."""
    given = {f"${key}": value for key, value in ({"P1N": "X"} | keywords).items()}
    gate = population(tag, box(("X", 0, 1)))
    return sample(gate, name=name, uri=uri, identifier=tag, keywords=given)


def match(folder, entries, files):
    """``files`` maps a relative path to its number of events and its keywords."""
    sources = {
        name: fcs(folder / f"{name}.fcs", {"X": [0] * size}, {f"${k}": v for k, v in more.items()})
        for name, (size, more) in files.items()
    }
    matching = match_samples(read_workspace(saved(folder / "w.wsp", flowjo(*entries))), sources)
    return {name: gates.gates[0].path[0] for name, gates in matching.gates.items()}, matching


def test_paths_from_another_computer(tmp_path):
    entries = [
        entry("1", "x", "file:/C:/Users/Lab/Day%201/Tube%20A.fcs", FIL=""),
        entry("2", "y", "Z:\\study\\TUBE 100%.FCS", FIL=""),
        entry("3", "z", "file:/Users/lab/Se%CC%81rum+1.fcs"),
    ]
    files = dict.fromkeys(["Tube A", "tube 100%", "Sérum+1"], (3, {}))
    found, matching = match(tmp_path, entries, files)
    assert found == {"Tube A": "1", "tube 100%": "2", "Sérum+1": "3"}
    assert matching.notes == matching.skipped == ()


def test_the_shown_name_serves_where_there_is_no_path(tmp_path):
    assert match(tmp_path, [entry("1", "a.fcs", "")], {"a": (3, {})})[0] == {"a": "1"}


def test_one_name_in_two_folders(tmp_path):
    entries = [entry(day, "t.fcs", f"file:/D:/{day}/t.fcs", TOT=3) for day in ("mon", "tue")]
    found, _ = match(tmp_path, entries, {"tue/t": (3, {}), "mon/t": (3, {})})
    assert found == {"mon/t": "mon", "tue/t": "tue"}


def test_one_name_in_renamed_folders_is_settled_by_the_number_of_events(tmp_path):
    entries = [entry(str(size), "t.fcs", f"file:/D:/{size}x/t.fcs", TOT=size) for size in (3, 4)]
    found, _ = match(tmp_path, entries, {"p/t": (4, {}), "q/t": (3, {}), "r/t": (5, {})})
    assert found == {"p/t": "4", "q/t": "3"}


def test_files_that_cannot_be_told_apart_get_no_gates_and_are_named(tmp_path):
    entries = [entry(day, "t.fcs", f"file:/D:/{day}/t.fcs", TOT=3) for day in ("mon", "tue")]
    found, matching = match(tmp_path, entries, {"p/t": (3, {}), "q/t": (3, {})})
    assert found == {} and "p/t, q/t" in matching.skipped[0]


def test_renamed_files_are_found_by_their_keywords_with_a_note(tmp_path):
    entries = [
        entry("1", "old1.fcs", FIL="Tube_001.fcs", TOT=3),
        entry("2", "old2.fcs", FIL="", TOT=100, BTIM="10:15:00"),
        entry("3", "old3.fcs", FIL="", TOT=7),
    ]
    files = {"a": (3, {"FIL": "Tube_001.fcs"}), "b": (100, {"BTIM": "10:15:00"}), "c": (7, {})}
    found, matching = match(tmp_path, entries, files)
    assert found == {"a": "1", "b": "2", "c": "3"}
    assert (
        len(matching.notes) == 3
        and "a is taken to be the workspace's old1.fcs" in matching.notes[0]
    )


def test_a_round_number_of_events_alone_proves_nothing(tmp_path):
    found, matching = match(tmp_path, [entry("1", "old.fcs", TOT=100)], {"new": (100, {})})
    assert found == {}
    assert matching.notes == (
        "No file was found for these samples of w.wsp: old.fcs.",
        "w.wsp has no gates for new.",
    )


def test_a_namesake_from_another_acquisition_gets_no_gates(tmp_path):
    entries = [entry("1", "t.fcs", TOT=3, BTIM="09:00:00")]
    assert match(tmp_path, entries, {"t": (4, {"BTIM": "16:30:00"})})[0] == {}


def test_a_subsampled_file_keeps_its_gates_with_a_warning(tmp_path):
    found, matching = match(tmp_path, [entry("1", "t.fcs", TOT=3000)], {"t": (4, {})})
    assert found == {"t": "1"} and "has 4 events, but had 3,000" in matching.notes[0]


def test_keywords_overrule_links_that_flowjo_has_crossed(tmp_path):
    entries = [
        entry(own, f"{own}.fcs", f"file:/{other}.fcs", FIL=own) for own, other in ("ab", "ba")
    ]
    found, matching = match(tmp_path, entries, {name: (3, {"FIL": name}) for name in "ab"})
    assert found == {"a": "a", "b": "b"} and "links a.fcs to the file b.fcs" in matching.notes[0]


def test_a_file_added_twice_takes_the_copy_that_has_gates(tmp_path):
    entries = [sample(name="t.fcs", identifier=9), entry("1", "t.fcs")]
    assert match(tmp_path, entries, {"t": (3, {})})[0] == {"t": "1"}
