"""Rows a second, read and written, for each format and label layout, beside pandas doing the same job."""

import ast
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.preprocessing import MultiLabelBinarizer

from benchmarks.common import GLU_FAST, process, seconds, show
from glu_fast.tables import ReadOptions, read_dataset, write_table

ROWS, SHEET_ROWS, LABELS = 150_000, 15_000, 10
NAMES = [f"aspect_{letter}" for letter in "abcdefghij"]


def corpus(rows):
    """Synthetic reviews of about 190 bytes, most with a comma and some with quotation marks, and their labels."""
    random = np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyzé"))
    words = ["".join(random.choice(letters, random.integers(2, 9))) for _ in range(5_000)]
    words = np.array([word + "," * (at % 20 == 0) + '"' * (at % 500 == 1) for at, word in enumerate(words)], object)
    texts = [" ".join(words[random.integers(len(words), size=size)]) for size in random.integers(5, 55, rows)]
    return texts, random.random((rows, LABELS)) < 0.5 / np.arange(1, LABELS + 1)


def layouts(y):
    """For each layout: its columns, the options to read it with, and pandas' way from a frame to a 0/1 matrix."""
    sets = [[NAMES[at] for at in np.flatnonzero(row)] for row in y]
    slots = [f"label{at + 1}" for at in range(max(map(len, sets)))]

    def binarize(lists):
        return MultiLabelBinarizer(sparse_output=True).fit_transform(lists)

    return {
        "0/1 columns": (dict(zip(NAMES, y.T.astype(int), strict=True)), {}, lambda f: f[NAMES].to_numpy(bool)),
        "delimited names": (
            {"labels": list(map(",".join, sets))},
            {},
            lambda f: binarize(cell.split(",") for cell in f.labels.fillna("")),
        ),
        "Python lists": ({"labels": list(map(repr, sets))}, {}, lambda f: binarize(map(ast.literal_eval, f.labels))),
        "slots": (
            {slot: [names[at] if at < len(names) else "" for names in sets] for at, slot in enumerate(slots)},
            {},
            lambda f: binarize(f[slots].fillna("").to_numpy()),
        ),
        "aspects": (
            dict(zip(NAMES, np.where(y.T, "pos", "neut"), strict=True)),
            {"absent": "neut"},
            lambda f: (f[NAMES] != "neut").to_numpy(),
        ),
        "one class": ({"label": np.array(NAMES)[y.argmax(axis=1)]}, {}, lambda f: pd.factorize(f.label)),
        "lists": ({"labels": sets}, {}, lambda f: binarize(f.labels)),
        "objects": (
            {"cats": [dict(zip(NAMES, row, strict=True)) for row in y.astype(int).tolist()]},
            {},
            lambda f: pd.DataFrame(f.cats.tolist()).to_numpy(bool),
        ),
    }


def read_fasttext(path):
    rows = []
    for line in path.read_text(encoding="utf-8").splitlines():
        *labels, text = line.split(" ", line.count("__label__"))
        rows.append(([label[9:] for label in labels], text))
    return pd.DataFrame(rows, columns=["labels", "text"])


def write_fasttext(frame, path):
    lines = (
        "".join(f"__label__{name} " for name in names) + f"{text}\n"
        for names, text in zip(frame.labels, frame.text, strict=True)
    )
    path.write_text("".join(lines), encoding="utf-8")


PANDAS = {
    ".csv": (pd.read_csv, lambda f, path: f.to_csv(path, index=False)),
    ".csv.gz": (
        pd.read_csv,
        lambda f, path: f.to_csv(path, index=False, compression={"method": "gzip", "compresslevel": 3}),
    ),
    ".tsv": (lambda path: pd.read_csv(path, sep="\t"), lambda f, path: f.to_csv(path, sep="\t", index=False)),
    ".parquet": (pd.read_parquet, lambda f, path: f.to_parquet(path)),
    ".jsonl": (
        lambda path: pd.read_json(path, lines=True),
        lambda f, path: f.to_json(path, orient="records", lines=True),
    ),
    ".json": (
        lambda path: pd.DataFrame(json.loads(path.read_bytes())),
        lambda f, path: f.to_json(path, orient="records"),
    ),
    ".xlsx": (pd.read_excel, lambda f, path: f.to_excel(path, index=False)),
    ".txt": (read_fasttext, write_fasttext),
}
CASES = [
    *(
        (".csv", layout)
        for layout in ("0/1 columns", "delimited names", "Python lists", "slots", "aspects", "one class")
    ),
    *((".tsv", "delimited names"), (".csv.gz", "0/1 columns"), (".parquet", "0/1 columns"), (".parquet", "lists")),
    *((".jsonl", "lists"), (".jsonl", "objects"), (".json", "lists"), (".txt", "lists"), (".xlsx", "0/1 columns")),
]


def measure(path, table, options, to_matrix):
    """Rows a second for reading, then for writing: pandas, glu-fast and their ratio."""
    read, write = PANDAS["".join(path.suffixes)]
    writing = seconds(lambda: write_table(path, table, force=True), 3, 1.0)
    reading = seconds(lambda: read_dataset(path, ReadOptions(**options)), 3, 1.0)
    their_reading = seconds(lambda: to_matrix(read(path)), 3, 1.0)
    frame = read(path)
    their_writing = seconds(lambda: write(frame, path), 3, 1.0)
    pairs = ((their_reading, reading), (their_writing, writing))
    return [figure for theirs, ours in pairs for figure in (len(table) / theirs, len(table) / ours, theirs / ours)]


def commands(folder, table, copies=12):
    """Whole processes on a file too large to hold."""
    path = folder / "large.csv"
    write_table(path, pa.concat_tables([table] * copies))
    rows = []
    for name, *flags in (["inspect", "--json"], ["split", "-o", folder / "parts", "--force"]):
        process([*GLU_FAST, name, folder / "small.csv", *flags])  # compiles the kernels
        for setting in ([], ["--near-copies", "off"]):
            wall, peak = process([*GLU_FAST, name, path, *flags, *setting])
            rows.append([" ".join([name, *setting]), len(table) * copies, path.stat().st_size >> 20, wall, peak])
    show("Streamed commands, whole process", ["Command", "Rows", "CSV, MiB", "Seconds", "Peak MiB"], rows)


def main() -> None:
    texts, y = corpus(ROWS)
    forms, rows = layouts(y), []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for extension, layout in CASES:
            columns, options, to_matrix = forms[layout]
            table = pa.table({"text": texts, **columns})[: SHEET_ROWS if extension == ".xlsx" else ROWS]
            rows.append([extension, layout, *measure(folder / f"data{extension}", table, options, to_matrix)])
        header = ["Format", "Labels", "Read: pandas", "glu-fast", "Ratio", "Write: pandas", "glu-fast", "Ratio"]
        show("Rows a second; reading includes detection and the label matrix", header, rows)
        table = pa.table({"text": texts, **forms["0/1 columns"][0]})
        write_table(folder / "small.csv", table[:100])
        commands(folder, table)


if __name__ == "__main__":
    main()
