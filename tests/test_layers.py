import ast
import re
import subprocess
import sys
from collections import Counter, defaultdict
from graphlib import CycleError, TopologicalSorter
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BELOW = ("core.formats", "core.cytometry", "core.sampling", "core.store", "core.simulate")
SHARED = ("core.cohort", "core.embedding", "core.transfer")
PUBLIC = ("core.embedding", "core.quantify")
FOLDERS = {f"core.{path.parent.name}" for path in ROOT.glob("core/*/__init__.py")}
FEATURES = tuple(sorted(FOLDERS - {*BELOW, *SHARED}))
FORBIDDEN = [
    (("core",), ("components", "cli", "dash", "plotly", "flask")),
    (("components",), ("cli",)),
    (BELOW, SHARED),
    ((*BELOW, *SHARED), FEATURES),
    (("core.cohort",), ("core.embedding", "core.transfer")),
    (("core.cytometry", "core.sampling"), ("core.formats", "core.store")),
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


def modules():
    """Each source file by its module's name, which for a package ends in `__init__`."""
    files = (path for top in ("core", "components", "cli") for path in (ROOT / top).rglob("*.py"))
    return {path.relative_to(ROOT).with_suffix("").parts: path for path in files}


def cycles(imports):
    """Cycles among the modules and subpackages of any one package, given (importer, imported)."""
    graphs = defaultdict(lambda: defaultdict(set))
    for importer, imported in imports:
        depth = next((n for n, (a, b) in enumerate(zip(importer, imported)) if a != b), None)  # noqa: B905
        if depth is not None:
            graphs[importer[:depth]][importer[depth]].add(imported[depth])
    found = []
    for package, graph in graphs.items():
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            found.append(f"{'.'.join(package)}: {' <- '.join(error.args[1])}")
    return found


def test_a_cycle_is_found_between_modules_and_between_packages():
    assert cycles([("ab", "ac"), ("ac", "ab")]) and cycles([("abx", "acx"), ("acy", "aby")])
    assert not cycles([("abx", "acx"), ("aby", "abx"), ("ad", "acy")])


def test_no_imports_form_a_cycle():
    known, imports = modules(), []
    for importer, path in known.items():
        for parts in (tuple(name.split(".")) for name in imports_of(path)):
            candidates = (parts, (*parts, "__init__"), parts[:-1], (*parts[:-1], "__init__"))
            imports += [(importer, module) for module in candidates if module in known][:1]
    assert len(imports) > len(known) and cycles(imports) == []


def foreign_imports():
    """(importer's folder, imported folder, name) for what is taken from a feature's folder."""
    for module, path in modules().items():
        for name in imports_of(path):
            own, other = ".".join(module[:2]), ".".join(name.split(".")[:2])
            if other in (*SHARED, *FEATURES) and other != own:
                yield own, other, name


def test_a_feature_is_imported_through_its_init_alone():
    names = {name for _, _, name in foreign_imports()}
    inner = {n for n in names if n.count(".") > 2 or tuple(n.split(".")) in modules()}
    assert names and not inner


def test_a_features_init_offers_only_what_others_take_or_the_manual_promises():
    taken = {name for _, _, name in foreign_imports()}
    taken |= {f"{m}.{name}" for m in PUBLIC for name in import_module(f"gatescope.{m}").__all__}
    inits = {one: ROOT / one.replace(".", "/") / "__init__.py" for one in (*SHARED, *FEATURES)}
    own = ((one, name) for one in inits for name in imports_of(inits[one]) if name.startswith(one))
    offered = {f"{one}.{name.split('.')[-1]}" for one, name in own}
    assert offered - taken == set()


def test_the_architecture_page_lists_each_arrow_between_features():
    page = (ROOT / "docs/reference/architecture.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \|[^|]*\|([^|]*)\|$", page, re.MULTILINE)
    listed = {(f"core.{a}", f"core.{b}") for a, cell in rows for b in re.findall(r"\w+", cell)}
    arrows = {(a, b) for a, b, _ in foreign_imports() if a in FEATURES and b in FEATURES}
    assert arrows == {arrow for arrow in listed if arrow[0] in FEATURES}


def test_no_folder_holds_over_a_fifth_of_the_library():
    lines = Counter()
    for module, path in modules().items():
        lines[module[1]] += len(path.read_bytes().splitlines()) * (module[0] == "core")
    assert max(lines.values()) <= lines.total() / 5


def test_pending_is_caught_in_one_file():
    def catches(node):
        handled = node.type if isinstance(node, ast.ExceptHandler) else None
        caught = node.context_expr if isinstance(node, ast.withitem) else handled
        return caught is not None and "Pending" in ast.unparse(caught)

    files = (path for path in modules().values() if b"Pending" in path.read_bytes())
    catching = [p.name for p in files if any(map(catches, ast.walk(ast.parse(p.read_bytes()))))]
    assert catching == ["readiness.py"]


def test_the_dashboard_imports_nothing_private():
    names = (name for path in (ROOT / "components").rglob("*.py") for name in imports_of(path))
    assert [name for name in names if "._" in name] == []


def test_help_imports_nothing_heavy():
    script = (
        "import sys\nfrom gatescope.cli import gatescope\n"
        "for command in [[], *([name] for name in gatescope.commands)]:\n"
        "    gatescope([*command, '--help'], standalone_mode=False)\n"
        "print({'numba', 'sklearn', 'dash', 'pandas', 'torch'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert result.stdout.splitlines()[-1] == b"set()"
