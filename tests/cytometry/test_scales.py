import numpy as np
import pytest

from gatescope.core.cytometry.channels import Channel
from gatescope.core.cytometry.scales import axis_ticks, default_transform, parse_transform
from gatescope.core.cytometry.transforms import Arcsinh, Identity, Linear, Log, Logicle
from gatescope.core.errors import InputError
from gatescope.core.formats.fcs import open_fcs

RNG = np.random.default_rng(0)
DIVA = {"$CYT": "LSRFortessa", "$DATATYPE": "F"}


def stained(spread, bright):
    return np.concatenate([RNG.normal(0, spread, 4000), bright * RNG.lognormal(0, 0.4, 1000)])


def default(values, keywords, *, name="FL1-A", top=262144, scatter=False):
    return default_transform(
        values, channel=Channel(name, "", top), keywords=keywords, scatter=scatter
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("none", Identity()),
        (" Logicle ", Logicle(1024, 0.5, 4.5)),
        ("logicle:1e4, 1, 4, 0.5", Logicle(1e4, 1, 4, 0.5)),
        ("asinh:150", Arcsinh(150)),
    ],
)
def test_parsing(text, expected):
    assert parse_transform(text, top=1024) == expected


@pytest.mark.parametrize(
    "text", ["", "log", "asinh", "asinh:0", "asinh:five", "asinh:nan", "logicle:1,2", "none:1"]
)
def test_a_bad_transform_is_refused_with_the_choices(text):
    with pytest.raises(InputError, match="asinh:COFACTOR"):
        parse_transform(text, top=1024)


@pytest.mark.parametrize(("spread", "top"), [(60, 262144), (500, 262144), (2500, 4194304)])
def test_fluorescence_gets_a_logicle_that_keeps_its_negatives_on_scale(spread, top):
    values = stained(spread, top / 10)
    scale = parse_transform(default(values, DIVA, top=top), top=0)
    assert scale.top == top
    negatives = scale.apply(values[:4000])
    assert np.mean(negatives < 0) < 0.01
    # Too narrow a linear part would split them into two peaks, one on each side of zero.
    assert np.argmax(np.histogram(negatives, 5, np.percentile(negatives, [1, 99]))[0]) == 2


def test_a_dim_raw_channel_is_not_taken_for_a_transformed_one():
    assert default(RNG.normal(300, 60, 5000), DIVA).startswith("logicle")
    assert default(stained(40, 900), {}).startswith("logicle")


def test_ion_counts_get_arcsinh():
    counts = RNG.poisson(np.repeat([0.5, 300], 2500)) - RNG.uniform(size=5000)
    assert default(counts, {}) == "asinh:5"
    assert default(counts + 50, {"$CYT": "DVSSCIENCES-CYTOF-6.7"}) == "asinh:5"
    assert default(counts + 50, {}, name="Nd143Di") == "asinh:5"


def test_scatter_and_transformed_values_stay_as_they_are():
    assert default(RNG.uniform(0, 2e5, 5000), DIVA, scatter=True) == "none"
    assert default(np.arcsinh(stained(100, 2e4) / 150), DIVA) == "none"
    assert (
        default(np.arcsinh(RNG.poisson(np.repeat([0.5, 300], 2500)) / 5), {"$CYT": "Helios"})
        == "none"
    )
    assert default(Logicle(262144, 1, 4.5).apply(stained(100, 2e4)) * 4096, {}) == "none"


def test_log_amplified_integers_get_a_nearly_logarithmic_scale():
    keywords = {"$DATATYPE": "I", "$P2N": "FL1-A", "$P2E": "4,1"}
    scale = parse_transform(default(10 ** RNG.uniform(0, 1, 500), keywords, top=1e4), top=0)
    steps = np.diff(scale.apply(np.array([1.0, 10, 100, 1000, 10000])))
    assert steps.min() > 0.9 * steps.max()


@pytest.mark.parametrize("values", [[], [np.nan], [0.0] * 9, [-1e30, 1e30] * 9, [-5.0] * 20])
def test_any_values_give_a_transform_that_parses(values):
    for keywords in ({}, DIVA):
        scale = parse_transform(default(np.array(values), keywords), top=1)
        assert np.isfinite(scale.apply(np.array([0.0, 1.0]))).all()


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("cohorts/hipc", "none"),
        ("cohorts/cytof", "asinh"),
        ("workspaces/flowsom", "logicle"),
        ("workspaces/infants", "logicle"),
    ],
)
def test_defaults_on_public_data(public_data, folder, expected):
    for path in sorted((public_data / folder).glob("*.fcs"))[::5]:
        source = open_fcs(path)[0]
        columns = zip(source.channels, source.read(0, 3000).T, strict=True)
        stains = {
            c: values for c, values in columns if not c.name.startswith(("FSC", "SSC", "Time"))
        }
        for channel, values in stains.items():
            given = {
                "channel": channel,
                "keywords": source.keywords,
                "panel": list(stains.values()),
            }
            assert default_transform(values, scatter=False, **given).startswith(expected), channel


def test_the_panel_settles_a_marker_that_every_cell_has():
    everywhere, panel = RNG.normal(900, 200, 999), list(RNG.poisson([[0.5], [2]], (2, 999)) ** 3.0)
    given = {"channel": Channel("CD45"), "keywords": {}, "scatter": False}
    assert default_transform(everywhere, **given) == "none"
    assert default_transform(everywhere, **given, panel=[everywhere, *panel]) == "asinh:5"


def test_ticks_are_in_instrument_units():
    assert axis_ticks(Identity(), 0, 262144)[1] == ["0", "50K", "100K", "150K", "200K", "250K"]
    assert axis_ticks(Linear(-1, 1), 0, 1) == (
        [0, 0.25, 0.5, 0.75, 1],
        ["−1", "−0.5", "0", "0.5", "1"],
    )
    assert axis_ticks(Log(1e3, 3), 0, 1)[1] == ["1", "10", "10²", "10³"]
    positions, labels = axis_ticks(scale := Logicle(262144, 1, 4.5), 0, 1)
    assert labels == ["−10³", "0", "10³", "10⁴", "10⁵"]
    np.testing.assert_allclose(
        scale.invert(np.array(positions)), [-1e3, 0, 1e3, 1e4, 1e5], atol=1e-2
    )


def test_a_narrow_or_empty_range_still_has_sound_ticks():
    assert axis_ticks(Log(1e4, 4), 0.55, 0.7)[1] == ["200", "300", "400", "500", "600"]
    assert axis_ticks(Identity(), 3, 3) == ([], [])
