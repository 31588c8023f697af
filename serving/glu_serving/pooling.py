"""From the logits of a long text's windows to the logits of the text."""

from __future__ import annotations

import numpy as np

from .manifest import WindowRule


def pool(logits: np.ndarray, firsts: np.ndarray, rule: WindowRule) -> np.ndarray:
    """Each label's highest logit, where text t has the windows `firsts[t]:firsts[t + 1]`."""
    return logits if len(logits) == len(firsts) - 1 else np.maximum.reduceat(logits, firsts[:-1])
