"""Checks that `Resampling` and the samplers both make. Light enough for `--help` to import."""

from collections.abc import Mapping
from typing import Any

from glu_serving.errors import GluError

from ..core.checks import check_number
from ..glu.rule import Rule

PAPER_RULE = ("ratio_baseline", "min_member", "headroom")
MAX_NEIGHBOURS = 100


def check_one_rule(settings: Mapping[str, Any]) -> None:
    """Refuse a setting of the paper's rule beside `keep`, under which it would be ignored."""
    if settings.get("keep") is None:
        return
    for name in PAPER_RULE:
        if name in settings and settings[name] != getattr(Rule, name):
            raise GluError(f"{name} belongs to the paper's rule, which keep replaces; give one or the other.")


def check_neighbours(n_neighbors: Any) -> None:
    """Refuse a number of neighbours that is not from 1 to `MAX_NEIGHBOURS`."""
    check_number("n_neighbors", n_neighbors, 1)
    if n_neighbors > MAX_NEIGHBOURS:
        raise GluError(f"n_neighbors must be {MAX_NEIGHBOURS} at most; got {n_neighbors!r}.")


def check_label_distance(label_distance: Any) -> None:
    """Refuse a limit on the distance between label sets that every pair or no pair would exceed."""
    check_number("label_distance", label_distance, 0, whole=False)
    if label_distance >= 1:
        raise GluError(f"label_distance must be below 1, as no label sets are farther apart; got {label_distance!r}.")
