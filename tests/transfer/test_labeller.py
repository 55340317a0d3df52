import numpy as np
import pytest

from gatescope.core.embedding.backends import Backend, CpuEngine
from support.transfer import ensemble, fit, reference
from support.tree import blobs


@pytest.fixture(scope="module")
def fitted():
    def cut(seed, **options):
        events, kinds = blobs(seed, n=800, shares=(0.6, 0.3, 0, 0.1), **options)
        return events, np.where((kinds == 0) & (events[:, 3] > 0.33), 2, kinds)

    events = np.vstack([cut(7, shift=0.05)[0], np.full((3, 4), 1.5, np.float32)])
    return fit(ensemble([reference(*cut(0)), reference(*cut(1))]), events, validate=False), events


@pytest.fixture
def backend():
    pytest.importorskip("torch")
    from gatescope.core.embedding.torch_device import Device
    from gatescope.core.embedding.torch_engine import TorchEngine

    return Backend([TorchEngine(Device("cpu", elements=2**14)), CpuEngine()])


def test_torch_gives_the_cpus_probabilities(fitted, backend):
    transfer, events = fitted
    found, right = transfer.probabilities(events, backend), transfer.probabilities(events)
    assert (backend.name, backend.notes) == ("torch", ())
    for field in ("gates", "parents", "labels"):
        assert (np.abs(getattr(found, field) - getattr(right, field)) < 1e-3).mean() > 0.998
    np.testing.assert_array_equal(found.familiar, right.familiar)
    assert not found.familiar[-3:].any()


def test_a_device_that_votes_wrongly_gives_way_to_the_cpu(fitted, backend, monkeypatch):
    from gatescope.core.transfer import torch_votes

    descend = torch_votes._descend
    monkeypatch.setattr(torch_votes, "_descend", lambda *given: descend(*given).flip(1))
    transfer, events = fitted
    found = transfer.probabilities(events, backend)
    np.testing.assert_array_equal(found.labels, transfer.probabilities(events).labels)
    assert "differ from the CPU's" in backend.notes[0]
