"""What a program can rely on: names, signatures, commands, flags, columns and addresses.

Run as a script, with a release on the import path, it prints that release's record.
"""

import inspect
import json
import sys
import tempfile
import urllib.error
import urllib.request
import warnings
from importlib import import_module
from pathlib import Path

import click
import numpy as np
from click.testing import CliRunner

from gatescope.cli import gatescope
from support.dashboard import serving
from support.studies import draw, write_study

PACKAGES = ["core", "core.embedding", "core.quantify", "components"]
TABLES = [
    "inspect",
    "gates",
    "gates --medians",
    "bandwidth",
    "distances",
    "check",
    "verdicts",
    "shifts",
    "quantify --method rffm",
    "evaluate --method rffm",
    "tree --sample S5 --method rffm",
    "export --to labels --output OUTPUT",
]
ROUTES = ["/", "/upload?folder=new&name=a.fcs&size=1", "/download/absent.csv"]


def public():
    for package in PACKAGES:
        module = import_module(f"gatescope.{package}")
        for name in module.__all__:
            yield f"{package}.{name}", getattr(module, name)


def signature(function):
    """The parameters in order, as `name`, `name=default`, or with a `*` if keyword-only."""
    return [
        ("*" if p.kind is p.KEYWORD_ONLY else "")
        + p.name
        + ("" if p.default is p.empty else f"={p.default!r}")
        for p in inspect.signature(function).parameters.values()
        if p.name != "self" and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
    ]


def signatures():
    found = {}
    for name, thing in public():
        # A study is made by `Study.open`: its constructor takes a private type.
        made = thing.__init__ if inspect.isclass(thing) else thing
        if inspect.isfunction(made) and name != "core.Study":
            found[name] = signature(made)
        for member in dir(thing) if inspect.isclass(thing) else ():
            if not member.startswith("_") and not hasattr(Exception, member):
                value = getattr(thing, member)
                if inspect.isroutine(value):
                    found[f"{name}.{member}"] = signature(value)
    return found


def members():
    """Each package's names; each class's built-in bases and attributes, fitted ones included."""
    found = {package: sorted(import_module(f"gatescope.{package}").__all__) for package in PACKAGES}
    events, labels = draw(0, 200)
    for name, thing in public():
        if inspect.isclass(thing):
            bases = [base for base in thing.__mro__[1:-1] if base.__module__ == "builtins"]
            own = {*dir(_instance(thing, events, labels))} - {*dir(Exception)}
            found[name] = [f"is {base.__name__}" for base in bases]
            found[name] += sorted(member for member in own if not member.startswith("_"))
    auto = _instance(import_module("gatescope.core.quantify").Auto, events, labels)
    found["Auto.estimate()"] = [m for m in dir(auto.estimate(events)) if not m.startswith("_")]
    return found


def _instance(kind, events, labels):
    if kind.__name__ == "InputError":
        return kind("file", "cause", "remedy")
    if not hasattr(kind, "fit"):
        return kind
    made = kind("CC") if kind.__name__ == "QuaPy" else kind()
    options = {"samples": np.arange(len(events)) % 2} if kind.__name__ == "Auto" else {}
    with warnings.catch_warnings(action="ignore"):
        return made.fit(events, labels, **options)


def commands():
    """Each command's arguments and flags, with what they take. `!` marks what must be given."""
    context = click.Context(gatescope)
    found = {}
    for name in ["", *gatescope.list_commands(context)]:
        command = gatescope.get_command(context, name) if name else gatescope
        found[name] = [word for p in command.params for word in _words(p)]
    return found


def _words(parameter):
    if isinstance(parameter, click.Argument):
        return ["ARGUMENT", *(["!ARGUMENT"] if parameter.required else [])]
    words = []
    for flag in [*parameter.opts, *parameter.secondary_opts]:
        words.append(flag if parameter.is_flag else f"{flag}=")
        words += [f"{flag}={choice}" for choice in getattr(parameter.type, "choices", ())]
        words += [f"{flag}=..."] if parameter.multiple else []
        words += [f"!{flag}"] if parameter.required else []
    return words


def small_study(folder):
    write_study(folder / "study", samples=4, events=300, ungated=1)
    return folder / "study"


def columns(study, command):
    name, *options = [str(study.parent / "out") if w == "OUTPUT" else w for w in command.split()]
    target = study / "S1.fcs" if name == "inspect" else study
    arguments = [name, str(target), *options, "--format", "csv"]
    result = CliRunner().invoke(gatescope, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout.splitlines()[0].split(",")


def routes(study):
    """The pages' names, and each other route's status and type of content."""
    found = {"pages": list(import_module("gatescope.components.pages").PAGES)}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with serving(study, "--no-token") as server:
        for route in ROUTES:
            try:
                response = direct.open(server.origin + route, timeout=120)
            except urllib.error.HTTPError as error:
                response = error
            with response:
                found[route] = [str(response.status), response.headers.get_content_type()]
    return found


def _record():
    with tempfile.TemporaryDirectory() as folder:
        study = small_study(Path(folder))
        parts = {
            "signatures": signatures(),
            "members": members(),
            "commands": commands(),
            "columns": {command: columns(study, command) for command in TABLES},
            "routes": routes(study),
        }
    rows = {
        part: ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in entries.items())
        for part, entries in parts.items()
    }
    return (
        "{\n" + ",\n".join(f' "{part}": {{\n{text}\n }}' for part, text in rows.items()) + "\n}\n"
    )


if __name__ == "__main__":
    sys.stdout.write(_record())
