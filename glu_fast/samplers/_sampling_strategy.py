"""imbalanced-learn's `sampling_strategy` forms, for undersampling."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from glu_serving.errors import GluError


def class_quotas(strategy: Any, y: np.ndarray, counts: dict[Any, int]) -> dict[Any, int]:
    """How many rows each class that is to be resampled keeps. `counts` has the classes of `y` in sorted order."""
    minority, majority = min(counts, key=counts.__getitem__), max(counts, key=counts.__getitem__)
    others = [name for name in counts if name != minority]
    named = {
        "auto": others,
        "not minority": others,
        "majority": [majority],
        "not majority": [name for name in counts if name != majority],
        "all": list(counts),
    }
    if isinstance(strategy, str) and strategy in named:
        return dict.fromkeys(named[strategy], counts[minority])
    if isinstance(strategy, Real):
        if len(counts) != 2:
            raise GluError("sampling_strategy can be a ratio only for two classes; for more, give a dict.")
        if not 0 < float(strategy) <= 1:
            raise GluError(f"A sampling_strategy ratio must be above 0 and at most 1; got {strategy}.")
        quotas = {others[0]: int(counts[minority] / float(strategy))}
    else:
        quotas = strategy(y) if callable(strategy) else strategy
    if not isinstance(quotas, Mapping):
        forms = f"{', '.join(map(repr, named))}, a ratio, a dict of row counts or a function that returns one"
        raise GluError(f"sampling_strategy must be {forms}; got {quotas!r}.")
    for name, quota in quotas.items():
        if name not in counts:
            raise GluError(f"sampling_strategy names the class {name!r}, which y does not have.")
        if not isinstance(quota, Integral) or not 0 <= int(quota) <= counts[name]:
            raise GluError(f"sampling_strategy asks for {quota} rows of the class {name!r}, which has {counts[name]}.")
    return {name: int(quotas[name]) for name in counts if name in quotas}
