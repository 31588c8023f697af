"""Labelling files and standard input with a bundle, in bounded memory."""

from __future__ import annotations

import codecs
import io
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glu_serving.decisions import ranked
from glu_serving.errors import GluError

from ._support.output import PathLike
from ._support.progress import track
from .core.arrow import as_strings, content, from_numpy, from_strings, join
from .tables import FileLayout, ReadOptions, TableWriter, scan_dataset
from .tables.columns import name_key
from .tables.formats import SOURCE_LINE
from .tables.formats.records import json_rows
from .tables.options import MAX_TEXT_BYTES

if TYPE_CHECKING:
    from glu_serving import Classifier

_STEP_ROWS = 8192


class _Input(NamedTuple):
    tables: Iterator[pa.Table]
    texts: Sequence[str]  # the text column, or the two of a pair
    layout: FileLayout | None = None
    files: Sequence[Any] = ()


def predict_files(
    model: Classifier,
    data: PathLike | Sequence[PathLike] = (),
    output: PathLike | None = None,
    *,
    options: ReadOptions | None = None,
    all_scores: bool = False,
    force: bool = False,
) -> int:
    """Copy the rows of `data` to `output` with `predicted_labels` and `predicted_scores` added; return their number.

    Without `data` it reads standard input, and without `output` it prints JSON Lines. Standard input and .txt files
    hold one text a line, unless `options` says otherwise. `all_scores` adds a column `score_LABEL` for every label.
    """
    paths = [str(path) for path in (data if isinstance(data, list | tuple) else [data])]
    with ExitStack() as stack:
        rows = _open(paths, options or ReadOptions(), model.manifest.pair, stack)
        write: Callable[[pa.Table], None] = _print
        if output is not None:
            write = stack.enter_context(TableWriter(output, like=rows.layout, inputs=rows.files, force=force)).write
        is_json = rows.layout is not None and rows.layout.format in ("json", "jsonl")
        steps = (table.slice(at, _STEP_ROWS) for table in rows.tables for at in range(0, len(table), _STEP_ROWS))
        total = 0
        for table in track(steps, "Predicting") if output else steps:
            texts = [as_strings(table[name]).to_pylist() for name in rows.texts]
            scores = model.predict_proba(zip(*texts, strict=True) if model.manifest.pair else texts[0])
            write(_extended(table, _columns(model, scores, all_scores), is_json))
            total += len(table)
    return total


def _open(paths: list[str], options: ReadOptions, pair: bool, stack: ExitStack) -> _Input:
    names = ("text_a", "text_b") if pair else ("text",)
    says_table = options.format or options.text or options.text_pair
    if paths in ([], ["-"]):
        if not says_table:
            return _Input(_line_tables(sys.stdin.buffer, "Standard input", options.encoding, names), names)
        paths = [str(Path(stack.enter_context(tempfile.TemporaryDirectory())) / f"input.{options.format or 'csv'}")]
        with open(paths[0], "wb") as copy:  # tables are read more than once
            shutil.copyfileobj(sys.stdin.buffer, copy)
    elif not says_table and all(map(_is_plain_text, paths)):
        return _Input(_text_files(paths, options.encoding, names), names, files=paths)
    scan = scan_dataset(paths, options, need_labels=False)
    if len(scan.reading.texts) != len(names):
        advice = "pairs of texts: name the second column with --text-pair" if pair else "one text: name it with --text"
        raise GluError(f"This model takes {advice}.")
    return _Input(
        (table for part in scan.parts for table in part.tables()), scan.reading.texts, scan.layout, scan.inputs
    )


def _is_plain_text(path: str) -> bool:
    if not (path.lower().endswith(".txt") and Path(path).is_file()):
        return False
    with open(path, "rb") as file:
        return b"__label__" not in file.read(1 << 16)


def _text_files(paths: list[str], encoding: str, names: Sequence[str]) -> Iterator[pa.Table]:
    for path in paths:
        with open(path, "rb") as file:
            yield from _line_tables(file, path, encoding, names)


def _line_tables(stream: Any, source: str, encoding: str, names: Sequence[str]) -> Iterator[pa.Table]:
    """A row for each line, as soon as the line has arrived. The texts of a pair have a tab between them."""
    characters = codecs.getincrementaldecoder("utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding)()
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
    rest, done, last = "", 0, False
    while not last:
        block = stream.read1(1 << 20)
        last = not block
        try:
            rest += decoder.decode(block, last)
            if not done and rest[:200].count("\0") * 4 > len(rest[:200]):  # UTF-16 without its mark is valid UTF-8
                raise UnicodeError
        except UnicodeError:
            raise GluError(f"{source} is not {encoding} text. Give its --encoding, such as cp1252 or utf-16.") from None
        *lines, rest = rest.split("\n")
        if last and rest:
            lines.append(rest)
        if len(rest) > MAX_TEXT_BYTES:
            raise GluError(
                f"{source}, line {done + 1:,}: a text of over {MAX_TEXT_BYTES >> 20} MB, which is the limit."
            )
        cells = [line.split("\t") if len(names) > 1 else [line] for line in lines]
        for number, row in enumerate(cells, done + 1):
            if len(row) != len(names):
                raise GluError(f"{source}, line {number:,}: this model takes two texts with one tab between them.")
        done += len(lines)
        if lines:
            yield pa.Table.from_arrays([from_strings(column) for column in zip(*cells, strict=True)], names=names)


def _columns(model: Classifier, scores: np.ndarray, all_scores: bool) -> dict[str, pa.Array]:
    rows, columns = ranked(scores, model.thresholds, model.manifest.task, model.manifest.aspects)
    labels, chosen = from_strings(model.labels).take(from_numpy(columns)), _floats(scores[rows, columns])
    if model.manifest.task == "single-label":
        added = {"predicted_label": labels, "predicted_score": chosen}
    else:
        offsets = from_numpy(rows.searchsorted(np.arange(len(scores) + 1)))
        lists = [pa.LargeListArray.from_arrays(offsets, values) for values in (labels, chosen)]
        added = {"predicted_labels": lists[0], "predicted_scores": lists[1]}
    if all_scores:
        added |= {f"score_{label}": _floats(values) for label, values in zip(model.labels, scores.T, strict=True)}
    return added


def _floats(scores: np.ndarray) -> pa.Array:
    """To six decimals. `pa.array` would import pandas, which takes as long as loading the model."""
    return pa.Array.from_buffers(pa.float64(), len(scores), [None, pa.py_buffer(scores.astype(np.float64).round(6))])


def _extended(table: pa.Table, added: dict[str, pa.Array], is_json: bool) -> pa.Table:
    """Add columns. Where the table has such a name already, from another model, they all end in _2, _3 and so on."""
    taken = set(map(name_key, table.column_names))
    endings = (f"_{number}" if number > 1 else "" for number in count(1))
    ending = next(ending for ending in endings if taken.isdisjoint(name_key(name + ending) for name in added))
    new = pa.Table.from_arrays(list(added.values()), names=[name + ending for name in added])
    columns = dict(zip(table.column_names, table.columns, strict=True))
    lines = columns.pop(SOURCE_LINE, None)
    columns |= dict(zip(new.column_names, new.columns, strict=True))
    if is_json and lines is not None:  # the record as it was spelled, with the new keys inside its braces
        heads = pc.replace_substring_regex(as_strings(lines), r"\s*\}\s*$", ", ")
        heads = pc.replace_substring_regex(heads, r"^\s*\{, $", "{")
        columns[SOURCE_LINE] = join(heads, pc.utf8_slice_codeunits(json_rows(new), 1))
    return pa.Table.from_arrays(list(columns.values()), names=list(columns))


def _print(table: pa.Table) -> None:
    sys.stdout.buffer.write(content(join(json_rows(table), "\n")).data)
    sys.stdout.buffer.flush()
