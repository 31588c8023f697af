"""The settings that are chosen from the model and the data."""

import logging
import math
from dataclasses import replace
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from glu_serving.inputs import Text
from glu_serving.manifest import Manifest, Task, WindowRule
from glu_serving.windows import Windower, Windows

from .hardware import precision_for
from .models import kind_of, model_class
from .models.base import Model, check_length
from .settings import TrainSettings

_log = logging.getLogger(__name__)
_SHORTEST_WINDOW, _LONGEST_WINDOW = 128, 512
_FEWEST_ROWS_SEEN = 3200


def choose_epochs(settings: TrainSettings, rows: int, budget: int | None = None) -> int:
    """How many epochs to train on this many rows, or on a fresh `budget` of them each time.

    A budget gets the epochs of all the rows, so that its share of the rows is its share of the work. It gets more
    only if that would leave too few steps to learn from.
    """
    default = model_class(kind_of(settings.model)).default_epochs
    if budget is None:
        return settings.epochs or default(rows, taught=bool(settings.teacher))
    return settings.epochs or max(default(rows), min(default(budget), math.ceil(_FEWEST_ROWS_SEEN / budget)))


def fill_in(settings: TrainSettings, model: Model, task: Task, rows: int, gently: bool = False) -> TrainSettings:
    """Give every open setting but the epochs a value, where an epoch has this many rows.

    `gently` is for a model that has learnt these rows before.
    """
    assert settings.epochs
    defaults: dict[str, Any] = {"patience": max(3, settings.epochs // 3)} | model.defaults(task, rows)
    if gently:
        defaults["learning_rate"] /= 3
    if settings.teacher:
        defaults["loss"] = "bce"  # the one whose best answer is the teacher's score
    chosen = {name: value for name, value in defaults.items() if getattr(settings, name) is None}
    return replace(settings, **chosen, precision=precision_for(model, settings.precision, settings.device))


def choose_windows(
    texts: list[Text], tokenizer: Tokenizer, manifest: Manifest, limit: int | None, max_length: int | None
) -> tuple[WindowRule | None, Windows, int]:
    """The window rule for these texts and a model of `limit` tokens, their windows, and how many texts are cut."""
    check_length(max_length, limit)
    uncut = Windower(tokenizer, replace(manifest, window=None))(texts)
    lengths = uncut.lengths
    if max_length is not None:
        rule = WindowRule(max_length, max_windows=1)
    elif limit is None:
        return None, uncut, 0
    elif manifest.pair:
        rule = WindowRule(limit, max_windows=1)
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
    del uncut
    return rule, Windower(tokenizer, replace(manifest, window=rule))(texts), long if rule.max_windows else 0
