import pytest

from gatescope.core.errors import InputError
from gatescope.core.formats.matrix_table import read_matrix_table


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
