from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import skew

from gatescope.core.cytometry.gating import bind
from gatescope.core.errors import InputError
from gatescope.core.simulate.cohort import simulate_cohort


@pytest.fixture(scope="module")
def cohort():
    return simulate_cohort()


def contents(cohort, patient, gates):
    """For each population's gate, how many of its events truly are each population."""
    bound, truth = bind(gates, patient), np.array(cohort.populations)[patient.true_populations()]
    members = zip(bound.gates, bound.apply(patient.read(0, patient.n_events)), strict=True)
    held = {g.path[-1]: Counter(truth[m]) for g, m in members if g.path[-1] in cohort.populations}
    return held, Counter(truth)


def compensated(patient):
    names = [channel.name for channel in patient.channels]
    events = patient.right_gates.compensation.apply(patient.read(0, patient.n_events), names)
    return dict(zip((c.label or c.name for c in patient.channels), events.T, strict=True))


def test_the_gates_are_right_except_where_a_fault_is_planted(cohort):
    faults = {}
    for patient in cohort.patients:
        held, present = contents(cohort, patient, patient.gates or patient.right_gates)
        assert len(held) == 6
        for population, inside in held.items():
            fault = patient.misplacement
            if fault and fault.path[-1] == population:
                faults[population, fault.takes] = inside[fault.takes] / inside.total()
            else:
                assert inside[population] > 0.97 * inside.total(), (patient.name, population)
                assert inside[population] > max(100, 0.93 * present[population])
    assert faults.keys() == {("Plasma cells", "B cells"), ("Monocytes", "Precursors")}
    assert faults["Plasma cells", "B cells"] > 0.98
    assert 0.2 < faults["Monocytes", "Precursors"] < 0.6


def test_one_patient_really_has_many_plasma_cells(cohort):
    plasma = cohort.populations.index("Plasma cells")
    for patient in cohort.patients:
        share = np.mean(patient.true_populations() == plasma)
        assert share > 0.15 if patient.plasma_cell_excess else share < 0.05
    (excess,) = (patient for patient in cohort.patients if patient.plasma_cell_excess)
    assert (excess.diagnosis, excess.misplacement) == ("MM", None)


def test_the_reagent_change_touches_only_cd44_of_the_last_third():
    planted, clean = (simulate_cohort(events=2000, faults=faults) for faults in (True, False))
    gated = [patient for patient in planted.patients if patient.gates]
    assert [patient.reagent_changed for patient in gated] == [False] * 19 + [True] * 10
    assert sorted(gated, key=lambda patient: patient.date) == gated
    for patient, twin in zip(planted.patients, clean.patients, strict=True):
        assert twin.gates in (None, patient.right_gates)
        ours, theirs = compensated(patient), compensated(twin)
        ratio = {name: ours[name].mean() / theirs[name].mean() for name in ours}
        assert ratio.pop("CD44") == pytest.approx(0.16 if patient.reagent_changed else 1, abs=0.02)
        assert_allclose(list(ratio.values()), 1, atol=0.02)


def test_raw_events_have_spillover_that_the_matrix_removes(cohort):
    patient = cohort.patients[0]
    t_cells = patient.true_populations() == cohort.populations.index("T cells")
    cd138 = [channel.label for channel in patient.channels].index("CD138")
    assert np.median(patient.read(0, patient.n_events)[t_cells, cd138]) > 800
    assert abs(np.median(compensated(patient)["CD138"][t_cells])) < 100


def test_populations_are_skewed_even_on_a_log_scale(cohort):
    patient = cohort.patients[0]
    nk = patient.true_populations() == cohort.populations.index("NK cells")
    assert skew(np.log(compensated(patient)["CD56"][nk])) > 0.15


def test_the_seed_decides_the_events_however_they_are_read():
    first, again, other = (simulate_cohort(events=140_000, seed=s).patients[0] for s in (1, 1, 2))
    whole = first.read(0, 140_000)
    assert_array_equal(again.read(131_000, 131_200), whole[131_000:131_200])
    assert (np.diff(whole[:, -1]) >= 0).all()
    assert not np.array_equal(other.read(0, 10), whole[:10])


@pytest.mark.parametrize("option", [{"samples": 0}, {"events": 0}, {"seed": -1}])
def test_impossible_sizes(option):
    with pytest.raises(InputError, match=next(iter(option))):
        simulate_cohort(**option)
