"""The settings that are chosen from the model and the data."""

from __future__ import annotations

import logging
import math
from dataclasses import replace

import numpy as np
from tokenizers import Tokenizer

from glu_serving.errors import GluError
from glu_serving.manifest import Manifest, Task, WindowRule
from glu_serving.windows import Text, Windower, Windows

from .settings import BILSTM, TrainSettings

_log = logging.getLogger(__name__)
_SHORTEST_WINDOW, _LONGEST_WINDOW = 128, 512


def fill_in(settings: TrainSettings, task: Task, width: int, rows: int) -> TrainSettings:
    """Give every open setting a value. Wider encoders need lower rates, and fewer rows need more epochs."""
    epochs = min(30, max(3, round(330 / math.sqrt(rows))))
    if settings.model == BILSTM:
        epochs, rate, factor = 30, 1e-3, 1.0
    else:
        rate, factor = float(f"{min(1e-3, 2e-4 * (384 / width) ** 2):.1g}"), 15.0
    epochs = settings.epochs or epochs
    return replace(
        settings,
        epochs=epochs,
        learning_rate=settings.learning_rate or rate,
        head_rate_factor=settings.head_rate_factor or factor,
        loss=settings.loss or ("bce" if settings.model == BILSTM or task == "single-label" else "asymmetric"),
        patience=max(3, epochs // 3) if settings.patience is None else settings.patience,
    )


def choose_windows(
    texts: list[Text], tokenizer: Tokenizer, manifest: Manifest, limit: int, max_length: int | None
) -> tuple[WindowRule, Windows, int]:
    """The window rule for these texts and a model of `limit` tokens, their windows, and how many texts are cut."""
    if max_length is not None and max_length > limit:
        raise GluError(f"This model reads at most {limit} tokens. Lower --max-length, or leave it out to read it all.")
    uncut = Windower(tokenizer, replace(manifest, window=WindowRule(2**31)))(texts)
    lengths = uncut.lengths
    if max_length is not None or manifest.pair:
        rule = WindowRule(max_length or limit, max_windows=1)
    else:
        size = min(limit, _LONGEST_WINDOW, max(_SHORTEST_WINDOW, 64 * math.ceil(lengths.max() / 64)))
        rule = WindowRule(size, overlap=size // 8)
    excess = np.maximum(lengths - rule.max_length, 0)
    long = int(np.count_nonzero(excess))
    if not long:
        return rule, uncut, 0
    share = f"{long:,} of {len(texts):,} training texts are longer than {rule.max_length} tokens"
    if rule.max_windows:
        _log.warning(f"{share} and are cut, which leaves {excess.sum() / lengths.sum():.1%} of all tokens unread.")
    else:
        _log.info(f"{share} and are read in overlapping windows.")
    return rule, Windower(tokenizer, replace(manifest, window=rule))(texts), long if rule.max_windows else 0
