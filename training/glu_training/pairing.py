"""Pairs of texts, model-labelled as similar or not by the cosine of their embeddings."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from glu_fast._support.output import PathLike, check_report
from glu_fast.copies import copy_groups
from glu_fast.core.arrow import as_strings
from glu_fast.core.checks import check_number
from glu_fast.tables import Dataset, ReadOptions, check_table_output, find_column, read_dataset, read_table, write_table
from glu_fast.tables.columns import name_key
from glu_serving.errors import GluError, require

from .settings import DEFAULT_MODEL, TrainSettings

_log = logging.getLogger(__name__)
COLUMNS = ("text_a", "text_b", "cosine", "similar")
_DECIMALS = 6  # labels follow from the cosines as written, so a file always agrees with its threshold
_MOST_PAIRS = 20_000_000


@dataclass(frozen=True)
class Pairs:
    """The table that was written, its cosines, and the cosine from which a pair counts as similar."""

    table: pa.Table
    cosines: np.ndarray
    threshold: float

    def to_dict(self) -> dict[str, Any]:
        """The summary as plain JSON values."""
        spread = {"lowest": self.cosines.min(), "highest": self.cosines.max(), "mean": self.cosines.mean()}
        counts = {"pairs": len(self.cosines), "similar": int((self.cosines >= self.threshold).sum())}
        return counts | {name: float(value) for name, value in spread.items()} | {"threshold": self.threshold}

    def sketch(self) -> str:
        """A histogram of the cosines, on one line."""
        counts, edges = np.histogram(self.cosines, min(40, 2 * round(len(self.cosines) ** 0.5)))
        bars = "".join(" ▁▂▃▄▅▆▇█"[height] for height in np.ceil(8 * counts / counts.max()).astype(int))
        return f"{edges[0]:.2f} |{bars}| {edges[-1]:.2f}"


def pair(
    paths: Any,
    output: PathLike,
    options: ReadOptions | None = None,
    *,
    model: PathLike = DEFAULT_MODEL,
    rounds: int = 1,
    threshold: float | None = None,
    threshold_from: PathLike | None = None,
    report: PathLike | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    trust_remote_code: bool = False,
    force: bool = False,
) -> Pairs:
    """Write `text_a`, `text_b`, `cosine` and `similar` for two text columns, or for `rounds` shuffles of one.

    `similar` is 1 from `threshold` on. That is by default the mean cosine, and with `threshold_from` that of another
    pair file: give validation and test pairs the threshold of the training pairs.
    """
    settings = TrainSettings(model=str(model), device=device, precision=precision)
    check_number("rounds", rounds, 1)
    if threshold is not None and (threshold_from is not None or not -1 <= threshold <= 1):
        raise GluError("Give either a --threshold from -1 to 1, or --threshold-from.")
    data = read_dataset(paths, options, need_labels=False)
    inputs = [*data.inputs, *filter(None, [threshold_from])]
    check_table_output(output, inputs=inputs, force=force)
    check_report(report, beside=output, inputs=inputs, force=force)
    if threshold_from is not None:
        threshold = _threshold_of(threshold_from)
    first, second, others = _given(data, rounds) if data.pair_texts is not None else _shuffled(data, rounds, seed)

    require("train", "torch", "transformers")
    from ._embedding import Embedder

    distinct = pa.concat_arrays([first, second]).dictionary_encode()
    vectors = Embedder(settings.model, device, precision, trust_remote_code)(distinct.dictionary.to_pylist())
    blocks = np.array_split(distinct.indices.to_numpy().reshape(2, -1), 1 + len(first) // 10_000, axis=1)
    cosines = np.concatenate([np.einsum("ij,ij->i", vectors[a], vectors[b], dtype=np.float64) for a, b in blocks])
    cosines = cosines.clip(-1, 1).round(_DECIMALS)
    threshold = _mean(cosines) if threshold is None else threshold
    columns = [first, second, pa.array(cosines), pa.array((cosines >= threshold).astype(np.int8))]
    pairs = Pairs(pa.table(dict(zip(COLUMNS, columns, strict=True)) | others), cosines, threshold)
    write_table(output, pairs.table, inputs=inputs, force=force)
    if report is not None:
        _write_report(report, pairs, settings.model, force)
    return pairs


def shuffle_into_pairs(groups: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Pairs of positions, n x 2, that never share a group. Each position is in one, or a few where that cannot be."""
    order = random.permutation(len(groups))
    pairs, single = order[: len(order) // 2 * 2].reshape(-1, 2), order[len(order) // 2 * 2 :]
    for _ in range(30):  # trade partners with other pairs, where that leaves both sound
        clashing = groups[pairs[:, 0]] == groups[pairs[:, 1]]
        if not clashing.any():
            break
        for at, other in zip(np.flatnonzero(clashing), random.integers(len(pairs), size=clashing.sum()), strict=True):
            if groups[pairs[at, 0]] == groups[pairs[at, 1]] not in groups[pairs[other]]:
                pairs[[at, other], 1] = pairs[[other, at], 1]
    clashing = groups[pairs[:, 0]] == groups[pairs[:, 1]]
    left, extra = np.r_[single, pairs[clashing].ravel()], []
    for group in np.unique(groups[left]):
        alone = left[groups[left] == group]
        extra.append(np.c_[alone, random.choice(np.flatnonzero(groups != group), len(alone))])
    return np.concatenate([pairs[~clashing], *extra])


def _shuffled(data: Dataset, rounds: int, seed: int) -> tuple[pa.Array, pa.Array, dict[str, Any]]:
    filled = np.array([bool(text.strip()) for text in data.texts.to_pylist()], bool)
    if not filled.all():
        _log.warning(f"Left out {(~filled).sum():,} rows with no text.")
    groups, data = copy_groups(data)[filled], data.take(filled)
    if len(np.unique(groups)) < 2:
        raise GluError("Pairs need at least two texts that are not copies of each other.")
    if rounds * len(data) // 2 > _MOST_PAIRS:
        raise GluError(f"{rounds:,} rounds would make more than {_MOST_PAIRS:,} pairs. Ask for fewer.")
    random = np.random.default_rng(seed)
    rows = np.concatenate([shuffle_into_pairs(groups, random) for _ in range(rounds)])
    texts = data.texts.dictionary_encode().indices.to_numpy()
    rows = rows[np.sort(np.unique(np.sort(texts[rows]), axis=0, return_index=True)[1])]  # each pair once
    others = {"synthetic": data.synthetic[rows].any(axis=1).astype(np.int8)} if data.synthetic.any() else {}
    return data.texts.take(rows[:, 0]), data.texts.take(rows[:, 1]), others


def _given(data: Dataset, rounds: int) -> tuple[pa.Array, pa.Array, dict[str, Any]]:
    if rounds > 1:
        raise GluError("--rounds shuffles one text column, but this data already has two.")
    table, texts = data.table, data.text_columns
    others = {
        f"given_{name}" if name_key(name) in COLUMNS else name: table[name]
        for name in table.column_names
        if name not in texts
    }
    return data.texts, data.pair_texts, others


def _mean(cosines: np.ndarray) -> float:
    return round(float(cosines.mean()), _DECIMALS)


def _threshold_of(path: PathLike) -> float:
    table = read_table([path]).arrow
    columns = (table[find_column(table.column_names, name, "--threshold-from")] for name in COLUMNS[2:])
    try:
        cosines, similar = (as_strings(column).cast(pa.float64()).to_numpy() for column in columns)
    except pa.ArrowInvalid as error:
        raise GluError(f"{path} is not a pair file as glu-fast pair writes it: {error}") from None
    if not np.array_equal(cosines >= _mean(cosines), similar):
        raise GluError(f"{path} was not labelled at its mean cosine. Give its threshold with --threshold.")
    return _mean(cosines)


def _write_report(path: PathLike, pairs: Pairs, model: str, force: bool) -> None:
    from glu_fast.reports.page import Figure, Table, Text, plot, write_page

    summary, cosines = pairs.to_dict(), pairs.cosines
    with plot() as axes:
        width = max(np.ptp(cosines), 0.01) / min(50, 2 * len(cosines) ** 0.5)
        steps = (np.array([cosines.min(), cosines.max()]) - pairs.threshold) // width
        edges = pairs.threshold + width * np.arange(steps[0], steps[1] + 2)  # one edge is the threshold
        for name, chosen in (("not similar", cosines < pairs.threshold), ("similar", cosines >= pairs.threshold)):
            axes.hist(cosines[chosen], edges.tolist(), label=name, edgecolor="white", linewidth=0.5)
        axes.axvline(pairs.threshold, color="black", linestyle=":", label=f"threshold {pairs.threshold:.3f}")
        axes.set(xlabel="Cosine", ylabel="Pairs")
        axes.legend()
    note = Text(f"These pairs are model-labelled: similar means a high cosine under {model}, not a person's judgement.")
    table = Table([name.capitalize() for name in summary], [list(summary.values())])
    write_page(path, "Similarity of pairs", [note, table, Figure(axes.figure, "How the cosines spread.")], force=force)
