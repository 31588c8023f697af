"""Thresholds that a user gives in place of a model's own."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

from .errors import GluError
from .manifest import Manifest


def parse_thresholds(settings: Iterable[str] | None, labels: Sequence[str]) -> dict[str, float]:
    """Thresholds by label, from `--threshold` settings such as "0.4" for all labels and "wifi=0.8" for one.

    One label's setting wins over that of all labels, in whichever order they come. Without settings it is empty.
    """
    for_all: dict[str, float] = {}
    for_one: dict[str, float] = {}
    for setting in settings or ():
        label, is_named, number = setting.rpartition("=")
        try:
            threshold = float(number)
        except ValueError:
            raise GluError(f"--threshold takes a number such as 0.4, or LABEL=0.4; got {setting!r}.") from None
        if not 0 <= threshold <= 1:
            raise GluError(f"--threshold must be between 0 and 1; got {setting!r}.")
        if is_named:
            for_one[label if label in labels else label.strip()] = threshold
        else:
            for_all = dict.fromkeys(labels, threshold)
    _check_names(for_one, labels)
    return for_all | for_one


def with_thresholds(manifest: Manifest, thresholds: Any) -> Manifest:
    """The manifest with other thresholds: one number for all labels, one for each, or a mapping for some by name."""
    if manifest.task == "single-label":
        raise GluError("A single-label model takes the label with the highest score, so thresholds do not apply.")
    if isinstance(thresholds, Mapping):
        _check_names(thresholds, manifest.labels)
        values = list(map(thresholds.get, manifest.labels, manifest.thresholds, strict=True))
    elif isinstance(thresholds, Iterable):
        values = list(thresholds)
    else:
        values = [thresholds] * len(manifest.labels)
    if not all(isinstance(value, Real) for value in values):
        raise GluError("Thresholds must be numbers between 0 and 1.")
    return replace(manifest, thresholds=tuple(values))


def _check_names(names: Iterable[str], labels: Sequence[str]) -> None:
    known = set(labels)
    if unknown := [name for name in names if name not in known]:
        raise GluError(f"There is a threshold for {unknown[0]!r}, which is not one of the model's labels.")
