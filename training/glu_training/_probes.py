"""A few made-up texts with their logits, which show later that a run's model loads as it was trained."""

import random
from importlib.metadata import version
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from glu_serving.errors import GluError
from glu_serving.inputs import Text
from glu_serving.windows import Windower

from .hardware import window_logits
from .models.base import Model

_LENGTHS = (2, 9, 90)  # in tokens
_LABELS = 16
_TOLERANCE = 5e-3  # another CPU or library differs by far less, and a misread setting by far more


def take_probes(model: Model, tokenizer: Tokenizer, windower: Windower, pair: bool) -> dict[str, Any]:
    """Random words of the vocabulary, so no one's text, and their first logits, as JSON values."""
    draw, ids = random.Random(0), range(tokenizer.get_vocab_size(with_added_tokens=False))
    words = [tokenizer.decode(draw.choices(ids, k=length)) for length in _LENGTHS]
    texts: list[Text] = list(zip(words, words[::-1], strict=True)) if pair else [*words]
    return {"texts": texts, "logits": _logits(model, windower, texts).astype(float).round(5).tolist()}


def check_probes(probes: dict[str, Any], model: Model, windower: Windower, versions: dict[str, str]) -> None:
    """Refuse a model that does not give the logits that it gave when it was saved."""
    found, stored = _logits(model, windower, probes["texts"]), np.array(probes["logits"])
    if found.shape != stored.shape or not np.allclose(found, stored, rtol=1e-3, atol=_TOLERANCE):
        then, now = versions.get("transformers"), version("transformers")
        cause = "Its files have changed since."
        if then != now:
            cause = f"It was saved by transformers {then}, and this is {now}: install transformers=={then}."
        raise GluError(f"This run's model does not give the scores that it gave after training. {cause}")


def _logits(model: Model, windower: Windower, texts: list[Text]) -> np.ndarray:
    return window_logits(model, windower(texts))[:, :_LABELS]
