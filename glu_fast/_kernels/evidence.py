"""Walk a block label by label: count the rows that have each term, and add up each row's weights."""

import numpy as np

from .jit import kernel

u64 = np.uint64  # unsigned positions spare the test for negative indices
UNIT = 1 << 24  # evidence is summed over labels as whole numbers, so the order of labels cannot change it


@kernel(_nrt=False)
def count_pairs(
    indptr: np.ndarray,
    indices: np.ndarray,
    rows: np.ndarray,
    label_starts: np.ndarray,
    tally: np.ndarray,
    pair_starts: np.ndarray,
    terms: np.ndarray,
    counts: np.ndarray,
) -> None:
    """List the distinct `terms` of each label's `rows`, with their row `counts`. `tally` is zero between labels."""
    n_pairs = 0
    for label in range(len(label_starts) - 1):
        for at in range(label_starts[label], label_starts[label + 1]):
            for entry in range(u64(indptr[rows[at]]), u64(indptr[rows[at] + 1])):
                term = u64(indices[entry])
                terms[u64(n_pairs)] = term
                n_pairs += tally[term] == 0
                tally[term] += 1
        for pair in range(pair_starts[label], n_pairs):
            counts[pair] = tally[terms[pair]]
            tally[terms[pair]] = 0
        pair_starts[label + 1] = n_pairs


@kernel(_nrt=False)
def add_evidence(
    vectors: tuple,
    rows: np.ndarray,
    label_starts: np.ndarray,
    pair_starts: np.ndarray,
    terms: np.ndarray,
    weights: np.ndarray,
    by_term: np.ndarray,
    evidence: np.ndarray,
) -> None:
    """Add to each row its dot product with each of its labels' `weights`. A label's pairs cover all its rows' terms."""
    indptr, indices, data = vectors
    for label in range(len(label_starts) - 1):
        for pair in range(pair_starts[label], pair_starts[label + 1]):
            by_term[terms[pair]] = weights[pair]
        for at in range(label_starts[label], label_starts[label + 1]):
            total = np.float32(0)
            for entry in range(u64(indptr[rows[at]]), u64(indptr[rows[at] + 1])):
                total += data[entry] * by_term[u64(indices[entry])]
            evidence[rows[at]] += np.int64(total * UNIT)
