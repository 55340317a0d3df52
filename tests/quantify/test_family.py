import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier

from gatescope.core import quantify
from gatescope.core.errors import CannotAnswer, InputError
from gatescope.core.quantify import quapy_adapter
from gatescope.core.quantify.dfm import choose_gamma, metric_problem, optimal_matrix
from gatescope.core.quantify.methods import Method, parse_method
from gatescope.core.quantify.solver import solve, solve_gram
from support.quantify import CENTRES, draw

SOURCE = draw([0.25] * 4, size=1200, width=0.15)
TRUTH = np.array([0.6, 0.05, 0.1, 0.25])
TARGET = draw(TRUTH, seed=1, width=0.15)[0]
MATCHING = ["rffm", "kmm", "energy", "bbse", "pacc", "fourier-classifier", "mean-dfm"]


def fitted(name, events=SOURCE[0], labels=SOURCE[1], **options):
    return parse_method(name).estimator(features=200).fit(events, labels, **options)


@pytest.mark.parametrize(
    "name",
    [
        *MATCHING,
        *("rffm-pooled", "rffm-optimal-soft", "bbse-pooled", "fourier-classifier-optimal"),
        *("quapy:EMQ", "quapy:KDEy", "quapy:HDy", "quapy:DMx"),
    ],
)
def test_recovers_shifted_proportions(name):
    tolerance = 0.08 if name in ("mean-dfm", "quapy:HDy") else 0.03
    np.testing.assert_allclose(fitted(name).predict(TARGET), TRUTH, atol=tolerance)


def test_counting_is_biased_where_matching_is_not():
    source = draw([0.5, 0.5], width=0.4, size=20_000)
    target = draw([0.95, 0.05], width=0.4, size=20_000, seed=1)[0]
    assert fitted("cc", *source).predict(target)[1] > 0.2
    assert fitted("bbse", *source).predict(target)[1] == pytest.approx(0.05, abs=0.025)


def test_a_classifier_that_memorises_is_judged_on_held_out_events():
    source, target = draw([0.5, 0.5], width=0.4), draw([0.95, 0.05], width=0.4, seed=1)[0]
    model = quantify.BBSE(classifier=KNeighborsClassifier(1)).fit(*source)
    assert model.predict(target)[1] == pytest.approx(0.05, abs=0.07)


@pytest.mark.parametrize("name", ["rffm-soft", "kmm-soft", "rffm-pooled-soft", "energy-soft"])
def test_only_the_gaussian_kernel_leaves_far_cells_out(name):
    far = 5 + np.random.default_rng(0).normal(size=TARGET.shape)
    error = np.abs(fitted(name).predict(np.vstack([TARGET, far])) - TRUTH / 2).max()
    assert error > 0.2 if name == "energy-soft" else error < 0.03


@pytest.mark.parametrize("sigma", [None, 0.3])
def test_exact_kernels_match_their_definition(sigma):
    events, labels = SOURCE
    model = (quantify.KMM(sigma=sigma) if sigma else quantify.Energy()).fit(events, labels)
    gaps, norms = cdist(events, events), np.linalg.norm(events, axis=1)
    kernel = np.exp(-(gaps**2) / (2 * sigma**2)) if sigma else norms + norms[:, None] - gaps
    means = (labels == np.arange(4)[:, None]) / 300
    np.testing.assert_allclose(model.gram_, means @ kernel @ means.T, atol=1e-8)


def test_metrics_match_the_thesis_formulas():
    rng = np.random.default_rng(0)
    means, target, root = rng.normal(size=(3, 7)), rng.normal(size=7), rng.normal(size=(7, 7))
    values, vectors = np.linalg.eigh(root @ root.T + 0.1 * np.eye(7))
    whitening = vectors / np.sqrt(values) @ vectors.T
    w = whitening @ means.T
    optimal = whitening @ np.linalg.pinv(w @ w.T, rcond=1e-10) @ whitening
    for metric, form in (("pooled", whitening @ whitening), ("optimal", optimal)):
        gram, products = metric_problem(means, target, root @ root.T, 0.1, metric)
        np.testing.assert_allclose(gram, means @ form @ means.T, atol=1e-9)
        np.testing.assert_allclose(products, means @ form @ target, atol=1e-9)
    matrix = optimal_matrix(means, means @ whitening @ whitening)
    criterion = np.trace(matrix @ np.linalg.inv(whitening @ whitening) @ matrix.T)
    assert criterion == pytest.approx(np.sum(np.linalg.svd(w)[1] ** -2))


def test_the_metric_discounts_a_noisy_feature():
    means, target = np.array([[0.0, 0], [1, 1]]), np.array([0.3, 0.9])
    problem = metric_problem(means, target, np.diag([1e-4, 1]), 1e-6, "pooled")
    assert solve(means, target, soft=False)[1] == pytest.approx(0.6)
    assert solve_gram(*problem, soft=False)[1] == pytest.approx(0.3, abs=1e-3)


def test_gamma_is_large_when_the_covariance_is_mostly_noise():
    rng = np.random.default_rng(0)
    means = rng.normal(size=(3, 40))
    few = [(means, np.cov(rng.normal(size=(40, 30)))) for _ in range(2)]
    sharp = (means, np.diag(np.logspace(-4, 0, 40)))
    assert choose_gamma(*few) > 1
    assert choose_gamma(sharp, sharp) < 1e-4


@pytest.mark.parametrize("name", ["rffm", "kmm", "energy", "pacc", "cc", "quapy:CC"])
def test_weights_count_as_repeated_events(name):
    events, labels = draw([0.25] * 4, seed=1, width=0.15)
    model, repeats = fitted(name), 1 + 5 * (labels == 0)
    expected = model.predict(np.repeat(events, repeats, axis=0))
    for wobble in (1, np.random.default_rng(0).uniform(0.999, 1.001, len(labels))):
        found = model.predict(events, weights=repeats * wobble)
        np.testing.assert_allclose(found, expected, atol=0.02 if "quapy" in name else 1e-3)


@pytest.mark.parametrize("name", [*MATCHING, "rffm-optimal", "rffm-soft", "auto"])
def test_populations_that_look_the_same_are_named(name):
    events, labels = draw([0.25] * 4, size=1200, centres=CENTRES[[0, 1, 2, 0]])
    names = np.array(["T cells", "B cells", "NK cells", "T cells again"])[labels]
    with pytest.warns(quantify.InseparableWarning, match="^T cells and T cells again cannot"):
        model = (
            quantify.Auto().fit(events, names) if name == "auto" else fitted(name, events, names)
        )
    found = dict(zip(model.classes_, model.predict(events), strict=True))
    assert found["T cells"] + found["T cells again"] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("name", [*MATCHING, "cc", "rffm-pooled", "quapy:PACC"])
@pytest.mark.filterwarnings("ignore::gatescope.core.quantify.InseparableWarning")
def test_one_population_or_one_event_of_it_is_enough(name):
    events = SOURCE[0][:60]
    assert fitted(name, events, np.zeros(60, int)).predict(events) == pytest.approx([1])
    labels = np.r_[1, -1, np.zeros(58, int)]
    found = fitted(name, events, labels).predict(events)
    assert found.shape == (2,)
    assert found.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("events", "labels", "message"),
    [
        (np.ones(5), np.ones(5), "shape"),
        (np.full((5, 2), np.nan), np.ones(5), "NaN"),
        (np.ones((5, 2)), np.ones(4), "4 for 5 events"),
        (np.ones((2, 2)), ["a", None], "missing"),
    ],
)
def test_bad_arrays_are_refused(events, labels, message):
    with pytest.raises(InputError, match=message):
        quantify.RFFM().fit(events, labels)


def test_predicting_needs_a_fit_on_the_same_markers():
    with pytest.raises(CannotAnswer, match="fit first"):
        quantify.MeanDFM().predict(TARGET)
    with pytest.raises(InputError, match="2 markers, and the references 3"):
        quantify.MeanDFM().fit(*SOURCE).predict(TARGET[:, :2])


def test_scikit_learn_can_clone_an_estimator():
    copy = clone(quantify.RFFM(sigma=0.3, soft=True).fit(*SOURCE))
    assert (copy.sigma, copy.soft, hasattr(copy, "classes_")) == (0.3, True, False)
    assert copy.set_params(sigma=0.5).get_params()["sigma"] == 0.5


@pytest.mark.parametrize(
    ("typed", "method"),
    [
        ("BBSE+", Method("bbse")),
        ("soft RFFM", Method("rffm", soft=True)),
        ("FourierClassifier-optimal", Method("fourier-classifier", "optimal")),
        ("M-DFM", Method("rffm", "pooled")),
        ("quapy:mlls", Method("quapy:EMQ")),
    ],
)
def test_names_are_read_as_people_write_them(typed, method):
    assert parse_method(typed) == method == parse_method(method.name)


@pytest.mark.parametrize(
    "typed", ["", "best", "cc-soft", "kmm-pooled", "rffm-hard-soft", "quapy:no"]
)
def test_other_names_are_refused(typed):
    with pytest.raises(InputError, match=r"`method[`=]"):
        parse_method(typed)


def test_quapy_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(quapy_adapter, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install quapy"):
        parse_method("quapy:EMQ")


def test_a_metric_does_not_magnify_unknown_cells():
    source, near = draw([0.25] * 4, size=8000, width=0.2), draw(TRUTH, seed=1, size=8000, width=0.2)
    target = np.vstack([near[0], draw([1], size=8000, shift=4.0, width=0.2)[0]])
    errors = [
        np.abs(fitted(name, *source).predict(target) - TRUTH / 2).mean()
        for name in ("rffm-soft", "rffm-optimal-soft")
    ]
    assert errors[1] < 1.2 * errors[0]
