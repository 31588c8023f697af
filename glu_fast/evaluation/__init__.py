"""Thresholds, metrics and model comparisons, from scores and labels alone."""

from ._contrast import SideBySide, TTest, comparable, side_by_side, t_test
from ._metrics import REGIMES, Evaluation, evaluate
from ._models import score_model
from ._thresholds import tune_thresholds

__all__ = [
    "REGIMES",
    "Evaluation",
    "SideBySide",
    "TTest",
    "comparable",
    "evaluate",
    "score_model",
    "side_by_side",
    "t_test",
    "tune_thresholds",
]
