"""A random sample of the user's unlabelled texts, read as a stream."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from glu_fast.tables import ReadOptions, Scan, scan_dataset, scan_datasets
from glu_serving.errors import GluError
from glu_serving.inputs import Text

from ..data import TrainingData
from ..validation import text_keys


def sample_unlabelled(sources: Sequence[Any], data: TrainingData, most: int, seed: int) -> list[Text]:
    """Up to `most` texts of these sources, in random order. None is empty or copies a validation or test row."""
    random = np.random.default_rng(seed)
    texts: list[Text] = []
    tickets = np.zeros(0)  # a random number for each text; the lowest win
    highest = 1.0  # that can still win
    for source in sources:
        for batch in scan_datasets(_scan(source, data.corpus.options, data.corpus.pair)):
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


def _scan(source: Any, trained: ReadOptions, pair: bool) -> Scan:
    """The texts are in the training data's text column if the source has it. Otherwise it is detected."""
    alike = ReadOptions(
        text=trained.text, text_pair=trained.text_pair, header=trained.header, encoding=trained.encoding
    )
    try:
        return scan_dataset(source, alike, need_labels=False)
    except GluError:
        if pair:
            raise
        return scan_dataset(source, replace(alike, text=None, header=True), need_labels=False)
