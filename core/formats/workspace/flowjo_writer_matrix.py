"""A spillover matrix, or spectra, as FlowJo writes and names it."""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np

from ...cytometry.compensation import Compensation
from .flowjo_axes import Matrix
from .writing import Node, add, put


def output_names(matrix: Compensation, written: Compensation | None) -> Sequence[str]:
    """FlowJo names a compensated parameter after its detector, unless its own matrix does not."""
    return matrix.outputs if written and written.outputs == matrix.outputs else matrix.places


def are_alike(matrix: Compensation, written: Compensation | None) -> bool:
    """Whether two matrices differ only in their names. No ``written`` one stands for the file's."""
    ordered = np.array(matrix.matrix)[:, _columns_written(matrix)]
    return written is None or any(
        np.array_equal(m, written.matrix) for m in (matrix.matrix, ordered)
    )


def _columns_written(matrix: Compensation) -> list[int]:
    """Spectra begin with the detectors that their dyes are called after, as in FlowJo's files."""
    names = dict.fromkeys([*(matrix.places if matrix.unmixes else ()), *matrix.detectors])
    return [matrix.detectors.index(name) for name in names]


def add_matrix(holder: Node, matrix: Compensation, marks: Matrix) -> Node:
    element = add(holder, "transforms:spilloverMatrix", prefix=marks.prefix, suffix=marks.suffix)
    spectral = int(matrix.unmixes)
    put(element, spectral=spectral, weightOptAlgorithmType="OLS", editable=1, status="FINALIZED")
    parameters = add(element, "data-type:parameters")
    for place, spectrum in zip(matrix.places, matrix.matrix, strict=True):
        add(parameters, "data-type:parameter", "data-type:", name=place.replace("/", "_"))
        row = add(element, "transforms:spillover", "data-type:", parameter=place.replace("/", "_"))
        for column in _columns_written(matrix):
            entry = add(row, "transforms:coefficient", "transforms:", value=spectrum[column])
            put(entry, "data-type:", parameter=matrix.detectors[column].replace("/", "_"))
    return element


def share_stored_scales(root: Node, old: str | None, new: str) -> None:
    """FlowJo also keeps a matrix's scales with the cytometer. A new matrix gets the old one's."""
    for store in root.iterfind("Cytometers/*/TransformStore"):
        entries = {entry.get("matrixId"): entry for entry in store}
        if old in entries and new not in entries:
            store.append(put(deepcopy(entries[old]), matrixId=new))
