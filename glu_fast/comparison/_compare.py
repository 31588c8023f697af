"""Split, resample the training part, and try each subset."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from hashlib import blake2b
from itertools import product
from typing import Any

import numpy as np

from glu_serving.errors import GluError

from .._support.progress import track
from .._support.threads import thread_map
from ..copies import HeldOut, Texts, find_copies
from ..core.checks import check_number
from ..core.compare_limits import FEWEST_ROWS, MOST_LABELS
from ..core.labels import as_labels
from ..core.near_copies import NEAR_COPIES, check_near_copies
from ..core.texts import as_texts
from ..glu.executors import LocalExecutor
from ..glu.passes import select_rows
from ..glu.sources import held_parts
from ..samplers.methods import Resampling
from ..splitting import split_groups, stratified_split
from ._results import Candidate, Comparison
from ._trial import LabelledTexts, Trial, blind_macro_f1, run_trial

HELD_OUT_SHARE, MOST_HELD_OUT, _MOST_SCORES = 0.2, 50_000, 50_000_000
MANY_ROWS = 200_000  # from here on, splits differ little and small shares may be enough
_SHARES, _SMALL_SHARES = (0.1, 0.25, 0.5), (0.01, 0.03)
_SWEEP = (2, 5, 10, 30, 100), (3, 10, 30, 100, 300, 1000)  # ratio_baseline, min_member
_REPEATING = ("ml-ros", "hybrid")  # methods whose result is no subset

Splitter = Callable[..., tuple[np.ndarray, ...]]  # (sizes, random_state=) -> positions


def compare(
    texts: Any,
    labels: Any,
    *,
    valid: tuple[Any, Any] | None = None,
    keep: Sequence[float] | None = None,
    methods: Sequence[str] = (),
    sweep: bool = False,
    repeats: int | None = None,
    tolerance: float = 0.01,
    single_label: bool | None = None,
    near_copies: float = NEAR_COPIES,
    split: Splitter | None = None,
    seed: int = 0,
    n_jobs: int | None = -1,
) -> Comparison:
    """Find the smallest subset on which TF-IDF and logistic regression train as well as on all rows.

    All rows, the paper's rule, the budget rule at each size, and a random subset of each same size are tried on the
    same splits. Only the training part is resampled.

    Parameters
    ----------
    texts, labels : as for `GroupLevelUnderSampler.fit_resample`
    valid : (texts, labels) to score on. Training rows that copy one of these are left out. Without it, each
        repeat holds out a fifth of the rows.
    keep : the budget rule's sizes, as fractions or row counts. By default 10%, 25% and 50%.
    methods : other resampling methods to try at the same sizes, such as "nearmiss".
    sweep : also try the paper's rule over a grid of `ratio_baseline` and `min_member`.
    repeats : how many splits and seeds. By default 5, or 2 from 200,000 rows on.
    tolerance : how much macro-F1 a recommended subset may lose.
    single_label : score the top class, not thresholds. By default, where every row has exactly one label.
    near_copies : the overlap of word pairs from which two texts are copies. With 0, only identical texts are.
    split : called as `split(sizes, random_state=seed)` for the training and held-out positions. By default,
        `stratified_split` with copies kept together.
    """
    data = _rows(texts, labels, "The data")
    n_rows, names = len(data.labels), data.labels.names
    if n_rows < FEWEST_ROWS:
        raise GluError(f"Comparing subsets takes at least {FEWEST_ROWS} rows; there are {n_rows}.")
    if len(names) > MOST_LABELS:
        raise GluError(f"Comparing subsets takes {MOST_LABELS:,} labels at most; there are {len(names):,}.")
    if len(data.labels.label_sets()[0]) < 2:
        raise GluError("Every row has the same labels, so there is nothing to learn. Check the label columns.")
    repeats = (5 if n_rows < MANY_ROWS else 2) if repeats is None else repeats
    check_number("repeats", repeats, 1)
    check_number("tolerance", tolerance, 0, whole=False)
    check_near_copies(near_copies)
    rules = _rules(keep, methods, n_rows, seed)
    grid = [Resampling(ratio_baseline=ratio, min_member=least, seed=seed) for ratio, least in product(*_SWEEP) if sweep]
    given = None if valid is None else _validation_rows(valid, names)
    if single_label is None:
        single_label = all((part.labels.levels == 1).all() for part in (data, given or data))

    if given is not None:
        copies = HeldOut([Texts(given.texts)], near_copies=near_copies).leaking(Texts(data.texts), data.labels)
        check_rows_left(copies)
        data = data.take(np.flatnonzero(~copies)) if copies.any() else data
    elif split is None:
        groups = find_copies(data.texts, None, data.labels, near_copies=near_copies, n_jobs=n_jobs)
        split = partial(split_groups, data.labels, groups.leaders)

    seeds = range(seed, seed + repeats)
    found, blind = [], []
    for number, (train, held_out) in enumerate(_splits(data, given, split, seeds)):
        title = f"Split {number + 1} of {repeats}"
        found.append(_try_all(train, held_out, [*rules, *grid], seeds[number], single_label, title, n_jobs))
        blind.append(blind_macro_f1(held_out.labels, single_label))
    whole, *trials = zip(*found, strict=True)
    all_rows = Candidate("all rows", None, whole)
    candidates = [_candidate(*each, all_rows) for each in zip([*rules, *grid], trials[::2], trials[1::2], strict=True)]
    return Comparison(
        all_rows,
        candidates=candidates[: len(rules)],
        sweep=candidates[len(rules) :],
        held_out_rows=len(held_out.labels),
        tolerance=tolerance,
        blind_macro_f1=float(np.mean(blind)),
        removed_copies=n_rows - len(data.labels),
    )


def check_rows_left(copies: np.ndarray) -> None:
    """Refuse validation data whose `copies` among the training rows leave too few of those."""
    if copies.any() and np.count_nonzero(~copies) < FEWEST_ROWS:
        raise GluError(
            f"{copies.sum():,} of the {len(copies):,} training rows copy a validation row, which leaves fewer than "
            f"{FEWEST_ROWS} to compare. Give validation data that is separate from the training data."
        )


def _rows(texts: Any, labels: Any, what: str) -> LabelledTexts:
    rows = LabelledTexts(as_texts(texts), as_labels(labels))
    if len(rows.texts) != len(rows.labels):
        raise GluError(f"{what} has {len(rows.texts):,} texts but labels for {len(rows.labels):,} rows.")
    return rows


def _validation_rows(valid: tuple[Any, Any], names: Sequence[str]) -> LabelledTexts:
    if not isinstance(valid, tuple | list) or len(valid) != 2:
        raise GluError("valid must be a pair: (texts, labels).")
    texts, labels = _rows(*valid, "The validation data")
    labels = labels.align(names)
    if len(labels) < 2 or not len(labels.indices):
        raise GluError("The validation data needs two rows or more, with labels that the training data has too.")
    return LabelledTexts(texts, labels)


def _rules(keep: Sequence[float] | None, methods: Sequence[str], n_rows: int, seed: int) -> list[Resampling]:
    if keep is None:
        keep = _SMALL_SHARES * (n_rows >= MANY_ROWS) + _SHARES
    budgets = [Resampling(keep=size, seed=seed) for size in np.atleast_1d(np.array(keep, object))]
    budgets.sort(key=lambda rule: (rule.keep or 0) * (n_rows if isinstance(rule.keep, float) else 1))
    rules = [Resampling(seed=seed), *budgets]
    for method in [methods] if isinstance(methods, str) else methods:
        rule = Resampling(method=method, seed=seed)
        if method in _REPEATING:
            raise GluError(f"compare tries subsets, and {method} repeats rows. Try it in an experiment instead.")
        rules += [replace(rule, keep=budget.keep) for budget in budgets] if rule.takes_keep else [rule]
    return list(dict.fromkeys(rules))


def _splits(
    data: LabelledTexts, valid: LabelledTexts | None, split: Splitter | None, seeds: range
) -> Iterator[tuple[LabelledTexts, LabelledTexts]]:
    most = min(MOST_HELD_OUT, _MOST_SCORES // len(data.labels.names))
    for seed in seeds:
        if valid is not None:
            yield data, valid.take(np.sort(np.random.default_rng(seed).permutation(len(valid.labels))[:most]))
            continue
        share = min(HELD_OUT_SHARE, most / len(data.labels))
        assert split is not None
        parts = split((1 - share, share), random_state=seed)
        if min(map(len, parts)) < 2:
            raise GluError("Too few different texts to hold some out. Check the text column.")
        yield data.take(parts[0]), data.take(parts[1])


def _try_all(
    train: LabelledTexts,
    held_out: LabelledTexts,
    rules: list[Resampling],
    seed: int,
    single_label: bool,
    title: str,
    n_jobs: int | None,
) -> list[Trial]:
    """The trial of all rows; then, for each rule, its trial and that of a random subset of the same size."""
    n_rows = len(train.labels)
    shuffled = np.random.default_rng(seed).permutation(n_rows)
    keys, distinct = [], {}  # settings that keep the same rows share one trial

    def add(rows: np.ndarray) -> None:
        mask = np.zeros(n_rows, bool)
        mask[rows] = True
        keys.append(blake2b(mask.tobytes()).digest())
        distinct[keys[-1]] = np.packbits(mask)

    add(shuffled)
    for rule in rules:
        rows = _kept_rows(train, replace(rule, seed=seed), n_jobs)
        add(rows)
        add(shuffled[: len(rows)])
    halves = stratified_split(held_out.labels, (0.5, 0.5), random_state=seed)

    def attempt(bits: np.ndarray) -> Trial:
        rows = np.flatnonzero(np.unpackbits(bits))
        return run_trial(train if len(rows) == n_rows else train.take(rows), held_out, halves, single_label)

    trials = track(thread_map(attempt, distinct.values(), n_jobs), title, len(distinct))
    by_key = dict(zip(distinct, trials, strict=True))
    return [by_key[key] for key in keys]


def _kept_rows(rows: LabelledTexts, rule: Resampling, n_jobs: int | None) -> np.ndarray:
    if rule.method == "glu":  # its estimator would import scikit-learn, which takes as long as a small comparison
        return select_rows(held_parts(*rows, n_jobs), rule.rule(), LocalExecutor(n_jobs)).positions
    return rule.sampler(n_jobs).fit(*rows).sample_indices_


def _candidate(rule: Resampling, trials: Sequence[Trial], at_random: Sequence[Trial], whole: Candidate) -> Candidate:
    candidate = Candidate(_name(rule), rule, trials)
    if candidate.rows == whole.rows:
        return candidate
    share = rule.keep if isinstance(rule.keep, float) else candidate.mean("rows") / whole.mean("rows")
    random = Resampling(method="random", keep=rule.keep or float(f"{share:.3g}"), seed=rule.seed)
    return replace(candidate, random=Candidate(f"random, {100 * share:.3g}%", random, at_random))


def _name(rule: Resampling) -> str:
    if rule.keep is not None:
        size = f"{100 * rule.keep:g}%" if isinstance(rule.keep, float) else f"{rule.keep:,}"
        return f"{'budget rule' if rule.method == 'glu' else rule.method}, {size}"
    if rule.method != "glu":
        return rule.method
    if rule == Resampling(seed=rule.seed):
        return "paper's rule"
    return f"paper's rule, ratio_baseline {rule.ratio_baseline:g}, min_member {rule.min_member}"
