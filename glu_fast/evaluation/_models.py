"""Evaluate a run or a bundle on a data set."""

from __future__ import annotations

import logging
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from glu_serving.errors import GluError, listing

from ._metrics import evaluate
from ._result import Evaluation

if TYPE_CHECKING:
    from ..tables import Dataset


def score_model(model: Any, dataset: Dataset, *, regime_bounds: tuple[float, float] = (0.25, 0.55)) -> Evaluation:
    """Evaluate a `Run` or a `Classifier`, with its own thresholds, on the rows of `dataset` that are not synthetic.

    Labels are matched by name. Those that the model does not have are listed in `unknown_labels` and not scored,
    though in a single-label task their rows count as wrong.
    """
    if dataset.synthetic.any():
        dataset = dataset.take(np.flatnonzero(~dataset.synthetic))
    if not len(dataset):
        raise GluError("There are no rows to evaluate on; synthetic rows do not count.")
    names, found = tuple(model.labels), dataset.labels
    if not set(names) & set(found.names):
        raise GluError(
            f"The data's labels ({listing(found.names)}) are not the model's ({listing(names)}). "
            "Read it with the --labels and --label-names that the training data was read with."
        )
    if model.manifest.pair != (dataset.pair_texts is not None):
        advice = "pairs of texts: name the second with --text-pair" if model.manifest.pair else "one text, not a pair"
        raise GluError(f"This model takes {advice}.")
    unknown = tuple(name for name, count in zip(found.names, found.counts, strict=True) if count and name not in names)
    if unknown:
        logging.getLogger(__name__).warning("Not scored, because the model does not have them: %s.", listing(unknown))
    unannotated = getattr(dataset, "unannotated", None)
    evaluation = evaluate(
        found.align(names),
        model.predict_proba(dataset.model_inputs()),
        model.thresholds,
        single_label=model.manifest.task == "single-label",
        annotated=None if unannotated is None else ~unannotated.align(names).to_dense(),
        aspects=model.manifest.aspects,
        regime_bounds=regime_bounds,
    )
    return replace(evaluation, unknown_labels=unknown)
