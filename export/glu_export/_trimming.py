"""Choosing the tokens that a bundle keeps, and cutting the others out of its graph."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from tokenizers import Tokenizer

from glu_serving.errors import GluError
from glu_serving.inputs import Text
from glu_serving.manifest import Manifest
from glu_serving.windows import Windower
from glu_training.vocabulary import trim

from ._record import Vocabulary
from ._source import Source

# Room that the known texts leave goes to the tokens that new texts are likeliest to need.
_FILL_TO = 32_000
_FILL_SHARE = 0.25  # of the whole vocabulary, where that is less


@dataclass(frozen=True, eq=False)
class Trimming:
    """A smaller vocabulary for a source."""

    tokenizer: str
    manifest: Manifest  # with the padding token's new id
    kept_ids: np.ndarray
    summary: Vocabulary

    def apply(self, graph: onnx.ModelProto, embedding: Any) -> None:
        """Keep only the rows of the kept tokens in the graph's copy of this `nn.Embedding`."""
        weights = embedding.weight.detach().numpy()
        for tensor in graph.graph.initializer:
            if tuple(tensor.dims) == weights.shape and np.array_equal(numpy_helper.to_array(tensor), weights):
                tensor.CopyFrom(numpy_helper.from_array(weights.take(self.kept_ids, axis=0, mode="clip"), tensor.name))
                return
        raise GluError("This model's graph has no plain table of embeddings. Leave --trim-vocabulary out.")


def choose_vocabulary(source: Source, further: Iterable[list[Text]], valid: list[Text]) -> Trimming:
    """Keep what the run's training rows and the batches of `further` texts need.

    The texts of `valid` have no say, even where they are among the further ones, because they check the result.
    """
    tokenizer = Tokenizer.from_str(source.tokenizer)
    read_whole = Windower(tokenizer, replace(source.manifest, window=None, pair=False))
    used = np.zeros(max(tokenizer.get_vocab_size(), source.manifest.pad_id + 1), bool)
    used[source.manifest.pad_id] = True
    if source.run and (trained_on := source.run.used_tokens()) is not None:
        used[trained_on] = True
    held_out = set(_strings(valid))
    for texts in further:
        used[read_whole([text for text in _strings(texts) if text not in held_out]).ids] = True

    fill_to = min(_FILL_TO, round(_FILL_SHARE * len(used)))
    content, kept_ids = trim(source.tokenizer, np.flatnonzero(used), fill_to=fill_to)
    checking = read_whole(_strings(valid))
    is_dropped = ~np.isin(checking.ids, kept_ids)
    respelled = np.logical_or.reduceat(is_dropped, checking.offsets[:-1]).reshape(len(valid), -1).any(axis=1)
    manifest = replace(source.manifest, pad_id=int(kept_ids.searchsorted(source.manifest.pad_id)))
    return Trimming(content, manifest, kept_ids, Vocabulary(len(used), len(kept_ids), float(respelled.mean())))


def _strings(texts: list[Text]) -> list[str]:
    return list(chain.from_iterable([text] if isinstance(text, str) else text for text in texts))
