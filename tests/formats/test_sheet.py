import datetime

import openpyxl
import pytest

from gatescope.core.cohort.loading.sheets import filled_in
from gatescope.core.errors import InputError
from gatescope.core.formats.sheet import read_sheet

CLEAN = "sample,site,date,dose\n007,Orléans,2024-01-25,1.5\nNA,Yale,2024-02-03,20\n"
EXPECTED = {
    "sample": ["007", "NA"],
    "site": ["Orléans", "Yale"],
    "date": ["2024-01-25", "2024-02-03"],
    "dose": ["1.5", "20"],
}


@pytest.fixture
def read(tmp_path):
    def read_text(text, encoding="utf-8", **options):
        (tmp_path / "samples.csv").write_bytes(text.encode(encoding))
        return read_sheet(tmp_path / "samples.csv", **options)

    return read_text


def values(sheet):
    return filled_in(sheet.table.set_index("sample"), ()).reset_index().to_dict("list")


def dated(first, second):
    return CLEAN.replace("2024-01-25", first).replace("2024-02-03", second)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("1.5", "1,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n,,,\n\n"),
        "Samples\n\n" + CLEAN,
        "Myeloma study,,,\nExported,2024-03-01,,\n" + CLEAN,
        '"","sample","site","date","dose"\n"1","007","Orléans",2024-01-25,1.5\n'
        '"2","NA","Yale",2024-02-03,20\n',
        "sample\tsite\tdate\tdose\n1\t007\tOrléans\t2024-01-25\t1.5\n2\tNA\tYale\t2024-02-03\t20\n",
        CLEAN.replace("sample,site,date,dose", "Sample ID,SITE,Date,Dose "),
        CLEAN.replace("sample", "File").replace("007", "007.fcs").replace("NA", "NA.FCS"),
        CLEAN + CLEAN,
        CLEAN + "Total,,,21.5\n",
        CLEAN.replace("é", "e\u0301"),
        dated("25/01/2024", "03/02/2024"),
        dated("1/25/24", "2/3/24"),
        dated("25.01.2024", "3.2.2024"),
        dated("25-Jan-24", "03-FEB-2024"),
        dated('"January 25, 2024"', "3 février 2024"),
        dated("2024-01-25 13:05:00", "2024/02/03"),
        dated("20240125", "20240203"),
        dated("45316", "45325"),
    ],
)
def test_spellings_of_one_sheet(read, text):
    assert values(read(text)) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_encodings(read, encoding):
    assert values(read(CLEAN, encoding)) == EXPECTED


def test_excel(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    page = book.create_sheet()
    page.append(["Myeloma study"])
    page.append([])
    page.append(["Sample", "Site", "Date", "Dose"])
    page.append([7, "Orléans", datetime.datetime(2024, 1, 25), 1.5])
    page.append(["NA", "Yale", datetime.date(2024, 2, 3), 20.0])
    page["A4"].number_format = "000"
    book.save(tmp_path / "samples.xlsx")
    assert values(read_sheet(tmp_path / "samples.xlsx")) == EXPECTED
    (tmp_path / "samples.xlsx").write_text(CLEAN, encoding="utf-8")
    with pytest.raises(InputError, match="Excel workbook"):
        read_sheet(tmp_path / "samples.xlsx")


def test_rows_take_the_names_of_the_studys_samples(read):
    text = "Sample ID,File\n1,7\n2,p1.FCS\n3,C:\\data\\P2.fcs\n4,tube\n5,day2\\tube.fcs\n"
    sheet = read(text, samples=["007", "P1", "P2", "day1/tube", "day2/tube", "day3/tube"])
    assert sheet.table["sample"].tolist() == ["007", "P1", "P2", "tube", "day2/tube"]
    assert sheet.table["sample id"].tolist() == list("12345")


def test_a_column_of_any_title_may_name_the_samples(read):
    assert read("batch,tube\n1,a\n2,b\n", samples=["a", "b"]).table["sample"].tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("patient,batch\na,1\n", "called 'sample'"),
        ("sample,batch\na,1\na.fcs,2\n", "sample a has 2 rows"),
        ("sample,batch\na,1\nb,2,3\nc,4\n", "Line 3"),
        ('sample,batch\na,"1\nb,2\nc,4\n', "quote"),
    ],
)
def test_refusals(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
