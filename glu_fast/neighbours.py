"""Distances from rows to their farthest reference rows."""

from __future__ import annotations

import numpy as np

from .vectors import Csr


class Reference:
    """Unit-length or zero rows that other rows are scored against."""

    def __init__(self, rows: Csr) -> None:
        self.rows = rows

    def farthest(self, rows: Csr, k: int, limits: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Each row's mean distance to its k farthest reference rows, and whether that is exact or a lower bound."""
        queries, reference = rows.to_sparse().astype(np.float64), self.rows.to_sparse().astype(np.float64).T.tocsr()
        k = min(k, reference.shape[1])
        scores = np.empty(queries.shape[0])
        for start in range(0, len(scores), 512):
            dots = np.sort(np.partition((queries[start : start + 512] @ reference).toarray(), k - 1)[:, :k])
            scores[start : start + 512] = np.sqrt(np.maximum(0, 2 - 2 * dots)).mean(axis=1)
        return scores, np.ones(len(scores), bool)
