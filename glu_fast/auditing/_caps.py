"""The rows that set each level's cap under the paper's rule."""

from typing import NamedTuple

import numpy as np

from ..core.imbalance import Imbalance
from ..core.labels import Labels
from ..glu.caps import level_caps
from ..glu.rule import Rule


class CapSetter(NamedTuple):
    """The smallest label set of a level that the paper's rule cuts."""

    level: int
    cap: int
    labels: tuple[str, ...]
    rows: np.ndarray  # the positions of the rows that have it
    cap_without: int | None  # the level's cap without those rows; None if it would be kept whole
    dropped: int  # how many of the level's rows the cap drops


def cap_setters(labels: Labels) -> list[CapSetter]:
    """One for each level that loses rows under the rule's default settings, from the level that loses the most."""
    imbalance, set_of_row = Imbalance.of_rows(labels)
    levels, sizes = imbalance.sets.levels, imbalance.sizes
    setters = []
    for level, cap in enumerate(level_caps(levels, sizes, Rule()).tolist()):
        sets = np.flatnonzero(levels == level)
        dropped = int(np.maximum(sizes[sets] - cap, 0).sum()) if cap else 0
        if not dropped:
            continue
        smallest = sets[sizes[sets].argmin()]
        others = sets[sets != smallest]
        cap_without = int(level_caps(levels[others], sizes[others], Rule())[level])
        rows = np.flatnonzero(set_of_row == smallest)
        setters.append(CapSetter(level, cap, imbalance.sets.names_of(smallest), rows, cap_without or None, dropped))
    return sorted(setters, key=lambda setter: -setter.dropped)
