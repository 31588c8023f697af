"""Calibration, thresholds, metrics and model comparisons, from scores and labels alone."""

from ._aspects import AspectScore, AspectScores
from ._calibration import Calibration, calibrate
from ._contrast import SideBySide, TTest, comparable, side_by_side, t_test
from ._metrics import evaluate
from ._models import score_model
from ._precision import PrecisionThresholds, precision_thresholds
from ._result import ENOUGH_ROWS, REGIMES, UNPROVEN, UNTESTED, Evaluation
from ._thresholds import QUIET, tune_thresholds

__all__ = [
    "ENOUGH_ROWS",
    "QUIET",
    "REGIMES",
    "UNPROVEN",
    "UNTESTED",
    "AspectScore",
    "AspectScores",
    "Calibration",
    "Evaluation",
    "PrecisionThresholds",
    "SideBySide",
    "TTest",
    "calibrate",
    "comparable",
    "evaluate",
    "precision_thresholds",
    "score_model",
    "side_by_side",
    "t_test",
    "tune_thresholds",
]
