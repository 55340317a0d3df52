"""Exported files against FCS 3.1, as FlowIO reads their keywords."""

import io
import re

import flowio
import numpy as np

from gatescope.core.cytometry.channels import Channel
from gatescope.core.errors import InputError
from gatescope.core.formats.fcs import is_fcs, open_fcs, write_fcs
from gatescope.core.formats.fcs.writer import write_extended


def breaches(stream):
    text = flowio.FlowData(stream, only_text=True).text
    rules = {"byteord": "1,2,3,4|4,3,2,1", "datatype": "[IFD]", "mode": "L", "nextdata": "0"}
    rules |= {"originality": "DataModified", "tot": r"\d+"}
    rules |= {
        end + part: r"\d+" for end in ("begin", "end") for part in ("data", "stext", "analysis")
    }
    names = set()
    for n in range(1, int(text["par"]) + 1):
        floats = text.get(f"p{n}datatype", text["datatype"]) != "I"
        rules[f"p{n}e"] = "0,0" if floats else r"0,0|[\d.]*[1-9][\d.]*,[\d.]*[1-9][\d.]*"
        rules |= {f"p{n}r": r"[1-9]\d*", f"p{n}b": "32|64" if floats else "8|16|24|32|64"}
        names.add(text[f"p{n}n"])
    found = [key for key, rule in rules.items() if not re.fullmatch(rule, text.get(key, ""))]
    return found + ["names"] * (len(names) != int(text["par"]))


def test_every_public_file_is_exported_in_conformance(public_data, tmp_path):
    found = {}
    for path in filter(is_fcs, sorted((public_data / "fcs").rglob("*"))):
        try:
            old = open_fcs(path)[0]
        except InputError:
            continue
        write_fcs(tmp_path / "out.fcs", old.channels, [old.read(0, 0)], 0, old.keywords)
        found[path.name] = breaches(io.BytesIO((tmp_path / "out.fcs").read_bytes()))
        if not old.packed:
            stream = io.BytesIO()
            write_extended(stream, old, Channel("P", "", 8), np.zeros(old.n_events, int), {})
            found[path.name] += breaches(stream)
    assert len(found) > 30 and {name: keys for name, keys in found.items() if keys} == {}
