"""A random sample of the user's unlabelled texts, read as a stream."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from glu_serving.inputs import Text

from ..data import TrainingData
from ..sources import unlabelled_batches
from ..validation import text_keys


def sample_unlabelled(sources: Sequence[Any], data: TrainingData, most: int, seed: int) -> list[Text]:
    """Up to `most` texts of these sources, in random order. None is empty or copies a validation or test row."""
    random = np.random.default_rng(seed)
    texts: list[Text] = []
    tickets = np.zeros(0)  # a random number for each text; the lowest win
    highest = 1.0  # that can still win
    for batch in unlabelled_batches(sources, data.corpus.options):
        drawn = random.random(len(batch))
        hopeful = np.flatnonzero(drawn < highest)
        rows = batch.take(hopeful)
        has_text = np.array([bool(text.strip()) for text in rows.whole_texts.to_pylist()], bool)
        allowed = has_text & ~data.held_out.copies(rows) & ~np.isin(text_keys(rows), data.test_keys)
        texts += rows.take(allowed).model_inputs()
        tickets = np.concatenate([tickets, drawn[hopeful[allowed]]])
        if len(texts) > 2 * most:
            texts, tickets = _winners(texts, tickets, most)
            highest = tickets[-1]
    return _winners(texts, tickets, most)[0]


def _winners(texts: list[Text], tickets: np.ndarray, most: int) -> tuple[list[Text], np.ndarray]:
    order = np.argsort(tickets)[:most]
    return [texts[position] for position in order], tickets[order]
