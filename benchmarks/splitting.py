"""`stratified_split` against the iterative-stratification package: time, and how even the label shares are."""

import numpy as np
from iterstrat.ml_stratifiers import IterativeStratification

from benchmarks.common import DATA, seconds, show
from glu_fast import stratified_split
from glu_fast.tables import ReadOptions, read_dataset

SIZES = np.array([0.8, 0.1, 0.1])


def generated(rows, labels, seed=0):
    """Independent labels with Zipf-like frequencies, about two a row."""
    random = np.random.default_rng(seed)
    rates = 1 / np.arange(1, labels + 1)
    return np.column_stack([random.random(rows) < rate for rate in 2 * rates / rates.sum()])


def peer(y, seed=0):
    """The function behind the package's splitters; it makes all three parts in one call."""
    folds = IterativeStratification(y, SIZES, np.random.RandomState(seed))
    return [np.flatnonzero(folds == part) for part in range(len(SIZES))]


def evenness(y, parts):
    """The mean error of a label's share in a part, in percentage points; empty label-part pairs; size error in rows."""
    counts = np.array([y[rows].sum(axis=0) for rows in parts])
    counts = counts[:, counts.sum(axis=0) > 0]
    error = 100 * np.abs(counts / counts.sum(axis=0) - SIZES[:, None]).mean()
    return error, int((counts == 0).sum()), np.abs([len(rows) for rows in parts] - SIZES * len(y)).max()


def main() -> None:
    cases = {"30,000 x 100, generated": generated(30_000, 100), "1,000,000 x 30, generated": generated(1_000_000, 30)}
    if DATA.is_dir():
        real = {
            "GoEmotions": ("goemotions/train.tsv", ReadOptions(header=False)),
            "HoASA": ("hoasa", ReadOptions(absent="neut", with_values=True)),
            "Cooking": ("cooking/cooking.stackexchange.txt", ReadOptions()),
        }
        cases |= {name: read_dataset(DATA / path, options).labels.to_dense() for name, (path, options) in real.items()}
    stratified_split(generated(100, 5))
    times, shares = [], []
    for name, y in cases.items():
        theirs, ours = [], []
        peer_time = seconds(lambda y=y, found=theirs: found.append(peer(y, len(found))))
        own_time = seconds(lambda y=y, found=ours: found.append(stratified_split(y, SIZES, random_state=len(found))))
        times.append([name, peer_time, own_time, peer_time / own_time])
        figures = [np.mean([evenness(y, parts) for parts in found], axis=0) for found in (theirs, ours)]
        shares.append([name, *(float(value) for pair in zip(*figures, strict=True) for value in pair)])
    show("Splitting 80/10/10", ["Labels", "iterative-stratification, s", "glu-fast, s", "Ratio"], times)
    measures = ("share error, points", "labels missing from a part", "size error, rows")
    show("Evenness", ["Labels", *(f"{who}: {what}" for what in measures for who in ("Peer", "glu-fast"))], shares)


if __name__ == "__main__":
    main()
