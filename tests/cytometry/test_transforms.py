import pickle

import numpy as np
import pytest
from flowutils import transforms as peer
from hypothesis import given
from hypothesis import strategies as st

from gatescope.core.cytometry.transforms import (
    Arcsinh,
    Biex,
    Hyperlog,
    Identity,
    Linear,
    Log,
    Logicle,
    Tabulated,
)

VALUES = np.concatenate([-np.geomspace(1e-3, 1e5, 300)[::-1], [0], np.geomspace(1e-3, 1e8, 500)])
SCALES = [
    Linear(-5, 900),
    Log(1e4, 4),
    Arcsinh(5),
    Arcsinh.from_decades(1e4, 4, 1),
    Logicle(262144, 0.5, 4.5),
    Hyperlog(1e4, 1, 4.5, 0.5),
    Biex(),
    Tabulated((-9, 0, 1, 50, 51, 1e4)),
]


@given(
    top=st.floats(1e3, 1e7),
    width=st.floats(0.1, 1.5),
    decades=st.floats(4, 6),
    negative=st.floats(0, 1),
)
def test_logicle_and_hyperlog_agree_with_flowutils(top, width, decades, negative):
    for ours, theirs in ((Logicle, peer.logicle), (Hyperlog, peer.hyperlog)):
        expected = theirs(VALUES[:, None], [0], t=top, w=width, m=decades, a=negative)[:, 0]
        np.testing.assert_allclose(
            ours(top, width, decades, negative).apply(VALUES), expected, atol=1e-9, rtol=0
        )


def test_a_logicle_without_width_is_an_arcsinh():
    np.testing.assert_allclose(
        Logicle(1e4, 0, 4, 1).apply(VALUES),
        Arcsinh.from_decades(1e4, 4, 1).apply(VALUES),
        atol=1e-9,
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("width", "negative"), [(-1, 0), (-10, 0), (-1000, 0), (-31.6, 1), (-500, 2)]
)
def test_biex_agrees_with_flowkit(width, negative):
    import flowkit

    expected = (
        flowkit.transforms.WSPBiexTransform(negative, width, 4.5, 262144).apply(VALUES) / 4096
    )
    np.testing.assert_allclose(
        Biex(262144, width, 4.5, negative).apply(VALUES), expected, atol=1e-9
    )


def test_biex_agrees_with_a_table_that_flowjo_exported(public_data):
    [path] = (public_data / "workspaces/flowkit/flowjo_xforms").glob("*.csv")
    channels, values = np.loadtxt(path, delimiter=",", skiprows=1).T
    np.testing.assert_allclose(
        Biex(262144, -7.943282, 4.41854, 1).apply(values) * 4096, channels, atol=0.01
    )


def test_a_table_is_interpolated_and_flat_past_its_ends():
    knots = np.sort(np.random.default_rng(0).standard_cauchy(2000)) * 100
    values = np.concatenate([VALUES, knots])
    expected = np.interp(values, knots, np.linspace(0, 1, len(knots)))
    np.testing.assert_allclose(Tabulated(tuple(knots)).apply(values), expected, atol=1e-12)


@pytest.mark.parametrize("scale", SCALES, ids=repr)
def test_inverse_precision_and_identity(scale):
    positions = np.linspace(0, 1, 101)
    values = scale.invert(positions)
    np.testing.assert_allclose(scale.apply(values), positions, atol=1e-9)
    strided = np.column_stack([values, values]).astype(np.float32)[:, 0]
    assert scale.apply(strided).dtype == np.float32
    np.testing.assert_allclose(scale.apply(strided), positions, atol=1e-6)
    assert np.isnan(scale.apply(np.array([np.nan, np.inf, -np.inf]))).tolist() == [
        True,
        False,
        False,
    ]
    copy = pickle.loads(pickle.dumps(scale))
    assert (copy, repr(copy), hash(copy)) == (scale, repr(scale), hash(scale))


def test_scales_with_the_same_parameters_are_not_confused():
    assert Logicle(1e4, 1, 4) != Hyperlog(1e4, 1, 4) and repr(Hyperlog(1e4, 1, 4)).startswith(
        "Hyperlog"
    )
    assert Identity().apply(np.array([3])).tolist() == [3.0]


@pytest.mark.parametrize(
    ("scale", "parameters"),
    [
        (Linear, (1, 1)),
        (Log, (0, 4)),
        (Arcsinh, (0,)),
        (Logicle, (1e4, -1, 4)),
        (Logicle, (np.nan, 1, 4)),
        (Hyperlog, (1e4, 0, 4)),
        (Biex, (1e4, 10)),
        (Tabulated, ((1, 1, 2),)),
    ],
)
def test_impossible_parameters(scale, parameters):
    with pytest.raises(ValueError, match="scale"):
        scale(*parameters)
