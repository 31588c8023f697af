"""From the logits of a long text's windows to the logits of the text."""

import numpy as np

from .manifest import WindowRule


def pool(logits: np.ndarray, firsts: np.ndarray, rule: WindowRule) -> np.ndarray:
    """Each label's highest logit, where text t has the windows `firsts[t]:firsts[t + 1]`.

    Among many windows, some score high by chance. So in a text with k times the windows of the training texts, the
    highest logit is lowered by `rule.discount` times log k, but never below the mean of the windows.
    """
    if len(logits) == len(firsts) - 1:
        return logits
    highest = np.maximum.reduceat(logits, firsts[:-1])
    if not rule.discount:
        return highest
    counts = np.diff(firsts).astype(np.float32)[:, None]
    luck = np.float32(rule.discount) * np.log(np.maximum(counts / rule.trained_windows, 1))
    return np.maximum(highest - luck, np.add.reduceat(logits, firsts[:-1]) / counts)
