import numpy as np
import pytest

from gatescope.core import CannotAnswer, Study
from gatescope.core.shifts.search import find_patient_shifts


def quantiles(offsets, seed=0):
    """Samples × 3 gates × markers × 7 levels, for samples × markers offsets."""
    noise = np.random.default_rng(seed).normal(0, 0.002, (len(offsets), 3, offsets.shape[1], 7))
    return np.linspace(0.3, 0.7, 7) + offsets[:, None, :, None] + noise


def test_a_patients_replicates_are_no_group():
    own = np.random.default_rng(1).normal(0, 0.04, (5, 4))
    table, patients = quantiles(own.repeat(4, axis=0)), np.repeat(list("abcde"), 4).tolist()
    columns = {"donor": patients, "replicate": list("1234" * 5)}
    assert find_patient_shifts(table, columns, [""] * 20)
    assert find_patient_shifts(table, columns, patients) == []
    with pytest.raises(CannotAnswer, match="replicates count once"):
        find_patient_shifts(table[:12], {}, patients[:12])


def test_a_centre_that_ran_every_patient_is_found_with_all_its_samples():
    patients, centre = np.arange(36) // 6, np.arange(36) % 3
    offsets = np.random.default_rng(2).normal(0, 0.01, (6, 4))[patients]
    offsets[centre == 1, 2] += 0.2
    columns = {"centre": centre.astype(str).tolist()}
    (shift,) = find_patient_shifts(quantiles(offsets), columns, patients.astype(str).tolist())
    assert shift.members.tolist() == (centre == 1).tolist()
    assert (shift.markers, shift.explanations[0].column) == ((2,), "centre")


def test_hipcs_centres_are_shifts_and_its_three_donors_are_not(public_data, tmp_path):
    study = Study.open(public_data / "cohorts" / "hipc", store=tmp_path, transform="none")
    assert set(study.shifts()["explained_by"]) == {"centre"}
