"""Tables as spreadsheets save them, and as people type them."""

import datetime

import openpyxl
import pytest

from zoo_core import InputError
from zoo_core.base.tables import path_in, read_table
from zoo_core.datasets import label_maps, read_manifest

IMAGE = {"image": ()}


def cells(path):
    return [row.cells for row in read_table(path, IMAGE)]


@pytest.mark.parametrize(("encoding", "separator"), [("cp1252", ";"), ("utf-16", "\t"), ("utf-8-sig", ",")])
def test_excels_kinds_of_text(tmp_path, encoding, separator):
    text = 'Image,Größe\r\ngenou é.nii,"5 €\nor so"\r\n'.replace(",", separator)
    (tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert cells(tmp_path / "a.txt") == [{"image": "genou é.nii", "Größe": "5 €\nor so"}]


def test_a_workbook_gives_its_cells_as_they_are_shown(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me"])
    sheet = workbook.create_sheet("Scans")
    for row in (
        ["Knees"],
        [],
        ["IMAGE", "id", "date", "bmi"],
        ["a.nii", 42, datetime.date(2020, 3, 5), 24.5],
    ):
        sheet.append(row)
    sheet["B4"].number_format = "0000"
    workbook.save(tmp_path / "a.XLSX")
    assert cells(tmp_path / "a.XLSX") == [
        {"image": "a.nii", "id": "0042", "date": "2020-03-05", "bmi": "24.5"}
    ]
    workbook.copy_worksheet(sheet)
    workbook.save(tmp_path / "a.XLSX")
    with pytest.raises(InputError, match="the sheets 'Scans' and 'Scans Copy' each hold"):
        cells(tmp_path / "a.XLSX")
    (tmp_path / "a.XLSX").write_text("image\na.nii")
    with pytest.raises(InputError, match="cannot be read as an Excel workbook"):
        cells(tmp_path / "a.XLSX")


@pytest.mark.parametrize(
    "text",
    [
        'image,note\na.nii,"left\nb.nii,x\nc.nii,y\n',
        'image,note\na.nii,"left\nb.nii,x\nc.nii,5"\nd.nii,z\n',
        'image,note,more\na.nii,"left\nb.nii\n',
        'image\n"a.nii\nb.nii"\n',
        'image,note\na.nii,"left\n' + "b.nii,x\n" * 30_000,
    ],
    ids=["open", "closed later", "short rows", "one column", "long"],
)
def test_a_stray_quote_swallows_no_rows(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match="line 2: a quote"):
        cells(tmp_path / "a.csv")


@pytest.mark.parametrize("cell", ["~$scan.nii", "~nobody-at-all/a.nii", "x" * 5000])
def test_any_cell_is_a_path(tmp_path, cell):
    assert path_in(tmp_path / "a.csv", cell) == tmp_path / cell


@pytest.mark.parametrize("heading", ["set", "Subset", "usage"])
def test_the_split_is_found_under_another_heading(tmp_path, heading):
    (tmp_path / "a.csv").write_text(f"image,labels,{heading}\na.nii,b.nii,Training\nc.nii,d.nii,test\n")
    assert [item.split for item in read_manifest(tmp_path / "a.csv")] == ["Training", "test"]


def test_a_split_in_a_workbook_is_obeyed(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["file", "subject", "Set"]), workbook.active.append(["a.nii", 7, "test"])
    workbook.save(tmp_path / "Split.xlsx")
    assert [(item.name, item.person, item.split) for item in label_maps(tmp_path)] == [("a", "7", "test")]
