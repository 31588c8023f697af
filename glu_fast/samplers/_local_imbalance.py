"""Local label imbalance (Liu, Blekas and Tsoumakas, 2022), which guides MLUL and MLSOL.

Each label has a rarer value: usually that a row has it, but that a row lacks it if over half of the rows have it. A row
that holds the rarer value is the harder to learn, the more of its neighbours hold the other one.
"""

import numpy as np
from scipy import sparse

from ..core.labels import Labels
from ._neighbours import neighbour_graph


class LocalImbalance:
    """How the labels of each row compare with those of its `neighbours`. Matrices are sparse, rows x labels."""

    def __init__(self, labels: Labels, neighbours: np.ndarray) -> None:
        self.k = neighbours.shape[1]
        self.graph = neighbour_graph(neighbours, len(labels))
        self._common = np.flatnonzero(2 * labels.counts > len(labels))
        self.rarer = self.flip(labels.to_sparse())  # 1 where a row holds the label's rarer value
        self.agreeing = (self.graph @ self.rarer).multiply(self.rarer)  # there, the neighbours that hold it too

    def flip(self, matrix: sparse.csr_array) -> sparse.csr_array:
        """Turn a 0/1 matrix of labels into one of their rarer values, or back."""
        n_rows, n_labels = matrix.shape
        common = neighbour_graph(np.tile(self._common, (n_rows, 1)), n_labels)
        return (matrix != common).astype(np.int32)

    def difficulties(self) -> sparse.csr_array:
        """The share of neighbours that disagree with each rarer value, scaled so that each label's add up to 1.

        A value that every neighbour disagrees with is taken for an outlier, and has no difficulty.
        """
        shares = self.agreeing.astype(np.float64)
        shares.data = 1 - shares.data / self.k
        shares.eliminate_zeros()
        shares.data /= shares.sum(axis=0)[shares.indices]
        return shares
