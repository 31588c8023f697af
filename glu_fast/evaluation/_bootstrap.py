"""How far the metrics would move on other rows of the same kind."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from glu_serving.errors import GluError

from ..core.labels import Labels
from ._outcomes import Counts, Outcomes
from ._scores import row_chunks

Draws = dict[str, np.ndarray]  # by metric; the first axis runs over the resamples
_MOST_LABEL_DRAWS = 1 << 23  # resamples x labels that are kept, which bounds memory
_LEAST_LABEL_DRAWS = 200


def bootstrap(models: Sequence[Outcomes], resamples: int, seed: int, per_label: Sequence[str]) -> list[Draws]:
    """Each model's metrics under the same random weightings of the rows. The models have the same labels.

    The weights are Dirichlet (the Bayesian bootstrap). Drawing whole rows instead would often leave a rare label
    with no positive, score it 0 and drag macro-F1 down. Rows with equal outcomes share one gamma draw. Of the metrics
    that have a value for each label, only those in `per_label` are kept.
    """
    if resamples < 2:
        raise GluError(f"A bootstrap needs at least 2 resamples; got {resamples}.")
    kinds, kind_of_row = _as_one_matrix(models).label_sets()
    sizes, matrix = np.bincount(kind_of_row), kinds.to_sparse().T.astype(np.float64)
    random = np.random.default_rng(seed)
    kept_for_labels = max(_LEAST_LABEL_DRAWS, _MOST_LABEL_DRAWS // len(models[0].annotated_rows))
    parts: list[dict[str, list[np.ndarray]]] = [defaultdict(list) for _ in models]
    for some in row_chunks(resamples, 2 * max(matrix.shape)):
        weights = random.standard_gamma(sizes[:, None], (len(sizes), some.stop - some.start))
        sums = (matrix @ weights * (len(kind_of_row) / weights.sum(0))).T
        for model, kept, own in zip(models, parts, np.split(sums, len(models), axis=1), strict=True):
            tp, fp, fn = np.split(own[:, :-1], 3, axis=1)
            for name, values in model.metrics(Counts(tp, fp, fn, own[:, -1])).items():
                if values.ndim == 1 or (name in per_label and some.start < kept_for_labels):
                    kept[name].append(values)
    draws = ({name: np.concatenate(kept.pop(name)) for name in list(kept)} for kept in parts)
    return [_centred(own, model.metrics()["macro_f1"]) for own, model in zip(draws, models, strict=True)]


def _as_one_matrix(models: Sequence[Outcomes]) -> Labels:
    """For each model in turn, a column for each label's found, spurious and missed rows, and one for wrong rows."""
    rows, columns, width = [], [], 0
    for model in models:
        for labels in (model.found, model.spurious, model.missed):
            rows.append(labels.rows)
            columns.append(labels.indices + width)
            width += len(labels.names)
        rows.append(np.flatnonzero(model.wrong))
        columns.append(np.full(len(rows[-1]), width))
        width += 1
    return Labels.from_pairs(np.concatenate(rows), np.concatenate(columns), len(models[0].found), [""] * width)


def _centred(draws: Draws, observed_macro_f1: np.ndarray) -> Draws:
    """Reweighting lowers each rare label's F1 a little, and in a mean over hundreds of labels that bias adds up."""
    macro_f1 = np.clip(draws["macro_f1"] + (observed_macro_f1 - draws["macro_f1"].mean()), 0, 1)
    return draws | {"macro_f1": macro_f1, "divergence": macro_f1 - draws["micro_f1"]}


def interval(draws: np.ndarray) -> np.ndarray:
    """The central 95% of `draws` along their first axis, as (low, high) along the last."""
    return np.quantile(draws, [0.025, 0.975], axis=0).T
