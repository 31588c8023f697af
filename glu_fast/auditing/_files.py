"""Audit a data set, and write the rows to review."""

from dataclasses import replace
from typing import Any

import numpy as np

from glu_serving.errors import GluError

from .._support.output import PathLike
from .._support.progress import track
from ..copies import find_copies, link_groups
from ..core.checks import check_number
from ..core.labels import Labels
from ..core.near_copies import NEAR_COPIES, check_near_copies
from ..inspection.label_faults import Typo, likely_typos
from ..tables import Dataset, ReadOptions, check_table_output, read_dataset, write_table
from ..tables.columns import name_key
from ._copies import find_disputes, settle
from ._result import Audit
from ._scores import loaded, model_scores, quick_scores
from ._suspicion import SUSPICIOUS, Evidence, Opinion


def audit_files(
    data: Any,
    output: PathLike | None = None,
    options: ReadOptions | None = None,
    *,
    model: Any = None,
    all_rows: bool = False,
    near_copies: float = NEAR_COPIES,
    seed: int = 0,
    force: bool = False,
) -> Audit:
    """Find the rows whose labels are worth a second look. No label is changed.

    Args:
        data: Files, a data frame or a `Dataset`.
        output: A table to write: the rows to review, most suspicious first, with their columns and then `suspicion`,
            `suggested_labels` and `copy_group`.
        model: A loaded `Run` or `Classifier`, or a bundle's folder, to score with in place of the quick model. The
            quick model still scores the rows that a run trained on. A bundle does not know its training rows.
        all_rows: List every row, not only those to review.
        near_copies: The overlap of word pairs from which two texts are copies. With 0, only identical texts are.

    >>> audit_files("reviews.csv", "review.xlsx").findings()  # doctest: +SKIP
    """
    check_near_copies(near_copies)
    check_number("seed", seed, 0)
    model = None if model is None else loaded(model)
    dataset = read_dataset(data, options)
    if output is not None:
        check_table_output(output, inputs=dataset.inputs, force=force)
    if not len(dataset.labels.indices):
        raise GluError("No row has a label, so there is nothing to audit. Name the label columns with --labels.")
    if model is not None:
        dataset = _with_labels_of(model, dataset)
    labels = dataset.labels

    copies = find_copies(dataset.texts, dataset.pair_texts, labels, near_copies=near_copies).leaders
    kin = link_groups(len(dataset), [dataset.sources], copies)  # a synthetic row must not vouch for its source either
    scores = quick_scores(dataset, kin, seed) if model is None else model_scores(model, dataset, kin, seed)
    logits = track(scores.logits, "Scoring labels", len(labels.names))
    evidence = Evidence(logits, labels, dataset.unannotated, dataset.single_label)
    disputes = find_disputes(copies, labels, dataset.unannotated)
    typos = likely_typos(dict(zip(labels.names, labels.counts.tolist(), strict=True)), dataset.options)
    opinion = _with_typos_mended(settle(disputes, evidence.opinion(dataset.aspects), labels), labels, typos)

    audit = Audit(dataset, *opinion, copies, disputes.rows, typos, scores.scoring, evidence.sharpness, all_rows)
    if output is not None:
        write_table(output, audit.table(), inputs=dataset.inputs, force=force)
    return audit


def _with_labels_of(model: Any, dataset: Dataset) -> Dataset:
    """Where cells name their labels, a small batch may happen to lack one that the model would suggest."""
    if dataset.options.settled != "names" or dataset.unannotated is not None:
        return dataset
    own = set(map(name_key, dataset.labels.names))
    others = [name for name in model.labels if name_key(name) not in own]
    if len(others) == len(model.labels):  # a model of another task, which scoring refuses
        return dataset
    return replace(dataset, labels=dataset.labels.align([*dataset.labels.names, *others]))


def _with_typos_mended(opinion: Opinion, labels: Labels, typos: list[Typo]) -> Opinion:
    """A row with a typo is listed, and is offered its own labels as they were meant."""
    if not typos:
        return opinion
    position = {name: at for at, name in enumerate(labels.names)}
    meant = np.arange(len(position))
    meant[[position[typo.label] for typo in typos]] = [position[typo.meant] for typo in typos]
    has_typo = np.zeros(len(labels), bool)
    has_typo[labels.rows[meant[labels.indices] != labels.indices]] = True
    suggested = opinion.suggested
    is_own, is_other = has_typo[labels.rows], ~has_typo[suggested.rows]
    rows = np.r_[labels.rows[is_own], suggested.rows[is_other]]
    columns = meant[np.r_[labels.indices[is_own], suggested.indices[is_other]]]
    suspicion = np.maximum(opinion.suspicion, SUSPICIOUS * has_typo)
    return Opinion(suspicion, Labels.from_pairs(rows, columns, len(labels), labels.names))
