import numpy as np

from gatescope.core import Study, kernels
from gatescope.core.simulate.demo import write_demo
from gatescope.core.warm_up import compile_ahead


def test_nothing_is_compiled_ahead_that_a_first_check_does_not_run(tmp_path, monkeypatch):
    study = Study.open(write_demo(tmp_path / "demo", samples=4, events=1000, faults=False))
    calls, call = set(), kernels._Kernel.__call__

    def noted(kernel, *arguments):
        kinds = ((np.asarray(one).dtype.name, np.ndim(one)) for one in arguments)
        calls.add((kernel.__name__, *kinds))
        return call(kernel, *arguments)

    monkeypatch.setattr(kernels._Kernel, "__call__", noted)
    list(compile_ahead())
    ahead, calls = calls, set()
    study.gates()
    study.check()
    assert ahead and ahead - calls == set()
