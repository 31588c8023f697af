"""Cleaning many texts, and the text columns of a table."""

from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from glu_serving.cleaning import Recipe
from glu_serving.errors import GluError

from .._support.output import PathLike
from .._support.progress import track
from .._support.threads import thread_map
from ..core.arrow import from_numpy, from_strings, lengths, scalar, to_lists, to_numpy
from ..core.texts import as_texts, buffers
from ..tables import ReadOptions, check_table_output, read_dataset, write_table
from ..tables.columns import name_key
from .recipes import load_recipe

_CHUNK_BYTES = 8 << 20


@dataclass(frozen=True)
class Cleaning:
    """The table that was written, its new columns, the steps, and how many texts changed or were left empty."""

    table: pa.Table = field(repr=False)
    columns: list[str]
    steps: tuple[str, ...]
    changed: int
    emptied: int


def clean(
    paths: Any,
    output: PathLike,
    recipe: str,
    options: ReadOptions | None = None,
    *,
    slang: PathLike | None = None,
    force: bool = False,
) -> Cleaning:
    """Write the table with a column `NAME_clean` for its text column `NAME`, or for both of a pair.

    `recipe` and `slang` are those of `load_recipe`.
    """
    steps = load_recipe(recipe, slang)
    data = read_dataset(paths, options, need_labels=False)
    inputs = [*data.inputs, *filter(None, [slang])]
    check_table_output(output, inputs=inputs, force=force)
    table, columns, changed, emptied = data.table, [], 0, 0
    for name, texts in ((data.options.text, data.texts), (data.options.text_pair, data.pair_texts)):
        if texts is None:
            continue
        columns.append(f"{name}_clean")
        if name_key(columns[-1]) in map(name_key, table.column_names):
            raise GluError(f"The data already has a column {columns[-1]}. Clean the original file instead.")
        cleaned = clean_texts(texts, steps)
        table = table.append_column(columns[-1], cleaned)
        changed += pc.not_equal(texts, cleaned).true_count
        emptied += int(np.count_nonzero((lengths(cleaned) == 0) & (lengths(texts) > 0)))
    write_table(output, table, like=data.layout, inputs=inputs, force=force)
    return Cleaning(table, columns, steps.steps, changed, emptied)


def clean_texts(texts: Any, recipe: Recipe, *, n_jobs: int | None = -1) -> pa.LargeStringArray:
    """What `recipe(texts)` gives, several times faster, for a list, a pandas or Polars series or an Arrow array."""
    texts = as_texts(texts)
    starts = buffers(texts)[1]
    if starts[0] == starts[-1] or not recipe.by_token:
        return from_strings(recipe(texts.to_pylist()))
    cuts = np.unique([0, *np.searchsorted(starts, np.arange(starts[0], starts[-1], _CHUNK_BYTES)), len(texts)])
    chunks = [texts[start:end] for start, end in pairwise(cuts)]
    cleaned = thread_map(partial(_clean_by_token, recipe), chunks, n_jobs if len(chunks) > 1 else 1)
    return pa.concat_arrays(list(track(cleaned, "Cleaning", len(chunks))))


def _clean_by_token(recipe: Recipe, texts: pa.LargeStringArray) -> pa.LargeStringArray:
    """Clean each distinct token once. A token is what stands between ASCII white space."""
    tokens = pc.ascii_split_whitespace(texts)
    encoded = pc.dictionary_encode(tokens.values)
    distinct = _joined(encoded.dictionary, np.array([0, len(encoded.dictionary)]), "\n")[0].as_py()
    lines = pc.split_pattern(from_strings([recipe.apply(distinct)]), "\n").values
    cleaned = pc.binary_join(pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines)), scalar(" "))

    ids = to_numpy(encoded.indices)
    kept = np.flatnonzero((lengths(cleaned) > 0).take(ids))
    return _joined(cleaned.take(from_numpy(ids.take(kept))), np.searchsorted(kept, to_numpy(tokens.offsets)), " ")


def _joined(pieces: pa.Array, starts: np.ndarray, separator: str) -> pa.LargeStringArray:
    """The pieces from each of `starts` to the next, as one text."""
    return pc.binary_join(to_lists(starts, pieces), scalar(separator))
