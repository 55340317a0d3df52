"""FCS files built byte by byte, with none of gatescope's own code, so that they can be wrong."""

import struct

TEXT_AT = 58
DATA_AT = 2048


def pack(rows, kinds, order="<"):
    """Rows as bytes. A kind is ``F``, ``D``, or the width of an integer in bits."""
    endian = "little" if order == "<" else "big"
    return b"".join(
        struct.pack(order + kind.lower(), value)
        if isinstance(kind, str)
        else int(value).to_bytes(kind // 8, endian)
        for row in rows
        for value, kind in zip(row, kinds, strict=True)
    )


def data_set(
    rows,
    names=("FSC-A", "FL1-A"),
    *,
    kinds=None,
    order="<",
    version="3.1",
    keywords=None,
    data=None,
    header_span=None,
    raw_text=b"",
    encoding="utf-8",
):
    """One data set. A keyword set to None is left out; ``raw_text`` is added as it is."""
    kinds = kinds or ["F"] * len(names)
    data = pack(rows, kinds, order) if data is None else data
    span = (DATA_AT, DATA_AT + len(data) - 1)
    text = {
        "$BEGINDATA": span[0],
        "$ENDDATA": span[1],
        "$BYTEORD": "1,2,3,4" if order == "<" else "4,3,2,1",
        "$DATATYPE": kinds[0] if isinstance(kinds[0], str) else "I",
        "$MODE": "L",
        "$NEXTDATA": 0,
        "$PAR": len(names),
        "$TOT": len(rows),
    }
    for n, (name, kind) in enumerate(zip(names, kinds, strict=True), 1):
        bits = {"F": 32, "D": 64}.get(kind, kind)
        text |= {f"$P{n}N": name, f"$P{n}B": bits, f"$P{n}E": "0,0"}
        text[f"$P{n}R"] = 262144 if isinstance(kind, str) else 2**bits
    text |= keywords or {}
    pairs = (f"{k}/{str(v).replace('/', '//')}/" for k, v in text.items() if v is not None)
    segment = b"/" + raw_text + "".join(pairs).encode(encoding)
    assert TEXT_AT + len(segment) <= DATA_AT
    offsets = (TEXT_AT, TEXT_AT + len(segment) - 1, *(header_span or span), 0, 0)
    header = f"FCS{version}    " + "".join(f"{offset:>8}" for offset in offsets)
    return (header.encode() + segment).ljust(DATA_AT) + data


def chain(*sets):
    """Several data sets in one file, each given as the arguments of `data_set`."""
    parts = []
    for arguments in sets[:-1]:
        linked = arguments.get("keywords", {}) | {"$NEXTDATA": len(data_set(**arguments))}
        parts.append(data_set(**arguments | {"keywords": linked}))
    return b"".join([*parts, data_set(**sets[-1])])


def lmd():
    """Two events as an FC 500 writes them: 10-bit log values with stains, then 20-bit values."""
    coarse = {
        "rows": [[10, 256, 512], [20, 512, 768]],
        "names": ("FS Lin", "FL1 Log", "FL2 Log"),
        "kinds": [16] * 3,
        "version": "2.0",
        "keywords": {"$P1R": 1024, "$P2R": 1024, "$P3R": 1024, "$P2E": "4,1", "$P3E": "4,1"}
        | {"$P2S": "CD3-FITC", "$P3S": "CD4-PE", "$DATE": "24-Jun-03"}
        | {"$DFC1TO2": "11.20", "$DFC2TO1": "0.90"},
    }
    fine = {
        "rows": [[10240, 1000, 90001], [20480, 70000, 900001]],
        "names": ("FS", "FL1", "FL2"),
        "kinds": [32] * 3,
        "version": "3.0",
        "keywords": {f"$P{n}R": 2**20 for n in (1, 2, 3)},
    }
    return chain(coarse, fine)


def save(folder, content, name="tube.fcs"):
    path = folder / name
    path.unlink(missing_ok=True)  # Overwriting makes some file systems wait for the disk.
    path.write_bytes(content)
    return path
