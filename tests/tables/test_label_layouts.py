import csv
import io
import json
import random

import numpy as np
import pyarrow as pa
import pytest

from glu_fast import GluError
from glu_fast.tables import ReadOptions, read_dataset

NAMES = ["c#", "asp.net", "food and drink", "007", "NA", "nan", "Café", "日本語", "it's", "a-b", "x/y", "$5"]


def as_csv(header, rows):
    stream = io.StringIO()
    csv.writer(stream).writerows([header, *rows])
    return stream.getvalue()


def truth(seed, rows=60):
    chance = random.Random(seed)
    names = chance.sample(NAMES, chance.randint(4, len(NAMES)))
    return chance, names, [chance.sample(names, chance.randint(0, 3)) for _ in range(rows)]


def expected(sets):
    return [(f"text number {at}", set(names)) for at, names in enumerate(sets)]


CELLS = {
    "comma": ",".join,
    "spaced": lambda names: " " + " , ".join(names) + " ",
    "semicolon": lambda names: "".join(f"{name}; " for name in names),
    "bar": "|".join,
    "lines": "\n".join,
    "json": json.dumps,
    "python": repr,
    "tuple": lambda names: repr(tuple(names)),
    "set": lambda names: repr(set(names)),
    "numpy": lambda names: str(np.array(names)),
    "numpy scalars": lambda names: repr(list(np.array(names))),
    "unquoted": lambda names: f"[{', '.join(names)}]",
    "postgres": lambda names: "{" + ",".join(f'"{name}"' if " " in name else name for name in names) + "}",
    "json object": lambda names: json.dumps({"NA": 0} | dict.fromkeys(names, 1.0)),
    "python object": lambda names: repr(dict.fromkeys(names, True)),
}


@pytest.mark.parametrize("style", CELLS)
@pytest.mark.parametrize("seed", range(3))
def test_one_column_of_names(file, read, style, seed):
    _, _, sets = truth(seed)
    if style in ("unquoted", "postgres"):
        sets = [[name for name in names if name != "nan"] for names in sets]  # unquoted, it is a gap
    path = file(as_csv(["text", "tags"], [[f"text number {at}", CELLS[style](names)] for at, names in enumerate(sets)]))
    assert read(path) == expected(sets)


@pytest.mark.parametrize("seed", range(8))
def test_flag_columns_in_any_spelling(file, read, seed):
    chance, names, sets = truth(seed)
    ones, zeros = ["1", "1.0", "TRUE", "yes", " 1 ", "x", "1,0", "1E+00"], ["0", "0.0", "False", "NO", "", " "]
    rows = [
        [at, f"text number {at}", *(chance.choice(ones if n in s else zeros) for n in names)]
        for at, s in enumerate(sets)
    ]
    assert read(file(as_csv(["id", " TEXT", *(f" {name} " for name in names)], rows))) == expected(sets)


@pytest.mark.parametrize("header", [["label 1", "label 2", "label 3"], ["first", "second", "third"]])
@pytest.mark.parametrize("gap", ["", "none"])
@pytest.mark.parametrize("seed", range(3))
def test_slot_columns(file, read, seed, header, gap):
    _, _, sets = truth(seed)
    rows = [[f"text number {at}", *[*names, gap, gap, gap][:3]] for at, names in enumerate(sets)]
    assert read(file(as_csv(["text", *header], rows)), absent=gap or None) == expected(sets)


@pytest.mark.parametrize("style", ["ids", "spaced ids", "float ids", "vector", "numpy vector"])
@pytest.mark.parametrize("seed", range(3))
def test_ids_with_a_names_file(file, read, seed, style):
    _, names, sets = truth(seed)
    write = {
        "ids": lambda ids: ",".join(map(str, ids)),
        "spaced ids": lambda ids: " ".join(map(str, ids)),
        "float ids": lambda ids: str([float(at) for at in ids]),
        "vector": lambda ids: str([int(at in ids) for at in range(len(names))]),
        "numpy vector": lambda ids: str(np.array([float(at in ids) for at in range(len(names))])),
    }[style]
    rows = [[f"text number {at}", write([names.index(name) for name in found])] for at, found in enumerate(sets)]
    path, names_file = file(as_csv(["text", "labels"], rows)), file("\ufeff" + "\r\n".join(names) + "\r\n", "names.txt")
    assert read(path, label_names=names_file) == expected(sets)
    assert read_dataset(path, ReadOptions(label_names=names_file)).labels.names == tuple(names)


@pytest.mark.parametrize("form", ["list", "large list", "struct", "map", "bool", "float", "dictionary"])
def test_typed_columns(read, form):
    _, names, sets = truth(5)
    columns = {
        "list": lambda: {"labels": pa.array([found or None for found in sets])},
        "large list": lambda: {"labels": pa.array(sets, pa.large_list(pa.large_string()))},
        "struct": lambda: {"cats": pa.array([dict.fromkeys(found, 1) for found in sets])},
        "map": lambda: {"labels": pa.array([[(n, 1) for n in s] for s in sets], pa.map_(pa.string(), pa.int8()))},
        "bool": lambda: {name: [name in found or None for found in sets] for name in names},
        "float": lambda: {name: [1.0 if name in found else np.nan for found in sets] for name in names},
        "dictionary": lambda: {"labels": pa.array([",".join(s) or None for s in sets]).dictionary_encode()},
    }[form]()
    assert read(pa.table({"text": [text for text, _ in expected(sets)], **columns})) == expected(sets)


def test_names_separated_by_spaces(file, read):
    found = read(file("text,tags\na b,python pandas\nc d,python\ne f,pandas\ng h,java python\ni j,java\n"))
    assert [names for _, names in found] == [{"python", "pandas"}, {"python"}, {"pandas"}, {"java", "python"}, {"java"}]


def test_a_comma_inside_a_name_stays(file, read):
    assert read(file('text,tags\na b,"Arts, Crafts|Toys"\nc d,Toys\n'))[0][1] == {"Arts, Crafts", "Toys"}
    names = file("Arts, Crafts\nToys\n", "names.txt")
    assert read(file('text,tags\na b,"Arts, Crafts"\nc d,Toys\n'), label_names=names)[0][1] == {"Arts, Crafts"}


def test_mixed_separators(file, read):
    assert [names for _, names in read(file('text,tags\na b,"x,y"\nc d,x;y\n'))] == [{"x", "y"}] * 2


def test_spellings_are_one_label(file, read, caplog):
    path = file("text,label\na b,Café\nc d,Cafe\u0301\ne f,CAFÉ\ng h,tea\n")
    assert [names for _, names in read(path)] == [{"Café"}] * 3 + [{"tea"}]
    assert "'CAFÉ' as 'Café'" in caplog.text


def test_aspects(data, read):
    path = data / "hoasa" / "train_preprocess.csv"
    with open(path, encoding="utf-8", newline="") as stream:
        rows = [(row.pop("review"), row) for row in csv.DictReader(stream)]
    assert read(path, absent="neut") == [(text, {k for k, v in row.items() if v != "neut"}) for text, row in rows]
    with_values = [(text, {f"{k}={v}" for k, v in row.items() if v != "neut"}) for text, row in rows]
    assert read(path, labels="ac..wifi", absent=" NEUT", with_values=True) == with_values
    with pytest.raises(GluError, match=r"neut \([\d,]+\), neg .* --absent neut"):
        read(path, labels="ac..wifi")
    with pytest.raises(GluError, match="--absent neutral occurs in none"):
        read(path, labels="ac..wifi", absent="neutral")


@pytest.mark.parametrize("values", [("pos", "neg"), ("bagus", "buruk")])
def test_aspects_with_empty_cells_are_not_slots(file, read, values):
    path = file("text,food,price\na b,{0},\nc d,,{1}\ne f,{0},{1}\ng h,,{0}\n".format(*values))
    with pytest.raises(GluError, match='--absent ""'):
        read(path)
    assert [names for _, names in read(path, absent="")] == [{"food"}, {"price"}, {"food", "price"}, {"price"}]


@pytest.mark.parametrize("value", ["2", "0.6", "maybe", "-1"])
@pytest.mark.parametrize("labels", [None, "a,b"])
def test_a_wrong_flag_is_named(file, read, value, labels):
    path = file(f"text,a,b\none two,1,0\nthree four,0,{value}\nfive six,0,1\n")
    with pytest.raises(GluError, match=f"data.csv, data row 2: column 'b' holds '{value}'"):
        read(path, labels=labels)
    assert read(path, labels="a,b", absent="0")[1][1] == {"b"}


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("\"['a', 'b'\"", "not a flat list"),
        ('"[[1], [2]]"', "not a flat list"),
        ("\"{'a': 0.6}\"", "'0.6', not 0 or 1"),
    ],
)
def test_a_broken_cell_is_named(file, read, cell, message):
    with pytest.raises(GluError, match=f"data row 2: column 'labels' .*{message}"):
        read(file(f"text,labels\none two,['a']\nthree four,{cell}\n"))


def test_an_unknown_id_is_named(file, read):
    with pytest.raises(GluError, match=r"data row 2: column 'label' holds '2'.*0 to 1"):
        read(file("text,label\na b,0\nc d,2\n"), label_names=file("x\ny\n", "names.txt"))


def test_single_label(file):
    data = read_dataset(file("text_a,text_b,cosine,similar\na b,c d,0.5,1\ne f,g h,0.1,0\n"))
    assert (data.single_label, data.labels.names, data.pair_texts.to_pylist()) == (True, ("0", "1"), ["c d", "g h"])
    assert not read_dataset(file('text,label\na b,x\nc d,"x,y"\n')).single_label


def test_augmented_columns_are_not_labels(file):
    data = read_dataset(file("text,a,b,source_row,synthetic\none two,1,0,0,0\none too,1,0,0,1\nx y,0,1,1,0\n"))
    assert (data.labels.names, data.synthetic.tolist()) == (("a", "b"), [False, True, False])
    assert data.take(np.array([1])).synthetic.tolist() == [True]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("title,summary,label\na b c,d e f,x\ng h,i j,y\n", "title, summary. Choose one with --text"),
        ("text,topic,sentiment\na b,x,good\nc d,y,bad\n", "--labels topic or --labels sentiment"),
        ("verified,text,a,b\n1,a b,1,0\n0,c d,0,1\n", "--labels a,b or --labels verified"),
        ("id,text\n1,a b\n2,c d\n", "No column looks like labels"),
        ("the room was fine,good\nnot so clean,bad\nvery nice,good\n", "--no-header"),
        ("the room was fine,1,0\nnot so clean,0,1\nvery nice,1,1\n", "--no-header"),
        ("Hotel stays, 2024\n\nreview,label\na b,x\nc d,x\n", "a title above the header"),
        ("text,A,a\na b,1,0\n", "columns 2 and 3"),
    ],
)
def test_doubt_is_an_error(file, read, content, message):
    with pytest.raises(GluError, match=message):
        read(file(content))


def test_resolved_options_read_a_second_file_alike(file):
    first = read_dataset(file('Review,"a, b",Cc\none two,1,0\nthree four,0,1\n'))
    second = read_dataset(file('CC,REVIEW,"A, B"\n1,five six,0\n', "valid.csv"), first.options)
    assert second.labels.names == first.labels.names == ("a, b", "Cc")
    assert second.labels.names_of(0) == ("Cc",)


def test_too_many_labels(file, read, monkeypatch):
    monkeypatch.setattr("glu_fast.tables._label_reader.MAX_LABELS", 5)
    with pytest.raises(GluError, match="over 5 labels"):
        read(file("text,label\n" + "".join(f"a b,n{at}\n" for at in range(6))))
