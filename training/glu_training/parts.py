"""Training, validation and test files that someone else has split."""

from __future__ import annotations

import logging
from typing import Any

from glu_fast.tables import Dataset, ReadOptions, read_dataset
from glu_serving.errors import GluError


def read_parts(train: Any, valid: Any, test: Any, options: ReadOptions | None) -> dict[str, Dataset]:
    """Read all three alike, and find now what would spoil the test scores after training."""
    parts = {"train": read_dataset(train, options)}
    parts |= {name: read_dataset(paths, parts["train"].options) for name, paths in (("valid", valid), ("test", test))}
    real = parts["test"].take(~parts["test"].synthetic)
    if not len(real) or not set(real.labels.names) & set(parts["train"].labels.names):
        raise GluError("The test data has no real row, or none of the training data's labels.")
    seen = {*parts["train"].model_inputs(), *parts["valid"].model_inputs()}
    repeated = sum(text in seen for text in real.model_inputs())
    if repeated == len(real):
        raise GluError("Every test text is also a training or validation text. Name other test rows.")
    if repeated:
        logging.getLogger(__name__).warning(f"{repeated:,} of {len(real):,} test texts are also in the other parts.")
    return parts
