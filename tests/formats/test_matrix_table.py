import pandas as pd
import pytest

from gatescope.core.errors import InputError
from gatescope.core.formats.matrix_table import read_matrix_table
from support.spectral import AURORA, SPECTRA


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "m.csv").write_text(text, encoding="utf-8")
        return read_matrix_table(tmp_path / "m.csv")

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        '"","A-A","B-A"\n"A-A",1,0.125\n"B-A",0.02,1\n',
        "A-A,B-A\n1,0.125\n0.02,1\n",
        "A-A,B-A\nA-A,1,0.125\nB-A,0.02,1\n",
        ",A-A,B-A\n1,1,0.125\n2,0.02,1\n",
        "Dye,A-A,B-A,remark\nB-A,0.02,1,new lot\nA-A,1,0.125,\n",
        "Matrix of May\n\n;A-A;B-A\nFITC;100%;12,5%\nPE;2%;100%\n",
        ",A-A :: CD3,B-A :: CD4\nA-A :: CD3,1,0.125\nB-A :: CD4,0.02,1\n",
    ],
)
def test_spellings_of_one_matrix(read, text):
    matrix = read(text)
    assert (matrix.detectors, matrix.matrix) == (("A-A", "B-A"), ((1, 0.125), (0.02, 1)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("A,B\n1.05,-0.3\n-0.2,1.05\n", "inverse"),
        ("A,B\n1,1\n1,1\n", "singular"),
        ("A,B,C\n1,0,0\n0,1,0\n", "2 rows for 3"),
        (",A,B\nA,1,\nB,0,1\n", "no number"),
        (",A,B\nA,1,0\nC,0,1\nA,0,1\n", "3 rows for 2"),
        (",A,B,C\nA,1,0,0\nBx,0,1,0\n", "No column is called 'Bx'"),
        ("A,B\n1,0.1\n0.2,11\n", "11 for B, and not 1"),
    ],
)
def test_refusals(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_channel_that_only_receives_needs_no_row(read):
    matrix = read(",A,B,C\nC,0.1,0.2,1\nA,1,0.3,0\n")
    assert (matrix.outputs, matrix.matrix) == (("A", "C"), ((1, 0.3, 0), (0.1, 0.2, 1)))


def test_flowjos_mtx_is_read_although_it_declares_no_namespace(tmp_path):
    rows = {"FITC-A": (1, 0.125), "PE-A": (0.02, 1)}
    text = '<?xml version="1.0" encoding="UTF-8"?>\n<gating:gatingML><transforms:spilloverMatrix>'
    for dye, shares in rows.items():
        text += f'<transforms:spillover data-type:parameter="{dye}">'
        for detector, share in zip(rows, shares, strict=True):
            text += f'<transforms:coefficient data-type:parameter="{detector}" '
            text += f'transforms:value="{share}"/>'
        text += "</transforms:spillover>"
    (path := tmp_path / "a.MTX").write_text(
        text + "</transforms:spilloverMatrix></gating:gatingML>"
    )
    matrix = read_matrix_table(path)
    assert dict(zip(matrix.detectors, matrix.matrix, strict=True)) == rows
    path.write_text("<gatingML/>")
    with pytest.raises(InputError, match="holds no spillover matrix"):
        read_matrix_table(path)


@pytest.mark.parametrize(
    "text",
    [
        "dye,A-A,B-A,C-A\nCD3 PB,1,0.25,0\nCD4 PE,0.02,0.5,1\n",
        "Spectra\n;A-A;B-A;C-A\nCD3 PB;100%;25%;0%\nCD4 PE;2%;50%;100%\n",
        ",A-A,B-A,C-A,lot\nCD3 PB,8000,2000,0,new\nCD4 PE,1000,25000,50000,new\n",
    ],
)
def test_spellings_of_spectra(read, text):
    matrix = read(text)
    assert (matrix.outputs, matrix.matrix) == (("CD3 PB", "CD4 PE"), ((1, 0.25, 0), (0.02, 0.5, 1)))


def test_spectra_in_columns_or_named_as_flowjo_does_are_read_and_a_slip_is_refused(read):
    table = pd.DataFrame([*SPECTRA.values()], list(SPECTRA), AURORA).round(4)
    expected = read(table.to_csv())
    assert expected.matrix == tuple(map(tuple, table.values)) and read(table.T.to_csv()) == expected
    titles = [f"{peak} :: {dye}" for dye, peak in table.idxmax(axis=1).items()]
    assert read(table.set_axis(titles).to_csv()) == expected
    with pytest.raises(InputError, match="gives each spectrum a name"):
        read(table.to_csv(index=False))
    table.loc["PE", "V3-A"] = 25
    with pytest.raises(InputError, match="PE reaches 25 in V3-A"):
        read(table.to_csv())
