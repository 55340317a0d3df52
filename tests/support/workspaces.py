"""Small workspaces, written as text in each program's own layout, and what gating them gives."""

from xml.sax.saxutils import quoteattr

import numpy as np

from gatescope.core.cytometry.channels import Channel
from gatescope.core.cytometry.gating import bind
from gatescope.core.formats.fcs import open_fcs, write_fcs
from gatescope.core.formats.workspace import match_samples, read_workspace

STANDARD = "http://www.isac-net.org/std/Gating-ML/v2.0"
NAMESPACES = (
    f'xmlns:gating="{STANDARD}/gating" xmlns:transforms="{STANDARD}/transformations" '
    f'xmlns:data-type="{STANDARD}/datatypes"'
)


def attributes(prefix="", /, **values):
    given = {key: value for key, value in values.items() if value is not None}
    return " ".join(f"{prefix}{key}={quoteattr(str(value))}" for key, value in given.items())


def fcs(path, columns, keywords=None):
    """Write a file from {channel: values}, and open it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    events = np.column_stack(list(columns.values())).astype(np.float32)
    write_fcs(path, [Channel(name) for name in columns], [events], len(events), keywords or {})
    return open_fcs(path)[0]


def saved(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def members(gate_set, source):
    """The rows of the events in each gate, by its joined path, and the bound gates."""
    bound = bind(gate_set, source)
    inside = bound.apply(source.read(0, source.n_events))
    rows = (np.flatnonzero(row).tolist() for row in inside)
    return dict(zip(("/".join(gate.path) for gate in bound.gates), rows, strict=True)), bound


def gated(folder, text, columns, keywords=None):
    """Apply a workspace to one file, a.fcs."""
    source = fcs(folder / "a.fcs", columns, keywords)
    matching = match_samples(read_workspace(saved(folder / "gates.xml", text)), {"a": source})
    return members(matching.gates["a"], source)


# Gating-ML, and FlowJo's gates, which borrow its elements.


def dimension(name, low=None, high=None, *, scale=None, matrix=None):
    settings = {"min": low, "max": high, "transformation-ref": scale, "compensation-ref": matrix}
    return (
        f"<gating:dimension {attributes('gating:', **settings)}>"
        f"<data-type:fcs-dimension data-type:name={quoteattr(name)}/></gating:dimension>"
    )


def vertices(points):
    cells = ("".join(f'<gating:coordinate data-type:value="{v}"/>' for v in one) for one in points)
    return "".join(f"<gating:vertex>{cell}</gating:vertex>" for cell in cells)


def gatingml(*elements):
    return f"<gating:Gating-ML {NAMESPACES}>{''.join(elements)}</gating:Gating-ML>"


def element(tag, identifier, *content, parent=None):
    settings = attributes("gating:", id=identifier, parent_id=parent)
    return f"<gating:{tag} {settings}>{''.join(content)}</gating:{tag}>"


def references(operator, *identifiers):
    """``!`` before an id asks for its complement."""
    listed = "".join(
        f'<gating:gateReference gating:ref="{one.lstrip("!")}" '
        f'gating:use-as-complement="{str(one.startswith("!")).lower()}"/>'
        for one in identifiers
    )
    return f"<gating:{operator}>{listed}</gating:{operator}>"


def transformation(identifier, kind, content="", **settings):
    return (
        f'<transforms:transformation transforms:id="{identifier}"><transforms:{kind} '
        f"{attributes('transforms:', **settings)}>{content}</transforms:{kind}>"
        "</transforms:transformation>"
    )


def spectrum_matrix(identifier, dyes, detectors, rows):
    def listed(tag, names):
        inner = "".join(f'<data-type:fcs-dimension data-type:name="{name}"/>' for name in names)
        return f"<transforms:{tag}>{inner}</transforms:{tag}>"

    cells = ("".join(f'<transforms:coefficient transforms:value="{v}"/>' for v in r) for r in rows)
    spectra = "".join(f"<transforms:spectrum>{row}</transforms:spectrum>" for row in cells)
    return (
        f'<transforms:spectrumMatrix transforms:id="{identifier}">{listed("fluorochromes", dyes)}'
        f"{listed('detectors', detectors)}{spectra}</transforms:spectrumMatrix>"
    )


def cytobank_info(**fields):
    inner = "".join(f"<{key}>{value}</{key}>" for key, value in fields.items())
    return f"<data-type:custom_info><cytobank>{inner}</cytobank></data-type:custom_info>"


# FlowJo 10.


def box(*dimensions, tag="RectangleGate", inside=1):
    """Each dimension is (name, low, high)."""
    content = "".join(dimension(*one) for one in dimensions)
    return f'<gating:{tag} eventsInside="{inside}">{content}</gating:{tag}>'


def polygon(x, y, points, *, inside=1, bins=256, quadrant=-1):
    settings = attributes(eventsInside=inside, gateResolution=bins, quadId=quadrant)
    content = dimension(x) + dimension(y) + vertices(points)
    return f"<gating:PolygonGate {settings}>{content}</gating:PolygonGate>"


def ellipse(x, y, edge):
    content = f"{dimension(x)}{dimension(y)}<gating:edge>{vertices(edge)}</gating:edge>"
    return f'<gating:EllipsoidGate eventsInside="1">{content}</gating:EllipsoidGate>'


def population(name, gate, *children, count=-1, tag="Population"):
    below = f"<Subpopulations>{''.join(children)}</Subpopulations>"
    return f"<{tag} {attributes(name=name, count=count)}><Gate>{gate}</Gate>{below}</{tag}>"


def boolean(tag, name, *operands, gate=""):
    listed = "".join(f"<Dependent name={quoteattr(one)}/>" for one in operands)
    copy = f"<Gate>{gate}</Gate>" if gate else ""
    return f"<{tag} name={quoteattr(name)}>{copy}<Dependents>{listed}</Dependents></{tag}>"


def scale(name, kind="linear", **settings):
    settings = settings or {"minRange": 0, "maxRange": 256}
    return (
        f"<transforms:{kind} {attributes('transforms:', **settings)}>"
        f"<data-type:parameter data-type:name={quoteattr(name)}/></transforms:{kind}>"
    )


def spillover_matrix(dyes, detectors, rows, **settings):
    content = ""
    for dye, row in zip(dyes, rows, strict=True):
        cells = "".join(
            f'<transforms:coefficient data-type:parameter="{name}" transforms:value="{value}"/>'
            for name, value in zip(detectors, row, strict=True)
        )
        content += (
            f'<transforms:spillover data-type:parameter="{dye}">{cells}</transforms:spillover>'
        )
    settings = attributes(**{"prefix": "Comp-", "suffix": ""} | settings)
    return f"<transforms:spilloverMatrix {settings}>{content}</transforms:spilloverMatrix>"


def keyword_list(keywords):
    listed = "".join(f"<Keyword {attributes(name=k, value=v)}/>" for k, v in keywords.items())
    return f"<Keywords>{listed}</Keywords>"


def sample(
    *populations, name="a.fcs", uri=None, identifier=1, scales=None, extra="", keywords=None
):
    scales = "".join([scale("X"), scale("Y")] if scales is None else scales)
    data_set = attributes(uri=f"file:/C:/lab/{name}" if uri is None else uri, sampleID=identifier)
    return (
        f"<Sample><DataSet {data_set}/>{extra}<Transformations>{scales}</Transformations>"
        f"{keyword_list(keywords or {})}<SampleNode {attributes(name=name, sampleID=identifier)}>"
        f"<Subpopulations>{''.join(populations)}</Subpopulations></SampleNode></Sample>"
    )


def flowjo(*samples, groups=None, version=("20.0", "10.8.1"), extra="", namespaces=NAMESPACES):
    nodes = ""
    for name, identifiers in (groups or {}).items():
        listed = "".join(f'<SampleRef sampleID="{one}"/>' for one in identifiers)
        nodes += (
            f'<GroupNode name="{name}"><Group><SampleRefs>{listed}</SampleRefs></Group></GroupNode>'
        )
    settings = attributes(version=version[0], flowJoVersion=version[1])
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<Workspace {settings} {namespaces}>'
        f"<Groups>{nodes}</Groups><SampleList>{''.join(samples)}</SampleList>{extra}</Workspace>"
    )


# FlowJo 9 for the Mac.


def mac_population(name, kind, x, y, points, *children, negated=None):
    corners = "".join(f'<Vertex x="{a}" y="{b}"/>' for a, b in points)
    settings = attributes(xAxisName=x, yAxisName=y, negated=negated)
    gate = f"<PolygonGate><{kind} {settings}><Polygon>{corners}</Polygon></{kind}></PolygonGate>"
    return f'<Population name="{name}">{gate}{"".join(children)}</Population>'


def mac_boolean(name, formula, *operands):
    listed = "".join(f"<String>{one}</String>" for one in operands)
    return (
        f'<Population name="{name}"><BooleanGate specification={quoteattr(formula)}>'
        f"<GatePaths><StringArray>{listed}</StringArray></GatePaths></BooleanGate></Population>"
    )


def mac(*populations):
    """X and Y are linear up to 256. Y spills half into X, and <X> has a table of squares."""
    parameters = "".join(
        f'<Parameter name="{n}" log="0" lowValue="0" highValue="256"/>' for n in "XY"
    )
    rows = "".join(
        f'<Channel name="{name}"><ChannelValue name="X" value="{x}"/>'
        f'<ChannelValue name="Y" value="{y}"/></Channel>'
        for name, x, y in (("X", 1, 0), ("Y", 0.5, 1))
    )
    table = ",".join(f"{step},{step**2}" for step in range(16))
    return (
        '<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE Workspace>'
        '<Workspace version="2.0" flowJoVersion="9.2"><SampleList>'
        f'<Sample sampleID="1" compensationID="1">{parameters}<SampleNode name="a.fcs">'
        f"{''.join(populations)}</SampleNode></Sample></SampleList><CompensationMatrices>"
        f'<CompensationMatrix name="M" prefix="&lt;" suffix="&gt;">{rows}</CompensationMatrix>'
        f'</CompensationMatrices><CalibrationTables><Table name="M &lt;X&gt;">{table}</Table>'
        "</CalibrationTables></Workspace>"
    )


# FACSDiva.


def diva_gate(
    path, kind="Region_Classifier", *, region=None, points=(), inputs=(), x="linear", count=0
):
    """``x`` is linear, log, or the negative value that a biexponential axis shows."""
    *parents, name = ["All Events", *path.split("/")]
    parent = "\\".join(parents)
    content = "".join(f"<input>All Events\\{one}</input>" for one in inputs)
    if region:
        corners = "".join(f'<point x="{a}" y="{b}"/>' for a, b in points)
        content += (
            f'<region xparm="X" yparm="Y" type="{region}_REGION"><points>{corners}</points>'
            "</region>"
            f"<is_x_parameter_log>{str(x != 'linear').lower()}</is_x_parameter_log>"
            f"<is_x_parameter_scaled>{str(isinstance(x, int)).lower()}</is_x_parameter_scaled>"
            f"<x_parameter_scale_value>{x if isinstance(x, int) else 0}</x_parameter_scale_value>"
        )
    return (
        f'<gate fullname="{parent}\\{name}" type="{kind}"><name>{name}</name>'
        f"<num_events>{count}</num_events><parent>{parent}</parent>{content}</gate>"
    )


def diva(*gates, events=0, inverse=None, on_worksheet=False):
    listed = (
        '<gates><gate fullname="All Events" type="EventSource_Classifier"><name>All Events</name>'
        f"<num_events>{events}</num_events></gate>{''.join(gates)}</gates>"
    )
    settings = ""
    for name, row in zip("XY", inverse or (), strict=False):
        cells = "".join(f"<compensation_coefficient>{v}</compensation_coefficient>" for v in row)
        settings += (
            f'<parameter name="{name}"><can_be_compensated>true</can_be_compensated>'
            f"<compensation>{cells}</compensation></parameter>"
        )
    return (
        '<bdfacs version="Version 8.0"><experiment name="E"><log_decades>5</log_decades>'
        f"<acquisition_worksheets><worksheet_template>{listed * on_worksheet}</worksheet_template>"
        '</acquisition_worksheets><specimen name="Blood"><tube name="T1">'
        "<data_filename>a.fcs</data_filename><instrument_settings>"
        f"<compensation_enabled>true</compensation_enabled>{settings}</instrument_settings>"
        f"{listed * (not on_worksheet)}</tube></specimen></experiment></bdfacs>"
    )
