"""The Set-up page's forms, filled in and sent as a browser would, on real folders."""

import csv
import io
import json
import tomllib

import pytest
from plotly.io.json import to_json_plotly

from gatescope.components.form import field_name
from gatescope.components.page import FolderBlock, Press, View
from gatescope.components.setup.page import PAGE
from gatescope.components.shell.actions import perform
from gatescope.components.workbench import OpenStudy
from gatescope.core.cohort.loading.folder import Request
from gatescope.core.errors import CannotAnswer, InputError
from support.studies import draw, range_gates, write_sample, write_study

GATES = [
    ("Cells", None, "FL1-A", -9, 9),
    ("T", "Cells", "FL1-A", 1.5, 9),
    ("Rest", "Cells", "FL1-A", -9, 1.5),
    ("B", "Rest", "FL2-A", 1.5, 9),
    ("NK", "Rest", "FL3-A", 1.5, 9),
]


@pytest.fixture
def folder(tmp_path):
    write_study(tmp_path / "study", samples=0, ungated=3, events=300)
    range_gates(tmp_path / "study" / "first.xml", GATES)
    return tmp_path / "study"


def opened(folder, **options):
    return OpenStudy(Request(folder, options=options), folder.parent, lambda progress: None)


def drawn(study, name, **view):
    tile = PAGE.tile(name)
    view = View(view, step=name.partition("-")[0])
    return tile.render(study if isinstance(tile, FolderBlock) else study.cohort(view), view)


def shown(study, name, **view):
    return json.dumps(json.loads(to_json_plotly(drawn(study, name, **view))), ensure_ascii=False)


def buttons(content):
    """Each button's action and argument."""
    found = []

    def note(props):
        if "data-action" in props:
            found.append((props["data-action"], json.loads(props["data-argument"])))
        return props

    json.loads(to_json_plotly(content), object_hook=note)
    return found


def press(study, action, argument=None, fields=None):
    return perform(PAGE.actions[action], study, Press(View(), argument, fields or {}))


def send(study, form, edits):
    action, values = buttons(form)[0]
    assert set(edits) <= set(values), "the form has no such input"
    fields = {field_name(name): value for name, value in (values | edits).items()}
    return press(study, action, values, fields)["message"]


def submit(study, name, edits):
    return send(study, drawn(study, name), edits)


def saved(folder):
    values = tomllib.loads((folder / "gatescope.toml").read_text(encoding="utf-8"))
    return {key: value for key, value in values.items() if key not in ("format", "scaling")}


def kept_space(study):
    """The scaling, saved as the job saves it."""
    now(study).pipeline.keep_scaling()
    return now(study).pipeline.space


def now(study):
    return study.cohort(View())


FORMS = [tile.name for tile in PAGE.tiles if tile.name.endswith("-form")]


@pytest.mark.parametrize("name", FORMS)
def test_an_untouched_form_saves_nothing_not_even_the_options(folder, name):
    study = opened(folder, seed=3, markers=["cd3,cd19"], transform="asinh:2", parent="cells")
    assert submit(study, name, {}) == "Nothing was changed."
    assert saved(folder) == {"transform": "none"}


def test_rival_workspaces_are_offered_and_only_one_can_be_chosen(folder):
    range_gates(folder / "second.xml", GATES[:2])
    study = opened(folder)
    assert buttons(drawn(study, "steps")) == [
        ("choose-workspace", "first.xml"),
        ("choose-workspace", "second.xml"),
    ]
    with pytest.raises(InputError, match="Tick only one"):
        submit(study, "gates-form", {"workspace": ["first.xml", "second.xml"]})
    submit(study, "gates-form", {"workspace": ["second.xml"]})
    assert now(study).gates == ("Cells", "Cells/T")
    submit(study, "gates-form", {"workspace": []})
    assert now(study).gates == ()


def test_a_workspace_outside_the_root_cannot_be_chosen(folder, tmp_path_factory):
    outside = tmp_path_factory.mktemp("elsewhere") / "other.xml"
    range_gates(outside, GATES)
    (folder / "link.xml").symlink_to(outside)
    for name in (str(outside), "link.xml"):
        with pytest.raises(InputError, match="not a workspace of this study"):
            submit(opened(folder), "gates-form", {"workspace": [name]})
    assert "workspace" not in saved(folder)


def test_populations_that_the_new_workspace_lacks_are_reset_before_an_event_is_read(folder):
    range_gates(folder / "second.xml", GATES[:2])
    study = OpenStudy(Request(folder), folder.parent)
    study.save({"workspace": ["first.xml"], "populations": ["B", "NK"], "parent": "Cells"})
    assert "populations no longer fits" in submit(
        study, "gates-form", {"workspace": ["second.xml"]}
    )
    assert (saved(folder)["populations"], saved(folder)["parent"]) == ([], "Cells")


def test_event_tables_become_samples_when_asked(folder):
    rows = "".join(f"{a},{b},{c}\n" for a, b, c in draw(9, 50)[0])
    (folder / "T1.csv").write_text("CD3,CD19,CD56\n" + rows, encoding="utf-8")
    study = opened(folder)
    submit(study, "gates-form", {"forms": ["event_tables"]})
    assert now(study).samples == ("S1", "S2", "S3", "T1")


def test_samples_are_left_out_and_controls_taken_in_and_both_undone(folder):
    write_sample(folder / "Unstained.fcs", draw(7)[0])
    study = opened(folder)
    submit(study, "samples-form", {"samples:0": ["S1", "S3"], "samples:1": ["Unstained"]})
    assert now(study).samples == ("S1", "S3", "Unstained")
    submit(study, "samples-form", {"samples:0": ["S1", "S3"], "samples:1": ["S2"]})
    assert now(study).samples == ("S1", "S2", "S3")
    assert saved(folder)["exclude_samples"] == saved(folder)["include_samples"] == []
    with pytest.raises(InputError, match="every sample is set aside"):
        submit(study, "samples-form", {"samples:0": []})


def test_a_long_list_of_samples_acts_as_one(folder):
    for number in range(4, 53):
        write_sample(folder / f"S{number}.fcs", [[0, 0, 0]])
    submit(opened(folder), "samples-form", {"samples:0:from 50": ["S51"]})
    assert saved(folder)["exclude_samples"] == ["S52"]


def test_two_tabs_do_not_undo_each_other(folder):
    study = opened(folder)
    old_samples, old_seed = drawn(study, "samples-form"), drawn(study, "settings-form")
    submit(study, "samples-form", {"samples:0": ["S2", "S3"]})
    submit(study, "settings-form", {"seed": "5"})
    send(study, old_samples, {"samples:0": ["S1", "S2"]})
    send(study, old_seed, {"features": "200"})
    assert now(study).samples == ("S2",)
    assert (now(study).settings.seed, now(study).settings.features) == (5, 200)


def test_a_group_and_a_panel_are_chosen_and_the_panel_survives_a_new_name(folder):
    for name in ("M1", "M2"):
        write_sample(folder / f"{name}.fcs", draw(1)[0], ["CD14", "CD16", "CD11c"])
    rows = "sample,site\nS1,A\nS2,A\nS3,B\nM1,B\nM2,B\n"
    (folder / "samples.csv").write_text(rows, encoding="utf-8")
    study = opened(folder)
    submit(study, "samples-form", {"panel": "CD14 CD16 CD11c"})
    submit(study, "markers-form", {"rename:CD14": "Monocyte"})
    assert (now(study).samples, now(study).markers[0]) == (("M1", "M2"), "Monocyte")
    assert "panel no longer fits" in submit(study, "samples-form", {"group": "site=A"})
    assert now(study).samples == ("S1", "S2")


def test_the_table_folds_like_samples_and_an_alias_joins_two_rows(folder):
    write_sample(folder / "S4.fcs", draw(4)[0], ["cd3 FITC", "CD19", "NCAM"])
    study = opened(folder)
    table = shown(study, "markers-form")
    assert "3 samples" in table and "cd3 FITC · FL1-A (assumed)" in table
    file = study.downloads / press(study, "matches")["download"]
    rows = csv.DictReader(io.StringIO(file.read_text(encoding="utf-8-sig")))
    own = {row["marker"]: row["match"] for row in rows if row["sample"] == "S4"}
    assert own == {"CD3": "assumed", "CD19": "matched", "CD56": "missing", "NCAM": "matched"}
    assert now(study).markers == ("CD3", "CD19")

    submit(study, "markers-form", {"rename:NCAM": "CD56"})
    assert now(study).markers == ("CD3", "CD19", "CD56")
    submit(study, "markers-form", {"aliases": []})
    assert now(study).markers == ("CD3", "CD19")
    with pytest.raises(InputError, match="has both CD3 and CD19"):
        submit(study, "markers-form", {"rename:CD3": "CD19"})


def test_a_renamed_marker_keeps_its_transform_and_stays_left_out(folder):
    study = opened(folder)
    submit(study, "transforms-form", {"kind:CD3": "asinh", "numbers:CD3": "2"})
    submit(study, "markers-form", {"markers": ["CD3", "CD19"]})
    submit(study, "markers-form", {"rename:CD3": "TCR", "rename:CD56": "NCAM"})
    submit(study, "markers-form", {"rename:TCR": "T marker"})
    scalings = {one.marker: one.transform for one in kept_space(study).scalings}
    assert scalings == {"T marker": "asinh:2", "CD19": "none"}


def test_a_new_name_changes_no_number_and_catches_no_other_marker(folder):
    study = opened(folder)
    high = kept_space(study).scalings[0].high
    write_sample(folder / "S4.fcs", 2 * draw(4)[0], ["CD3", "CD19", ""])
    submit(study, "markers-form", {"rename:CD3": "TCR"})
    assert kept_space(study).scalings[0].high == high
    with pytest.raises(InputError, match="other channels too"):
        submit(study, "markers-form", {"rename:FL3-A": "CD16"})
    submit(study, "markers-form", {"rename:FL3-A": "CD56"})
    assert now(study).markers == ("TCR", "CD19", "CD56")


def test_a_marker_beyond_the_default_can_be_ticked(folder):
    for number in (1, 2, 3):
        write_sample(folder / f"S{number}.fcs", draw(number)[0], ["CD3", "CD19", "DNA1"])
    study = opened(folder)
    assert now(study).markers == ("CD3", "CD19")
    submit(study, "markers-form", {"markers": ["CD19", "DNA1"]})
    assert now(study).markers == ("CD19", "DNA1")


@pytest.mark.parametrize(
    ("name", "edits", "cause"),
    [
        ("markers-form", {"markers": []}, "no marker is left"),
        ("transforms-form", {"kind:": "asinh"}, "needs a cofactor"),
        ("transforms-form", {"kind:CD3": "asinh", "numbers:CD3": "-1"}, "makes no scale"),
        ("transforms-form", {"kind:CD3": "logicle", "numbers:CD3": "5"}, "makes no scale"),
        ("transforms-form", {"numbers:CD3": "5"}, "only Arcsinh and Logicle"),
        ("settings-form", {"features": "7"}, "even number"),
        ("settings-form", {"seed": ""}, "whole number"),
        ("settings-form", {"seed": "-1"}, "whole number"),
        ("samples-form", {"group": "gone"}, "does not name one group"),
        ("populations-form", {"populations": []}, "none is ticked"),
        ("populations-form", {"populations": ["Cells", "Cells/T"]}, "Cells holds T"),
        ("populations-form", {"parent": "Cells/T"}, "no gate below"),
        ("populations-form", {"parent": "Cells/Rest", "populations": ["Cells/T"]}, "not within"),
    ],
)
def test_what_would_break_the_study_is_not_saved(folder, name, edits, cause):
    with pytest.raises(InputError, match=cause):
        submit(opened(folder), name, edits)
    assert saved(folder) == {"transform": "none"}


def test_a_parent_alone_leaves_the_populations_automatic(folder):
    study = opened(folder)
    submit(study, "populations-form", {"parent": "Cells/Rest"})
    assert now(study).populations == ("Cells/Rest/B", "Cells/Rest/NK")
    assert "populations" not in saved(folder)
    submit(study, "populations-form", {"parent": "", "populations": ["Cells/T", "Cells/Rest"]})
    assert now(study).populations == ("Cells/T", "Cells/Rest")


def test_a_saved_change_ends_an_option_and_wakes_nothing_that_it_hid(folder):
    opened(folder).save({"transforms": {"CD3": "asinh:9"}})
    study = opened(folder, transform="asinh:2", seed=4)
    assert "--transform asinh:2" in shown(study, "steps")
    submit(study, "transforms-form", {"numbers:": "3"})
    assert {one.transform for one in kept_space(study).scalings} == {"asinh:3"}
    assert "--transform" not in shown(study, "steps") and "--seed 4" in shown(study, "steps")


def test_the_scaling_changes_only_when_it_is_fitted_again(folder):
    study = opened(folder)
    high = kept_space(study).scalings[0].high
    for number in (1, 2, 3):
        write_sample(folder / f"S{number}.fcs", 10 * draw(number, 300)[0])
    assert kept_space(study).scalings[0].high == high
    assert "far outside" in shown(study, "transforms-scaling")
    press(study, "refit")
    assert kept_space(study).scalings[0].high == pytest.approx(10 * high, rel=1e-4)


@pytest.mark.parametrize(
    "line",
    [
        'workspace = "gone.wsp"',
        'group = "gone"',
        'panel = "gone"',
        'markers = ["gone"]',
        'exclude_markers = ["CD3", "CD19", "CD56"]',
        'transform = "cube"',
        'transforms = {CD3 = "cube"}',
        'populations = ["gone"]',
        'parent = "gone"',
        "features = 7",
        "feetures = 8",
        "transform = “none”",
        'markers = ["CD3",',
        'format = "one"',
    ],
)
def test_one_button_undoes_a_bad_saved_setting_and_keeps_the_rest(folder, line):
    text = f'# mine\n{line}\nexclude_samples = [\n  "S3",\n]\nseed = 5\n'
    (folder / "gatescope.toml").write_text(text, encoding="utf-8")
    study = opened(folder)
    for tile in PAGE.tiles:
        if isinstance(tile, FolderBlock):
            try:
                shown(study, tile.name)
            except CannotAnswer as reason:
                assert "problem above" in str(reason)
    ((action, argument),) = buttons(drawn(study, "steps"))
    press(study, action, argument)
    assert buttons(drawn(study, "steps")) == []
    assert (now(study).samples, now(study).settings.seed) == (("S1", "S2"), 5)
    assert "# mine" in (folder / "gatescope.toml").read_text(encoding="utf-8")
    copies = [path.read_text(encoding="utf-8") for path in folder.glob("*.before-repair-*")]
    assert copies == ([text] if action == "repair" else [])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_repair_keeps_the_accents_of_a_windows_file(folder, encoding):
    text = 'exclude_samples = ["Zoë"]\r\nsigma = 0,25\r\n'
    (folder / "gatescope.toml").write_bytes(text.encode(encoding))
    assert "line 2" in press(opened(folder), "repair")["message"]
    assert saved(folder) == {"exclude_samples": ["Zoë"]}


def test_newer_settings_are_not_repaired(folder):
    (folder / "gatescope.toml").write_text("format = 99\nnovelty = 1\n", encoding="utf-8")
    with pytest.raises(InputError, match="newer"):
        press(opened(folder), "repair")
    assert saved(folder) == {"novelty": 1}


def test_samples_can_be_ticked_when_all_are_set_aside(folder):
    study = opened(folder)
    study.save({"exclude_samples": ["s1.fcs", "S2", "S3"]})
    submit(study, "samples-form", {"samples:1": ["S1"]})
    assert now(study).samples == ("S1",)


def test_browsing_stays_below_the_root_and_writes_nothing(folder, tmp_path_factory):
    root, outside = folder.parent, tmp_path_factory.mktemp("outside")
    (outside / "secret").mkdir()
    (root / "way out").symlink_to(outside)
    (root / "empty").mkdir()
    study = opened(root / "empty")
    assert "holds no FCS file" in shown(study, "steps")
    for browse in (".", "..", "way out", str(outside), "gone"):
        listed = shown(study, "folder-open", browse=browse)
        assert "3 FCS files" in listed and "secret" not in listed and "way out" not in listed
    assert "3 FCS files" in shown(study, "folder-open", browse="study")
    assert not (folder / ".gatescope").exists()


def test_a_study_is_frozen_and_then_chosen_as_the_reference(folder, tmp_path):
    study = opened(folder, features=16)
    action, argument = buttons(drawn(study, "reference-freeze"))[0]
    press(study, action, argument)
    (file,) = study.downloads.rglob("*.gsref")
    file.rename(tmp_path / "site.gsref")
    write_sample(tmp_path / "new/S9.fcs", draw(9)[0])
    new = opened(tmp_path / "new")
    with pytest.raises(InputError, match=r"Not saved: .* is this study itself"):
        press(new, "reference", fields={"reference": "new"})
    press(new, "reference", fields={"reference": "site.gsref"})
    assert saved(tmp_path / "new") == {"reference_study": "../site.gsref"}
    assert now(new).borrowed == ("R01", "R02", "R03") and not buttons(drawn(new, "reference-state"))
    press(new, "reference", fields={"reference": "study"})
    assert "it was site.gsref; new S1, S2, S3" in shown(new, "reference-state")
    press(new, *buttons(drawn(new, "reference-state"))[0])
    assert "has changed" not in shown(new, "reference-state")
    (tmp_path / "study").rename(tmp_path / "moved")
    assert buttons(drawn(new, "steps")) == [("reset", "reference_study")]
