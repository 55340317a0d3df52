"""The elements in which Gating-ML and FlowJo write a scale."""

from xml.etree.ElementTree import Element

from ...cytometry.transforms import Arcsinh, Biex, Hyperlog, Linear, Log, Logicle, Transform
from .document import number


def log_scale(bottom: float, decades: float) -> Log:
    """The logarithmic scale that starts at ``bottom``."""
    return Log(bottom * 10 ** min(decades, 100), decades)


def read_scale(element: Element) -> Transform:
    """The transform that an element describes, or `ValueError`."""
    match element.tag:
        case "linear":
            return Linear(number(element, "minRange", 0), number(element, "maxRange"))
        case "flin":
            return Linear(-number(element, "A", 0), number(element, "T"))
        case "log":
            return log_scale(number(element, "offset"), number(element, "decades"))
        case "flog":
            return Log(number(element, "T"), number(element, "M"))
        case "biex":  # Its length is that of the plot in pixels, and does not change the curve.
            return Biex(*(number(element, key) for key in ("maxRange", "width", "pos", "neg")))
        case "logicle" | "hyperlog":
            top, width, decades = (number(element, key) for key in "TWM")
            scale = Logicle if element.tag == "logicle" else Hyperlog
            return scale(top, width, decades, number(element, "A", 0))
        case "fasinh":
            top, decades = number(element, "T"), number(element, "M")
            return Arcsinh.from_decades(top, decades, number(element, "A", 0))
    raise ValueError(f"its scale, '{element.tag}', is not one that is read")
