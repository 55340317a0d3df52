import pytest

from gatescope.core import InputError, Study
from gatescope.core.store.history import save_settings
from gatescope.core.store.location import open_store
from gatescope.core.store.settings import load_settings
from gatescope.core.store.settings_repair import repair_settings
from support.studies import write_study

TEXT = '# Réglages\nsigma\xa0= 0.3\nmarkers = ["CD3"]\n\n[aliases]\n"CD3é" = "CD3"\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_settings_as_editors_save_them(tmp_path, encoding):
    (tmp_path / "gatescope.toml").write_text(TEXT, encoding=encoding, newline="\r\n")
    settings = load_settings(open_store(tmp_path), {})
    assert (settings.sigma, settings.markers, settings.aliases) == (0.3, ("CD3",), {"CD3é": "CD3"})


@pytest.mark.parametrize(
    ("encoding", "name"), [("cp1250", "Dvořák"), ("utf-16", "Dvořák"), ("utf-16-le", "Smith")]
)
def test_another_encoding_is_refused_and_left_as_it_is(tmp_path, encoding, name):
    write_study(tmp_path)
    path, content = tmp_path / "gatescope.toml", f'exclude_samples = ["{name}"]\n'.encode(encoding)
    path.write_bytes(content)
    store = open_store(tmp_path)
    for attempt in (
        lambda: Study.open(tmp_path).distances(),
        lambda: save_settings(store, {"seed": 1}),
        lambda: repair_settings(store),
    ):
        with pytest.raises(InputError, match=r"gatescope\.toml: is not UTF-8"):
            attempt()
    assert [file.read_bytes() for file in tmp_path.glob("gatescope.toml*")] == [content]


def test_the_repair_keeps_every_line_that_the_reader_takes(tmp_path):
    (tmp_path / "gatescope.toml").write_text("seed = 0,5\n" + TEXT, encoding="utf-8")
    store = open_store(tmp_path)
    assert repair_settings(store)[1] == ["line 1"]
    assert load_settings(store, {}).sigma == 0.3


@pytest.mark.parametrize(
    ("name", "inside", "outside", "stated"),
    [
        ("sigma", [0.001, 1e6], [0.0009, 1.1e6, float("nan")], "0.001 to 1000000"),
        ("features", [2, 100_000], [0, 3, 100_002], "2 to 100000"),
    ],
)
def test_the_stated_ranges_hold(tmp_path, name, inside, outside, stated):
    store = open_store(tmp_path)
    assert [getattr(load_settings(store, {name: value}), name) for value in inside] == inside
    for value in outside:
        with pytest.raises(InputError, match=f"`{name}`.*{stated}"):
            load_settings(store, {name: value})


def test_saving_keeps_comments_and_other_settings(tmp_path):
    (tmp_path / "gatescope.toml").write_text(TEXT, encoding="utf-8")
    store = open_store(tmp_path)
    save_settings(store, {"seed": 4, "sigma": None, "transforms": {"CD3": "none"}})
    save_settings(store, {"parent": "Live"})
    settings = load_settings(store, {})
    assert (settings.seed, settings.sigma, settings.parent) == (4, None, "Live")
    assert (settings.aliases, settings.transforms) == ({"CD3é": "CD3"}, {"CD3": "none"})
    assert "# Réglages" in (tmp_path / "gatescope.toml").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sigma = 0,3", "line 1"),
        ("sigam = 0.3", "Did you mean sigma"),
        ("sigma = true", "not valid"),
        ("markers = [1]", "list of names"),
        ('[aliases]\nparent = "Live"', "above the table"),
        ("format = 2", "Upgrade"),
        ('scaling = [{marker = "CD3"}]', "fit them again"),
    ],
)
def test_bad_settings_are_refused_and_left_as_they_are(tmp_path, text, cause):
    (tmp_path / "gatescope.toml").write_text(text)
    store = open_store(tmp_path)
    with pytest.raises(InputError, match=f"gatescope.toml.*{cause}"):
        save_settings(store, {"seed": 1})
    assert (tmp_path / "gatescope.toml").read_text() == text


def test_an_option_holds_for_one_run(tmp_path):
    write_study(tmp_path)
    before = Study.open(tmp_path).distances()
    other = Study.open(tmp_path, transform="asinh:0.5", exclude_markers="cd56", sigma=0.5)
    assert other.markers == ["CD3", "CD19"] and not other.distances().equals(before)
    assert Study.open(tmp_path).distances().equals(before)
