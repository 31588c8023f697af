import csv
import datetime
import gzip
import io
import json
import random
import subprocess
import sys

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from glu_fast import GluError
from glu_fast.tables import ReadOptions, TableWriter, read_dataset, read_table, write_table
from glu_fast.tables.formats._quotes import Quotes

CLEAN = 'id,text,food,price\n007,"Good, cheap café",1,1\n008,NA,0,0\n009,too dear,0,1\n'
ROWS = [("Good, cheap café", {"food", "price"}), ("NA", set()), ("too dear", {"price"})]
AWKWARD = [
    "007",
    "1.50",
    "NA",
    "null",
    "",
    " a ",
    'say "hi"',
    '"',
    "a,b;c\td",
    "one\ntwo\r\nthree",
    "=1+1",
    "😀 \\ é",
    "<r>x</r>",
    "_x0041_",
    "2020-01-01",
]


def workbook(path, *sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for at, rows in enumerate(sheets):
        sheet = book.create_sheet(f"Sheet {at + 1}")
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "\n\n" + CLEAN.replace("\n", "\n\n") + "  \n",
        CLEAN.replace("\n", "\n,,,\n"),
        CLEAN.replace("\n", ",,\n"),
        "Survey 2024\n\n" + CLEAN,
        "Survey 2024,,,\nExported,today,,\n,,,\n" + CLEAN,
        "sep=;\nid;text;food;price\n007;Good, cheap café;1;1\n008;NA;0;0\n009;too dear;0;1\n",
        CLEAN.replace(",", "\t").replace("Good\t", "Good,"),
        CLEAN.replace("008", "id,text,food,price\n008"),
    ],
)
def test_csv_as_people_save_it(file, read, content):
    assert read(file(content)) == ROWS
    assert read_table(file(content)).arrow["id"].to_pylist() == ["007", "008", "009"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings(file, read, tmp_path, encoding):
    path = file(CLEAN.encode(encoding))
    with pytest.raises(GluError, match="--encoding"):
        read(path)
    assert read(path, encoding=encoding) == ROWS
    table = read_table(path, ReadOptions(encoding=encoding))
    write_table(tmp_path / "out.csv", table.arrow, like=table.layout)
    assert (tmp_path / "out.csv").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", CLEAN + '010,"never closed,1,0\n011,x y,0,0\n', "line 5, a quote is never closed"),
        ("a.csv", CLEAN + '010,"Great" hotel,1,0\n', "line 5, text follows a closing"),
        ("a.csv", CLEAN + "010,one, two,1,0\n", "line 5 has 5 cell"),
        ("a.csv", CLEAN + ",Total,1,2\n", "totals"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.csv", "", "empty"),
        ("a.csv", "\n \n", "empty"),
        ("a.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot be read"),
        ("a.jsonl", '{"text": "a b", "label": "x"}\n\n{"text": "c\n', "line 3 is not one JSON object"),
        ("a.jsonl", '{"text": "a b", "label": "x"}\nnull\n', "line 2 is not one JSON object"),
        ("a.jsonl", "\n\n", "empty|no rows"),
        ("a.jsonl", b'{"text": "caf\xe9", "label": "x"}\n', "--encoding"),
        ("a.json", '[{"text": "a b", "label": "x"},\n', "closing"),
        ("a.json", "[]", "no rows"),
        ("a.parquet", CLEAN, "cannot be read"),
        ("a.xlsx", CLEAN, "not an xlsx workbook"),
        ("a.dat", CLEAN, "--format"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(file, read, name, content, message):
    with pytest.raises(GluError, match=f"{name}.*({message})"):
        read(file(content, name))


def test_format_overrides_the_extension(file, read):
    assert read(file(CLEAN, "a.dat"), format="csv") == read(file(CLEAN, "a.txt")) == ROWS


def test_one_column_of_texts(file):
    for name, content in [("a.txt", "text\nwell, fine\nso, so\n"), ("a.csv", 'review\n"well, fine"\n"so, so"\n')]:
        assert read_dataset(file(content, name), need_labels=False).texts.to_pylist() == ["well, fine", "so, so"]
    with pytest.raises(GluError, match="--no-header"):
        read_dataset(file("nice room\nso so\n", "a.csv"), need_labels=False)


def test_tsv_without_quoting(file, read, tmp_path):
    path = file('text\tlabel\n"Great" hotel\tx\n"never closed\ty\nsaid "so"\tx\n', "a.tsv")
    assert [text for text, _ in read(path)] == ['"Great" hotel', '"never closed', 'said "so"']
    table = read_table(path)
    write_table(tmp_path / "out.tsv", table.arrow, like=table.layout)
    assert (tmp_path / "out.tsv").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(("name", "rows"), [("goemotions/train.tsv", 43_410), ("smsa/train_preprocess.tsv", 11_000)])
def test_published_tsv_files_come_back_byte_for_byte(data, tmp_path, name, rows):
    table = read_table(data / name, ReadOptions(header=False))
    write_table(tmp_path / "out.tsv", table.arrow, like=table.layout)
    assert len(table.arrow) == rows
    assert (tmp_path / "out.tsv").read_bytes() == (data / name).read_bytes()


def test_quotes_agree_with_the_csv_module():
    chance = random.Random(0)
    for _ in range(3_000):
        text = "".join(chance.choices('"",\na', k=chance.randint(1, 12)))
        quotes = Quotes(text.encode(), ",")
        try:
            rows = list(csv.reader(io.StringIO(text, newline=""), strict=True))
        except csv.Error:
            assert len(quotes.broken) or quotes.unclosed, text
            continue
        assert not len(quotes.broken) and not quotes.unclosed, text
        end = quotes.last_row_end()
        assert list(csv.reader(io.StringIO(text[:end], newline=""))) == (rows if text.endswith("\n") else rows[:-1])


@pytest.mark.parametrize(
    "extension", [".csv", ".tsv", ".csv.gz", ".parquet", ".jsonl", ".jsonl.gz", ".json", ".xlsx", ""]
)
def test_round_trip(tmp_path, extension):
    table = pa.table({"key": [f"k{at}" for at in range(len(AWKWARD))], 'a "b", c': AWKWARD})
    write_table(tmp_path / f"out{extension}", table)
    found = read_table(tmp_path / f"out{extension}").arrow
    assert {name: [cell or "" for cell in cells] for name, cells in found.to_pydict().items()} == table.to_pydict()


def test_other_programs_read_the_output(tmp_path):
    rows = [
        {"text": text, "n": at, "x": at / 3, "tags": ["a", text], "o": {"k": [at / 2, None]} if at else None}
        for at, text in enumerate([*AWKWARD, "\0\x1b"])
    ]
    for name in ("out.csv", "out.jsonl", "out.json", "out.parquet"):
        write_table(tmp_path / name, pa.Table.from_pylist(rows))
    assert (
        json.loads((tmp_path / "out.json").read_bytes()) == pq.read_table(tmp_path / "out.parquet").to_pylist() == rows
    )
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_bytes().splitlines())) == rows
    with open(tmp_path / "out.csv", encoding="utf-8", newline="") as stream:
        assert [(row["text"], json.loads(row["tags"])) for row in csv.DictReader(stream)] == [
            (r["text"], r["tags"]) for r in rows
        ]


def test_json_of_mixed_types(file, read):
    lines = [
        {"id": 1, "text": "a b", "labels": "x"},
        {"id": "b2", "text": "c d", "labels": ["x", "y"]},
        {"text": "e f", "labels": float("nan")},
    ]
    assert read(file("\n".join(map(json.dumps, lines)), "a.jsonl")) == [
        ("a b", {"x"}),
        ("c d", {"x", "y"}),
        ("e f", set()),
    ]


def test_json_keeps_dates_and_large_numbers(file):
    table = read_table(
        file('{"day": "2020-01-01", "n": 12345678901234567890123}\n{"day": "2020-01-02", "n": 1}\n', "a.jsonl")
    )
    assert table.arrow.to_pydict() == {"day": ["2020-01-01", "2020-01-02"], "n": ["12345678901234567890123", "1"]}


@pytest.mark.parametrize(
    "line",
    ["__label__a  __label__b\tone  two ", "one  two __label__a __label__b", "__label__a\xa0__label__b\xa0one  two"],
)
def test_fasttext(file, read, line):
    path = file(f"{line}\r\n\r\nno label\r\n__label__c#\r\n", "a.txt")
    assert read(path) == [("one  two", {"a", "b"}), ("no label", set()), ("", {"c#"})]


def test_workbook_types_survive(tmp_path, read):
    day = datetime.datetime(2024, 2, 1)
    rows = [
        ["id", "text", "food", "price", "day", "score"],
        ["007", "NA", 1, True, day, 0.1 + 0.2],
        ["008", "=A1 b", None, False, day, 2],
    ]
    path = workbook(tmp_path / "a.xlsx", [["Survey"], [], *rows[:2], [], rows[2]], [["A note"]])
    book = openpyxl.load_workbook(path)
    book.active["B6"].data_type = "s"
    book.save(path)
    assert read(path, labels="food,price") == [("NA", {"food", "price"}), ("=A1 b", set())]
    table = read_table(path)
    write_table(tmp_path / "out.xlsx", table.arrow, like=table.layout)
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert list(sheet.values) == list(map(tuple, [rows[0], [*rows[1][:5], pytest.approx(0.3)], rows[2]]))
    assert sheet["B3"].data_type == "s"


def test_na_in_a_number_column_is_kept(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [["text", "n"], ["a b", 1], ["c d", "NA"], ["null", 222300020]])
    assert read_table(path).arrow.to_pydict() == {"text": ["a b", "c d", "null"], "n": ["1", "NA", "222300020"]}


@pytest.mark.parametrize("cell", ["#DIV/0!", "#N/A", "NaN"])
def test_an_error_cell_is_not_a_zero(tmp_path, read, cell):
    path = workbook(
        tmp_path / "a.xlsx", [["Title"], ["text", "a", "b"], ["a b", 1, 0], ["c d", cell, 1], ["e f", 0, 1]]
    )
    with pytest.raises(GluError, match=f"data row 2: column 'a' holds '{cell}'"):
        read(path)


def test_sheets(tmp_path, read):
    path = workbook(tmp_path / "a.xlsx", [["text", "label"], ["a b", "x"]], [["text", "label"], ["c d", "y"]])
    with pytest.raises(GluError, match=r"Sheet 1, Sheet 2\. Choose one with --sheet"):
        read(path)
    assert read(path, sheet="sheet 2") == read(path, sheet="2") == [("c d", {"y"})]


def test_limits(file, read, tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "stray"
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(GluError, match="XFD1048576, past the limit"):
        read(tmp_path / "far.xlsx")
    monkeypatch.setattr("glu_fast.tables.formats.excel.MAX_WORKBOOK_BYTES", 10_000)
    with pytest.raises(GluError, match="unpacks to over"):
        read(workbook(tmp_path / "a.xlsx", [["text"], ["a" * 20_000]]))
    with pytest.raises(GluError, match=r"data row 2: .* over 16 MB"):
        read(file("text,label\na b,x\n" + "a" * (17 << 20) + ",y\n"))


@pytest.mark.parametrize(
    ("name", "columns", "message"),
    [
        ("out.xlsx", {"text": ["😀" * 17_000]}, "32,767 characters"),
        ("out.txt", {"labels": [["a"]], "text": ["b"], "id": ["1"]}, "only a list of labels and a text"),
        ("out.txt", {"labels": [["a b"]], "text": ["b"]}, "cannot hold a space"),
        ("out.txt", {"labels": [["a"]], "text": ["b\nc"]}, "line break"),
        ("out.doc", {"text": ["a"]}, "end the name in"),
    ],
)
def test_a_write_that_would_lose_something_is_refused(tmp_path, name, columns, message):
    with pytest.raises(GluError, match=message):
        write_table(tmp_path / name, pa.table(columns))
    assert not list(tmp_path.iterdir())


def test_output_is_whole_or_absent(file, tmp_path):
    path, table = file(CLEAN), pa.table({"text": ["a"]})
    with pytest.raises(GluError, match="overwrite the input"):
        write_table(path, table, inputs=[path], force=True)
    with pytest.raises(GluError, match="--force"):
        write_table(path, table)
    with pytest.raises(KeyboardInterrupt), TableWriter(path, force=True) as writer:
        writer.write(table)
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == CLEAN.encode()


def test_a_new_folder_of_shards_replaces_only_shards_that_were_written_here(tmp_path, monkeypatch):
    table, out = pa.table({"text": [f"row {at}" for at in range(9)]}), tmp_path / "out"
    with monkeypatch.context() as small:
        for name in ("_writer.BLOCK_BYTES", "formats.parquet._ROW_GROUP_BYTES", "formats.parquet._SHARD_BYTES"):
            small.setattr(f"glu_fast.tables.{name}", 1)
        write_table(out, table)
    assert len(list(out.glob("part-*"))) == 9
    write_table(out, table[:2], force=True)
    assert read_table(out).arrow == table[:2]
    write_table(out / "part-00007.parquet", table)
    with pytest.raises(GluError, match=r"holds part-00007\.parquet, which"):
        write_table(out, table[:1], force=True)
    assert len(read_table(out).arrow) == 11


def test_reading_and_writing_import_no_heavy_library(file, tmp_path):
    script = """
import sys
from glu_fast.tables import read_dataset, write_table
data = read_dataset(sys.argv[1])
for name in ("a.parquet", "a.jsonl", "a.json", "a.tsv"):
    write_table(f"{sys.argv[2]}/{name}", data.table)
    assert read_dataset(f"{sys.argv[2]}/{name}").texts == data.texts
print(sorted({"pandas", "scipy", "sklearn", "matplotlib", "numba"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script, file(CLEAN), tmp_path], text=True).strip() == "[]"
