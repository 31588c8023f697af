"""Scoring with a compact model, for which the work around the graph takes longer than the graph."""

import numpy as np

from ._word_table import WordTable
from .bundle import Bundle
from .engines import open_engine
from .inputs import Text
from .pending import Computed, Pending, Pooled
from .windows import Windower

_BATCH_TOKENS = 2048  # their activations fit in a core's cache
_BATCH_CHARACTERS = 65_536  # several milliseconds of work
_SHORT_TEXT = 2048  # characters; a longer one is unlikely to fit in one window


class CompactScorer:
    """Reads texts in windows, as any model does, but in larger batches and with a short cut for one short text."""

    cheap = True
    batch_characters = _BATCH_CHARACTERS

    def __init__(self, bundle: Bundle, device: str, threads: int | None) -> None:
        self._windower = Windower(bundle.tokenizer, bundle.manifest)
        self._windower.tokeniser = WordTable(self._windower.tokeniser, bundle.tokenizer)
        # The graph is only half of the time, so a GPU has little to gain, and is used only when it is asked for.
        self._engine = open_engine(bundle, "cpu" if device == "auto" else device, threads, _BATCH_TOKENS)
        self.device, self.threads = self._engine.device, self._engine.threads
        assert bundle.manifest.window
        self._whole_mask = np.ones((1, bundle.manifest.window.max_length), np.int64)

    def start(self, texts: list[Text]) -> Pending:
        if self.device == "cpu" and len(texts) == 1 and len(texts[0]) < _SHORT_TEXT:
            ids = self._windower.tokens([str(texts[0])]).ids
            if 0 < len(ids) <= self._whole_mask.size:  # one window, which for this model has no special tokens
                inputs = {"input_ids": ids[None].astype(np.int64), "attention_mask": self._whole_mask[:, : len(ids)]}
                return Computed(self._engine.run_alone(inputs))
        windows = self._windower(texts)
        return Pooled(self._engine.start(windows), windows)
