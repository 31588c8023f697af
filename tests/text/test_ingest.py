import csv
import os

import pdfplumber
import pytest
import xlsxwriter
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from glu_fast.text import ingest
from glu_fast.text._keys import KeyIndex
from glu_serving.errors import GluError


def write_pdf(path, *pages, **settings):
    """A page is its text, or None for a scan."""
    canvas = Canvas(str(path), **settings)
    for page in pages:
        if page is None:
            canvas.drawImage(ImageReader(Image.new("L", (8, 8))), 0, 0, 400, 400)
        for number, line in enumerate((page or "").splitlines()):
            canvas.drawString(60, 780 - 16 * number, line)
        canvas.showPage()
    canvas.save()


def test_the_text_is_pdfplumbers(tmp_path):
    write_pdf(tmp_path / "a.pdf", "Yth. Panitia,\nkami anak-\nanak desa — café “ya”", "", "Halaman 3")
    with pdfplumber.open(tmp_path / "a.pdf") as document:
        expected = "\n".join(filter(None, (page.extract_text() for page in document.pages)))
    done = ingest(tmp_path, tmp_path / "out.csv")
    assert done.table.to_pylist() == [{"file": "a.pdf", "text": expected}] and not done.problems


def test_every_file_and_row_is_joined_or_named(cli, tmp_path):
    folder = tmp_path / "letters"
    (folder / "2023").mkdir(parents=True)
    for name in ("2023/Surat_222300020_Budi.PDF", "007.pdf", "11.pdf", "12.pdf", "13.pdf", "13 copy.pdf"):
        write_pdf(folder / name, f"letter {name}")
    write_pdf(folder / "21.pdf", "secret", encrypt="password")
    write_pdf(folder / "22.pdf", None)
    write_pdf(folder / "23.pdf", "first page", None)
    (folder / "24.pdf").write_bytes((folder / "11.pdf").read_bytes()[:300])
    (folder / "25.txt").write_bytes("café".encode("cp1252"))
    (folder / "26.txt").write_bytes("\ufeffcafé\r\nbaru".encode())
    (folder / "27.docx").write_text("x")
    (folder / ".DS_Store").write_text("x")
    keys = [222300020.0, 7, 12, "12", 13, 14, None, *range(21, 28)]
    with xlsxwriter.Workbook(folder / "labels.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([("Reg No", "row"), *((key, f"r{at}") for at, key in enumerate(keys, 1))]):
            sheet.write_row(number, 0, row)
    arguments = ["--label-sheet", folder / "labels.xlsx", "--key", "reg no", "--json"]
    summary = cli("ingest", folder, "-o", tmp_path / "out.csv", *arguments).json
    with open(tmp_path / "out.csv", newline="", encoding="utf-8") as file:
        rows = [(row["file"], row["text"], row["row"]) for row in csv.DictReader(file)]
    assert rows == [
        ("007.pdf", "letter 007.pdf", "r2"),
        ("2023/Surat_222300020_Budi.PDF", "letter 2023/Surat_222300020_Budi.PDF", "r1"),
        ("23.pdf", "first page", "r10"),
        ("26.txt", "café\nbaru", "r13"),
    ]
    assert {problem["item"]: problem["cause"].split(";")[0] for problem in summary["problems"]} == {
        "11.pdf": "no label row",
        "12.pdf": "its key is in several label rows",
        "13.pdf": "another file has the same key, 13",
        "13 copy.pdf": "another file has the same key, 13",
        "21.pdf": "encrypted PDF",
        "22.pdf": "image-only PDF",
        "23.pdf": "image-only page 2",
        "24.pdf": "damaged PDF",
        "25.txt": "not utf-8 text",
        "27.docx": "not a PDF or text file",
        "label row 3: 12": "repeated key",
        "label row 4: 12": "repeated key",
        "label row 6: 14": "no file",
        "label row 7": "empty key",
        "label row 14: 27": "no file",
    }


@pytest.mark.parametrize(
    ("keys", "name", "expected"),
    [
        (["222300020.0", "222300025.0"], "2023_222300025 (1)", 1),
        (["222300020,00"], "222300020", 0),
        (["222,300,020", "222,300,025"], "surat 222300025", 1),
        (["7", "007"], "007", 1),
        (["7", "007"], "07", None),
        (["1", "12"], "112", None),
        (["1", "2"], "99 (1)", None),
        (["1", "2"], "1_2", None),
        (["1.000", "2.000"], "1", None),
        (["A-7", "B-7"], "letter b007", 1),
        (["Budi", "Ani"], "Budi Santoso", None),
        (["Budi", "Budi Santoso"], "budi_santoso", 1),
        (["a.pdf", "b.pdf"], "b", 1),
        (["2.22E+08"], "222300020", None),
    ],
)
def test_a_name_finds_its_row_or_none(keys, name, expected):
    rows, cause = KeyIndex(keys).find(name)
    assert (None if cause else rows[0]) == expected


def test_a_pattern_settles_a_name_with_several_numbers():
    assert KeyIndex(["1", "2"], r"no(\d+)").find("1_no2") == ([1], "")


def test_workers_give_the_same_table(tmp_path, monkeypatch):
    (tmp_path / "in").mkdir()
    for number in range(9):
        write_pdf(tmp_path / "in" / f"{number}.pdf", f"letter {number}")
    (tmp_path / "in" / os.fsdecode(b"caf\xe9.txt")).write_text("odd name")
    alone = ingest(tmp_path / "in", tmp_path / "a.csv", n_jobs=1)
    monkeypatch.setattr("glu_fast.text._documents._SECONDS_ALONE", 0)
    assert ingest(tmp_path / "in", tmp_path / "b.csv", n_jobs=2) == alone and len(alone.table) == 10


def test_mistakes_are_named_and_nothing_is_written(tmp_path):
    with pytest.raises(GluError, match="holds no"):
        ingest(tmp_path, tmp_path / "out.csv")
    (tmp_path / "1.txt").write_text("a letter")
    (tmp_path / "labels.csv").write_text("id,a\n2,1\n")
    for settings, message in [({}, "one of id, a"), ({"key": "nr"}, "no column 'nr'"), ({"key": "id"}, "no label row")]:
        with pytest.raises(GluError, match=message):
            ingest(tmp_path, tmp_path / "out.csv", label_sheet=tmp_path / "labels.csv", **settings)
    assert not (tmp_path / "out.csv").exists()
