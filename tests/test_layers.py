import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
NUMERICAL = ("core.embedding", "core.quantify", "core.tree", "core.review")
FORBIDDEN = [
    (("core",), ("components", "cli", "dash", "plotly", "flask")),
    (("components",), ("cli",)),
    ((*NUMERICAL, "core.formats", "core.cytometry", "core.simulate"), ("core.study",)),
    ((*NUMERICAL, "core.cytometry"), ("core.formats",)),
    (("core", "components", "cli"), ("gatescope", "fcntl", "pickle", "resource", "pwd")),
]


def imports_of(path):
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            for alias in node.names:
                yield ".".join(filter(None, [*base, node.module, alias.name]))


@pytest.mark.parametrize(("layers", "forbidden"), FORBIDDEN)
def test_imports_run_one_way(layers, forbidden):
    files = [path for layer in layers for path in (ROOT / layer.replace(".", "/")).rglob("*.py")]
    found = [
        (path.name, name)
        for path in files
        for name in imports_of(path)
        if any(f"{name}.".startswith(f"{prefix}.") for prefix in forbidden)
    ]
    assert files and not found


def test_help_imports_nothing_heavy():
    script = (
        "import sys\nfrom gatescope.cli import gatescope\n"
        "for command in [[], *([name] for name in gatescope.commands)]:\n"
        "    gatescope([*command, '--help'], standalone_mode=False)\n"
        "print({'numba', 'sklearn', 'dash', 'pandas', 'torch'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert result.stdout.splitlines()[-1] == b"set()"
