import numpy as np
import pytest

from gatescope.core.quantify.auto import Auto
from gatescope.core.quantify.classifiers import ClassifyAndCount
from gatescope.core.transfer.estimate import estimate_proportions, half_widths
from support.quantify import CENTRES, draw, shares_of
from support.transfer import ensemble, fit, reference

USUAL = [0.4, 0.3, 0.2, 0.1]


def patient(seed, **options):
    """Proportions and positions that vary as they do between people."""
    rng = np.random.default_rng(seed)
    centres = CENTRES + 0.015 * rng.normal(size=CENTRES.shape)
    return draw(rng.dirichlet(30 * np.array(USUAL)), seed=seed, centres=centres, **options)


@pytest.fixture(scope="module")
def gated():
    return ensemble([reference(*patient(seed, size=800)) for seed in range(5)])


def estimate(among, events, *, weights=None, total=None, **options):
    weights = np.ones(len(events)) if weights is None else weights
    transfer = fit(among, events, weights, **options)
    chances = transfer.probabilities(events)
    return estimate_proportions(transfer, chances, weights, total=total or len(events))


def test_one_gated_sample_is_enough_to_follow_a_drift_that_misleads_counting():
    source, truth = draw(USUAL, width=0.09), [0.1, 0.2, 0.3, 0.4]
    target = draw(truth, width=0.09, seed=1, shift=[0.25, 0, 0], stretch=[0.7, 1, 1])[0]
    assert np.abs(ClassifyAndCount().fit(*source).predict(target) - truth).max() > 0.04
    found = Auto().fit(1000 * source[0], source[1]).estimate(1000 * target)
    np.testing.assert_allclose(found.proportions, truth, atol=0.01)
    assert found.unlike
    assert not found.calibrated
    assert np.abs(found.shift).argmax() == 0


@pytest.mark.parametrize("markers", [1, 40])
def test_any_number_of_markers(markers):
    centres = np.linspace(0.1, 0.9, 3)[:, None] * (np.arange(markers) % 4 == 0)
    model = Auto().fit(*draw([0.5, 0.3, 0.2], size=900, centres=centres))
    found = model.estimate(draw([0.1, 0.2, 0.7], size=900, centres=centres, seed=1)[0])
    np.testing.assert_allclose(found.proportions, [0.1, 0.2, 0.7], atol=0.015)
    assert not found.unexplained


def test_a_rare_population_is_found_in_proportion():
    model = Auto().fit(*draw([0.6, 0.399, 0.001], size=40_000))
    for rare in (0.0005, 0.01):
        target = draw([0.5, 0.5 - rare, rare], size=20_000, seed=1, shift=0.02)[0]
        assert model.predict(target)[2] == pytest.approx(rare, rel=0.1, abs=3 / 20_000)


def test_an_ordinary_sample_is_not_marked(gated):
    events, labels = patient(10)
    found = estimate(gated, events)
    np.testing.assert_allclose(found.proportions, shares_of(labels), atol=0.003)
    assert (found.calibrated, found.unlike, found.unexplained) == (True, False, 0)


def test_weights_of_the_target(gated):
    events, labels = draw([0.25] * 4, seed=3)
    found = estimate(gated, events, weights=np.array(USUAL)[labels])
    np.testing.assert_allclose(found.proportions, USUAL, atol=0.003)


def test_unknown_cells_are_marked_and_widen_the_intervals(gated):
    events, labels = patient(10)
    unknown = draw([1], size=500, centres=np.array([[0.85, 0.15, 1.1]]))[0]
    found = estimate(gated, np.vstack([events, unknown]))
    assert found.unexplained == pytest.approx(0.2, abs=0.02)
    truth = shares_of(np.r_[labels, np.full(500, 3)])
    assert ((found.low <= truth) & (truth <= found.high)).all()


def test_a_drawn_subsample_has_wider_intervals_than_a_whole_sample(gated):
    events = patient(10, size=6000)[0]
    whole, drawn = estimate(gated, events), estimate(gated, events, total=10**7)
    assert (drawn.high - drawn.low > 2 * (whole.high - whole.low)).all()


@pytest.mark.parametrize("rejected", [[1], []], ids=["rejected", "never labelled"])
def test_references_without_a_population_leave_it_to_the_others(rejected):
    samples = [patient(seed, size=800) for seed in range(3)]
    references = [
        reference(x, y if rejected else np.where(y == 1, 3, y), rejected=rejected)
        for x, y in samples[:2]
    ]
    events, labels = patient(10)
    found = estimate(ensemble([*references, reference(*samples[2])]), events)
    np.testing.assert_allclose(found.proportions, shares_of(labels), atol=0.005)


def test_a_misplaced_gate_is_outvoted(gated):
    events, labels = patient(10)
    swapped = reference(events, np.array([1, 0, 2, 3])[labels])
    found = estimate(ensemble([swapped, *gated.references]), events)
    np.testing.assert_allclose(found.proportions, shares_of(labels), atol=0.005)


def test_hidden_labels_change_nothing(gated):
    events, labels = patient(10, size=800)
    found = [
        estimate(ensemble([*gated.references[:3], reference(events, own)]), events, hidden=[3])
        for own in (labels, labels[::-1])
    ]
    for field in ("proportions", "low", "high", "blend"):
        np.testing.assert_array_equal(getattr(found[0], field), getattr(found[1], field))


def test_the_work_stops_growing_with_the_references():
    references = [reference(*draw(USUAL, size=300, seed=i, shift=i / 300)) for i in range(200)]
    among = ensemble(references, candidates=3, voters=2, held_out=3)
    found = estimate(among, draw(USUAL, shift=0.5)[0])
    assert sum(one.model.cache_info().misses for one in references) <= 6
    assert abs(found.nearest - 150) < 15


def test_groups_reach_the_plan_from_arrays():
    parts = [patient(seed, size=400) for seed in range(4)]
    samples = np.repeat(np.arange(4), [len(labels) for _, labels in parts])
    events, labels = (np.concatenate(part) for part in zip(*parts, strict=True))
    model = Auto().fit(events, labels, samples=samples, groups={"donor": samples // 2})
    assert model.estimate(events[:400], groups={"donor": 7}).held_out == ("donor",)
    assert model.estimate(events[:400], groups={"donor": 1}).held_out == ()


@pytest.mark.parametrize("held_out", [3, 8, 30])
def test_half_widths_cover_nine_new_errors_in_ten(held_out):
    rng, sizes = np.random.default_rng(0), np.array([1, 1, 2, 2, 3, 4])
    covered = []
    for _ in range(400):
        errors = np.abs(rng.standard_t(5, (held_out + 1, 6))) * sizes
        covered.append(errors[0] <= half_widths(errors[1:], held_out))
    assert 0.86 <= np.mean(covered) <= 0.94


def test_a_sample_on_another_scale_gets_intervals_that_claim_nothing(gated):
    found = estimate(gated, 1000 * patient(10)[0])
    assert found.unexplained > 0.95
    assert (found.high - found.low > 0.95).all()


def test_a_reference_that_never_met_a_population_does_not_inflate_the_others():
    events, labels = patient(0, size=800)
    references = [reference(events[labels != 1], labels[labels != 1]), reference(*patient(1))]
    found = estimate(ensemble(references), events)
    np.testing.assert_allclose(found.proportions, shares_of(labels), atol=0.03)
