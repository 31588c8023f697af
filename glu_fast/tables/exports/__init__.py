"""The exports of labelling tools. Each tool's module has `recognise(table)`, which gives an `Export` or None."""

import pyarrow as pa

from . import argilla, doccano, label_studio, prodigy
from .answers import Export


def recognise(table: pa.Table) -> Export | None:
    """What these records say, if they have the shape of a tool's export."""
    return next(filter(None, (tool.recognise(table) for tool in (prodigy, label_studio, argilla, doccano))), None)
