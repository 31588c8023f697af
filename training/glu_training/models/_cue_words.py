"""A first guess at which tokens point to which labels, from how often they occur together."""

import numpy as np
from scipy.sparse import coo_array, csr_array

from glu_fast.core.arrays import evenly_spaced, take_spans
from glu_fast.core.labels import Labels
from glu_serving.windows import Windows

_MOST_TOKENS = 10_000_000  # that are counted
_BY_LUCK = 0.5  # of the windows that have both, so that a single meeting counts for little
_PRIOR_WINDOWS = 3  # added to a token's windows, so that a rare token must earn its strength


def cue_strengths(windows: Windows, labels: Labels, n_tokens: int) -> coo_array:
    """Tokens x labels, from 0 to 1: the root of the share of a token's windows that have the label, beyond chance."""
    chosen = evenly_spaced(len(windows), 1 + len(windows) * _MOST_TOKENS // len(windows.ids))
    starts, entries = take_spans(windows.offsets, chosen)
    has_token = csr_array((np.ones(len(entries), bool), windows.ids[entries], starts), shape=(len(chosen), n_tokens))
    has_token.sum_duplicates()
    has_label = labels.take(windows.owners[chosen]).to_sparse().astype(np.float32)
    together = (has_token.T @ has_label).tocoo()
    token_windows = has_token.sum(axis=0)[together.row]
    by_chance = token_windows * has_label.mean(axis=0)[together.col]
    together.data = np.sqrt((together.data - _BY_LUCK - by_chance).clip(min=0) / (token_windows + _PRIOR_WINDOWS))
    return together
