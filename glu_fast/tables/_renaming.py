"""What --map and --drop-label do to labels and values."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from ..core.arrays import offsets, take_spans
from ..core.labels import Labels
from ._cells import label_name, value_key
from .columns import name_key
from .options import ReadOptions


@dataclass(frozen=True)
class Renaming:
    """Each name is looked up once, so two rules may swap names. `dropped` applies to what the rules give."""

    rules: dict[str, tuple[str, ...]] = field(default_factory=dict)
    dropped: frozenset[str] = frozenset()

    @classmethod
    def of(cls, options: ReadOptions) -> Renaming:
        rules = {value_key(old): tuple(map(label_name, new)) for old, new in options.mapping().items()}
        return cls(rules, frozenset(map(name_key, options.drop_labels)))

    def __bool__(self) -> bool:
        return bool(self.rules or self.dropped)

    def targets(self, name: str) -> tuple[str, ...]:
        """What a label or value becomes: none, one or several."""
        return self.rules.get(value_key(name), (name,)) if self.rules else (name,)

    def kept(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name_key(name) not in self.dropped]


def relabel(labels: Labels, targets: Callable[[str], Iterable[str]]) -> Labels:
    """Put in each label's place those that `targets` gives for it."""
    position: dict[str, int] = {}
    columns = [[position.setdefault(new, len(position)) for new in targets(name)] for name in labels.names]
    starts, entries = take_spans(offsets(np.array(list(map(len, columns)), np.int64)), labels.indices)
    new_columns = np.array([column for group in columns for column in group], np.int32)[entries]
    return Labels.from_pairs(np.repeat(labels.rows, np.diff(starts)), new_columns, len(labels), list(position))
