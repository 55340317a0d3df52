import numpy as np
import pytest

from gatescope.core.quantify import Auto, ClassifyAndCount
from gatescope.core.quantify import council as council_module
from gatescope.core.quantify.atlas import Reference
from gatescope.core.quantify.council import Council
from gatescope.core.quantify.holdout import plan_hold_out
from gatescope.core.quantify.intervals import half_widths
from support.quantify import CENTRES, draw, shares_of

USUAL = [0.4, 0.3, 0.2, 0.1]


def patient(seed, **options):
    """Proportions and positions that vary as they do between people."""
    rng = np.random.default_rng(seed)
    centres = CENTRES + 0.015 * rng.normal(size=CENTRES.shape)
    return draw(rng.dirichlet(30 * np.array(USUAL)), seed=seed, centres=centres, **options)


@pytest.fixture(scope="module")
def council():
    return Council([Reference(*patient(seed, size=800)) for seed in range(5)], 4, ungated=3)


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


def test_thinning_keeps_rare_events_and_the_proportions():
    events, labels = draw([0.998, 0.002], size=50_000)
    thin = Reference(events, labels, np.where(labels, 0.5, 2.0)).thinned(3000)
    assert len(thin.labels) < 3200
    assert (thin.labels == 1).sum() == 100
    np.testing.assert_allclose(np.bincount(thin.labels, thin.weights), [99_800, 50])


def test_an_ordinary_sample_is_not_marked(council):
    events, labels = patient(10)
    found = council.estimate(events)
    np.testing.assert_allclose(found.proportions, shares_of(labels), atol=0.003)
    assert (found.calibrated, found.unlike, found.unexplained) == (True, False, 0)


def test_weights_of_the_target(council):
    events, labels = draw([0.25] * 4, seed=3)
    found = council.estimate(events, weights=np.array(USUAL)[labels])
    np.testing.assert_allclose(found.proportions, USUAL, atol=0.003)


def test_foreign_cells_are_marked_and_widen_the_intervals(council):
    events, labels = patient(10)
    foreign = draw([1], size=500, centres=np.array([[0.85, 0.15, 1.1]]))[0]
    found = council.estimate(np.vstack([events, foreign]))
    assert found.unexplained == pytest.approx(0.2, abs=0.02)
    truth = shares_of(np.r_[labels, np.full(500, 3)])
    assert ((found.low <= truth) & (truth <= found.high)).all()


def test_a_drawn_subsample_has_wider_intervals_than_a_whole_sample(council):
    events = patient(10, size=6000)[0]
    whole, drawn = council.estimate(events), council.estimate(events, total=10**7)
    assert (drawn.high - drawn.low > 2 * (whole.high - whole.low)).all()


@pytest.mark.parametrize("instead", [-1, 3], ids=["rejected", "never drawn"])
def test_references_without_a_population_leave_it_to_the_others(instead):
    samples = [patient(seed, size=800) for seed in range(3)]
    references = [Reference(x, np.where(y == 1, instead, y)) for x, y in samples[:2]]
    events, labels = patient(10)
    found = Council([*references, Reference(*samples[2])], 4, ungated=3).estimate(events)
    np.testing.assert_allclose(found.proportions, shares_of(labels), atol=0.005)


def test_a_misplaced_gate_is_outvoted(council):
    events, labels = patient(10)
    swapped = Reference(events, np.array([1, 0, 2, 3])[labels])
    found = Council([swapped, *council.references], 4).estimate(events)
    np.testing.assert_allclose(found.proportions, shares_of(labels), atol=0.005)


def test_hidden_labels_change_nothing(council):
    events, labels = patient(10, size=800)
    found = [
        Council([*council.references[:3], Reference(events, own)], 4).estimate(events, hidden=[3])
        for own in (labels, labels[::-1])
    ]
    for field in ("proportions", "low", "high", "blend"):
        np.testing.assert_array_equal(getattr(found[0], field), getattr(found[1], field))


def test_the_work_stops_growing_with_the_references(monkeypatch):
    built, build = [], council_module.build_atlas
    monkeypatch.setattr(council_module, "PANEL", 3)
    monkeypatch.setattr(council_module, "VOTERS", 2)
    monkeypatch.setattr(council_module, "build_atlas", lambda *a: built.append(a) or build(*a))
    references = [Reference(*draw(USUAL, size=300, seed=i, shift=i / 300)) for i in range(200)]
    found = Council(references, 4).estimate(draw(USUAL, shift=0.5)[0])
    assert len(built) <= 6
    assert abs(found.nearest - 150) < 15


def test_whole_groups_are_held_out_where_the_sample_is_new():
    references = [{"donor": d, "batch": "x"} for d in "aabbc"]
    known = plan_hold_out(references, {"donor": "a", "batch": "x"})
    assert (known.allowed[0], known.independent, known.untested) == ((1, 2, 3, 4), 5, ())
    new = plan_hold_out(references, {"donor": "d", "batch": "y"})
    assert (new.allowed[0], new.independent, new.untested) == ((2, 3, 4), 3, ("batch",))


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


def test_a_sample_on_another_scale_gets_intervals_that_claim_nothing(council):
    found = council.estimate(1000 * patient(10)[0])
    assert found.unexplained > 0.95
    assert (found.high - found.low > 0.95).all()


def test_a_reference_that_never_met_a_population_does_not_inflate_the_others():
    events, labels = patient(0, size=800)
    references = [Reference(events[labels != 1], labels[labels != 1]), Reference(*patient(1))]
    found = Council(references, 4).estimate(events)
    np.testing.assert_allclose(found.proportions, shares_of(labels), atol=0.03)
