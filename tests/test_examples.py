"""The examples in the public functions' docstrings, in order, on one small simulated study."""

import doctest
import inspect

from gatescope import components, core
from gatescope.core import embedding


def test_each_public_function_has_an_example_that_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    methods = [getattr(core.Study, name) for name in vars(core.Study) if name[0] != "_"]
    functions = [
        core.write_demo,
        core.inspect,
        *(getattr(embedding, name) for name in embedding.__all__),
        *filter(callable, methods),
        components.write_report,
    ]
    runner, shared = doctest.DocTestRunner(), {}
    for function in functions:
        names = vars(inspect.getmodule(function)) | shared
        (example,) = doctest.DocTestFinder().find(function, function.__name__, globs=names)
        assert runner.run(example, clear_globs=False).attempted, function.__name__
        shared = {name: value for name, value in example.globs.items() if name == "study"}
    assert not runner.failures
