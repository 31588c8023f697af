"""A folder of documents, and a sheet of their labels, into one table."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from glu_serving.errors import GluError

from .._support.output import PathLike
from .._support.progress import track
from ..core.arrow import as_strings, from_strings, take
from ..tables import ReadOptions, check_table_output, find_column, read_table, write_table
from ..tables.columns import name_key
from ._documents import SUFFIXES, read_documents
from ._keys import KeyIndex


class Problem(NamedTuple):
    """What is wrong with a file or a label row, and whether it is in the table all the same."""

    item: str
    cause: str
    kept: bool = False


@dataclass(frozen=True)
class Ingestion:
    """The table that was written, how many files were found, and every file and label row that needs a look."""

    table: pa.Table = field(repr=False)
    files: int
    problems: list[Problem] = field(repr=False)


def ingest(
    folder: PathLike,
    output: PathLike,
    *,
    label_sheet: PathLike | None = None,
    key: str | None = None,
    key_pattern: str | None = None,
    options: ReadOptions | None = None,
    n_jobs: int | None = -1,
    force: bool = False,
) -> Ingestion:
    """Write `file` and `text` for each PDF or text file under `folder`, followed by its row of `label_sheet`.

    A file's row is the one whose `key` column is in the file's name; `key_pattern` is a regular expression that
    picks the key out of a name. `options` say how to read the sheet, and give the encoding of text files.
    """
    folder, options = Path(folder), options or ReadOptions()
    if label_sheet is None and (key or key_pattern):
        raise GluError("A key joins files to a label sheet. Name the sheet with --label-sheet.")
    sheets = [] if label_sheet is None else [Path(label_sheet)]
    paths = _list_files(folder, skip=sheets)
    documents = [path for path in paths if path.suffix.lower() in SUFFIXES]
    if not documents:
        raise GluError(f"{folder} holds no {', '.join(SUFFIXES)} file.")
    check_table_output(output, inputs=[*documents, *sheets], force=force)
    paths = [path for path in paths if path.resolve() != Path(output).resolve()]
    names = {path: _printable(path.relative_to(folder)) for path in paths}
    problems = [Problem(names[path], "not a PDF or text file") for path in paths if path.suffix.lower() not in SUFFIXES]

    rows = None
    if sheets:
        sheet = read_table(sheets, options).arrow
        rows, unmatched = _join({path: names[path] for path in documents}, _keys(sheet, key), key_pattern)
        problems += unmatched
    texts = {}
    read = track(read_documents(documents, options.encoding, n_jobs), "Reading", len(documents))
    for path, (text, fault) in zip(documents, read, strict=True):
        if text and (rows is None or path in rows):
            texts[path] = text
        if fault:
            problems.append(Problem(names[path], fault, path in texts))
    if not texts:
        raise GluError(f"No file can go into the table. The first of them, {problems[0].item}: {problems[0].cause}.")

    table = pa.Table.from_arrays(
        [from_strings([names[path] for path in texts]), from_strings([*texts.values()])], ["file", "text"]
    )
    if rows is not None:
        joined = take(sheet, np.array([rows[path] for path in texts]))
        for name, column in zip(joined.column_names, joined.columns, strict=True):
            table = table.append_column(f"sheet_{name}" if name_key(name) in ("file", "text") else name, column)
    write_table(output, table, inputs=[*documents, *sheets], force=force)
    return Ingestion(table, len(paths), problems)


def _list_files(folder: Path, skip: list[Path]) -> list[Path]:
    """Every file under `folder` that is not hidden. A subfolder that cannot be listed is an error."""
    if not folder.is_dir():
        raise GluError(f"{folder} is not a folder.")

    def fail(error: OSError) -> None:
        raise error

    paths, visited = [], set()
    for parent, subfolders, files in os.walk(folder, onerror=fail, followlinks=True):
        visited.add(Path(parent).resolve())
        subfolders[:] = [name for name in subfolders if name[0] != "." and Path(parent, name).resolve() not in visited]
        paths += [Path(parent, name) for name in files if name[0] != "."]
    skipped = {path.name: path.resolve() for path in skip}
    return sorted(path for path in paths if path.name not in skipped or path.resolve() != skipped[path.name])


def _printable(path: Path) -> str:
    return os.fsencode(path.as_posix()).decode(errors="backslashreplace")


def _keys(sheet: pa.Table, key: str | None) -> list[str]:
    if not key:
        listed = ", ".join(sheet.column_names)
        raise GluError(f"Use --key to name the column whose values are in the file names: one of {listed}.")
    return as_strings(sheet[find_column(sheet.column_names, key, "--key")]).to_pylist()


def _join(names: dict[Path, str], keys: list[str], pattern: str | None) -> tuple[dict[Path, int], list[Problem]]:
    """The row of each file that has exactly one and shares it with no other file, and what is left on each side."""
    index = KeyIndex(keys, pattern)
    found = {path: index.find(path.stem) for path in names}
    claims = Counter(row for rows, _ in found.values() for row in rows)
    repeated = {row for rows, _ in found.values() if len(rows) > 1 for row in rows}
    matched, problems = {}, []
    for path, (rows, cause) in found.items():
        if not cause and claims[rows[0]] > 1:
            cause = f"another file has the same key, {keys[rows[0]]}"
        if cause:
            problems.append(Problem(names[path], cause))
        else:
            matched[path] = rows[0]
    for row, key in enumerate(keys):
        if row in repeated or row not in claims:
            cause = "repeated key" if row in repeated else "no file" if key.strip() else "empty key"
            problems.append(Problem(f"label row {row + 1}: {key}".removesuffix(": "), cause))
    return matched, problems
