"""Iterative stratification over units: rows, or groups of rows that must stay together.

Units are rows of a sparse matrix of counts: unit u has `weights[at]` rows with label `labels[at]`, for `at` from
`starts[u]` to `starts[u + 1]`. The last label is one that every row has, so its count in a part is that part's size.
"""

import numpy as np

from .jit import kernel

_ENOUGH = 2 / 3  # a part must get a label if its share is this many rows; below it, one row is less even than none
_UNCOVERED = 1e9  # the cost of a part without a label that it must get
_UNITS_A_SWEEP = 30_000


@kernel(_nrt=False)
def _leader(leaders: np.ndarray, row: int) -> int:
    while leaders[row] != row:
        leaders[row] = leaders[leaders[row]]
        row = leaders[row]
    return row


@kernel(_nrt=False)
def join(leaders: np.ndarray, one: int, other: int) -> None:
    """Join the groups of two rows. A row points to an earlier one of its group, and the leader to itself."""
    first, second = _leader(leaders, np.int64(one)), _leader(leaders, np.int64(other))
    leaders[first] = leaders[second] = leaders[one] = leaders[other] = min(first, second)


@kernel(_nrt=False)
def flatten(leaders: np.ndarray) -> None:
    """Make each row point straight to its leader."""
    for row in range(len(leaders)):
        leaders[row] = leaders[leaders[row]]


@kernel
def link(leaders: np.ndarray, order: np.ndarray, keys: np.ndarray) -> None:
    """Join the groups of rows with equal non-zero keys; `order` sorts `keys`."""
    for at in range(1, len(order)):
        one, other = order[at - 1], order[at]
        if keys[one] != 0 and keys[one] == keys[other]:
            join(leaders, one, other)
    flatten(leaders)


@kernel
def gather_units(
    indptr: np.ndarray, indices: np.ndarray, n_labels: int, unit_of_row: np.ndarray, n_units: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Add up the label counts of each unit's rows. Returns `starts`, `labels` and `weights`."""
    last_row = np.full(n_units, -1, np.int32)
    previous = np.empty(len(unit_of_row), np.int32)
    for row in range(len(unit_of_row)):
        previous[row], last_row[unit_of_row[row]] = last_row[unit_of_row[row]], row
    starts = np.zeros(n_units + 1, np.int64)
    labels = np.empty(len(indices) + n_units, np.int32)
    weights = np.zeros(len(labels), np.int32)
    entry_of = np.full(n_labels, -1, np.int64)
    end = 0
    for unit in range(n_units):
        row, size = last_row[unit], 0
        while row >= 0:
            for at in range(indptr[row], indptr[row + 1]):
                label = indices[at]
                if entry_of[label] < starts[unit]:
                    entry_of[label], labels[end] = end, label
                    end += 1
                weights[entry_of[label]] += 1
            row, size = previous[row], size + 1
        labels[end], weights[end] = n_labels, size
        end += 1
        starts[unit + 1] = end
    return starts, labels[:end], weights[:end]


@kernel
def assign(
    starts: np.ndarray, labels: np.ndarray, weights: np.ndarray, wanted: np.ndarray, uncovered: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Place the units of the label with the fewest units left, again and again (Sechidis et al. 2011).

    A unit goes to the part that, over all its labels, lacks the largest share of what is still to be placed.
    Returns each unit's part and the counts, labels x parts.
    """
    n_units, (n_labels, n_parts) = len(starts) - 1, wanted.shape
    left = np.zeros(n_labels, np.int64)
    for label in labels:
        left[label] += 1
    ends = np.zeros(n_labels + 1, np.int64)
    for label in range(n_labels - 1):
        ends[label + 2] = ends[label + 1] + left[label]
    members = np.empty(len(labels) - n_units, np.int32)  # the units of each label but the last, end to end
    for unit in range(n_units):
        for at in range(starts[unit], starts[unit + 1] - 1):
            members[ends[labels[at] + 1]] = unit
            ends[labels[at] + 1] += 1
    part_of = np.full(n_units, -1, np.int32)
    counts = np.zeros((n_labels, n_parts), np.int64)
    rows_left, lacking = np.zeros(n_labels), np.zeros(n_labels, np.int64)
    for label in range(n_labels):
        for part in range(n_parts):
            lacking[label] += uncovered[label, part] > 0
            rows_left[label] += wanted[label, part]
    shares, scores = wanted[n_labels - 1] / rows_left[n_labels - 1], np.empty(n_parts)
    while left[n_labels - 1]:
        rarest = n_labels - 1
        for label in range(n_labels - 1):
            if left[label] and (left[label] < left[rarest] or rarest == n_labels - 1):
                rarest = label
                if left[label] == 1:
                    break
        unlabelled = rarest == n_labels - 1
        for member in range(n_units if unlabelled else ends[rarest + 1] - ends[rarest]):
            unit = member if unlabelled else members[ends[rarest] + member]
            if part_of[unit] >= 0:
                continue
            scores[:] = 0.0
            for at in range(starts[unit], starts[unit + 1]):
                label, weight = labels[at], weights[at]
                urgency = weight / max(rows_left[label], 1.0)
                for part in range(n_parts):
                    lack = wanted[label, part] - counts[label, part]
                    on_course = shares[part] * (rows_left[label] - weight)
                    scores[part] += urgency * (lack - on_course)
                    if counts[label, part] == 0 and left[label] <= lacking[label]:
                        scores[part] += uncovered[label, part]
            best = part_of[unit] = np.argmax(scores)
            for at in range(starts[unit], starts[unit + 1]):
                label = labels[at]
                lacking[label] -= counts[label, best] == 0 and uncovered[label, best] > 0
                counts[label, best] += weights[at]
                rows_left[label] -= weights[at]
                left[label] -= 1
    return part_of, counts


@kernel
def improve(
    starts: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    wanted: np.ndarray,
    importance: np.ndarray,
    uncovered: np.ndarray,
    slack: float,
    part_of: np.ndarray,
    counts: np.ndarray,
    first: int,
) -> int:
    """Move each of some units, from `first` on, to where the cost is least; return how many moved.

    The cost adds each label's `importance` times its squared errors, and `uncovered` wherever a count is zero.
    A part's size has no error while it is within `slack` rows.
    """
    n_units, (n_labels, n_parts) = len(starts) - 1, wanted.shape
    changes, moved = np.empty(n_parts), 0
    for step in range(min(n_units, _UNITS_A_SWEEP)):
        unit = (first + step) % n_units
        home = part_of[unit]
        changes[:] = 0.0
        for at in range(starts[unit], starts[unit + 1]):
            label, weight = labels[at], weights[at]
            free = slack if label == n_labels - 1 else 0.0
            for part in range(n_parts):
                without = counts[label, part] - (weight if part == home else 0)
                error = without - wanted[label, part]
                before, after = max(abs(error) - free, 0.0), max(abs(error + weight) - free, 0.0)
                changes[part] += importance[label] * (after * after - before * before)
                if without == 0:
                    changes[part] -= uncovered[label, part]
        best = np.argmin(changes)
        if changes[best] < changes[home]:
            for at in range(starts[unit], starts[unit + 1]):
                counts[labels[at], home] -= weights[at]
                counts[labels[at], best] += weights[at]
            part_of[unit] = best
            moved += 1
    return moved


def stratify(
    starts: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_labels: int, shares: np.ndarray
) -> np.ndarray:
    """Each unit's part: a first placement, then single moves while the parts' sizes count for ever more."""
    n_units = len(starts) - 1
    totals = np.bincount(labels, weights, n_labels + 1)
    n_rows = totals[-1]
    wanted = np.outer(totals, shares)
    wanted[-1] = np.maximum(np.diff(np.round(np.cumsum(wanted[-1])), prepend=0), 0.5)
    uncovered = _UNCOVERED * (wanted >= _ENOUGH) * (1 + shares)
    uncovered[:, shares.argmax()] = 3 * _UNCOVERED  # however rare, a label belongs in the largest part
    uncovered[-1] = 1e3 * _UNCOVERED
    part_of, counts = assign(starts, labels, weights, wanted, uncovered)
    importance = 1 / np.maximum(totals, 1) ** 2  # errors are in shares of a label
    unit_rows = n_rows / n_units
    # A part's size gives way to a missing label only while it is within a quarter of the smallest part.
    strictest = _UNCOVERED / (2 * unit_rows * max(2 * unit_rows, wanted[-1].min() / 4))
    rising = np.geomspace(0.1 / n_rows**2, 1 / unit_rows, 7)
    state = (starts, labels, weights, wanted, importance, uncovered, unit_rows / 2, part_of, counts)
    for sweep in range(len(rising) + 10 + n_units // _UNITS_A_SWEEP):
        importance[-1] = rising[sweep] if sweep < len(rising) else strictest
        moved = improve(*state, sweep * _UNITS_A_SWEEP)
        fits = abs(counts[-1] - wanted[-1]).max() <= unit_rows / 2
        stuck = sweep >= len(rising) and not moved and n_units <= _UNITS_A_SWEEP
        if stuck or (fits and not moved):
            break
    return part_of
