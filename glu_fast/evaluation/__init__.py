"""Calibration, thresholds, metrics and model comparisons, from scores and labels alone."""

from ._aspects import AspectScore, AspectScores
from ._calibration import Calibration, calibrate
from ._contrast import SideBySide, TTest, comparable, side_by_side, t_test
from ._findings import findings, seen_rows_warning
from ._metrics import REGIME_BOUNDS, evaluate
from ._mistakes import mistakes
from ._models import check_fit, real_rows, score_model
from ._precision import PrecisionThresholds, precision_thresholds
from ._result import ENOUGH_ROWS, REGIMES, UNPROVEN, UNTESTED, Evaluation
from ._thresholds import QUIET, tune_thresholds

__all__ = [
    "ENOUGH_ROWS",
    "QUIET",
    "REGIMES",
    "REGIME_BOUNDS",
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
    "check_fit",
    "comparable",
    "evaluate",
    "findings",
    "mistakes",
    "precision_thresholds",
    "real_rows",
    "score_model",
    "seen_rows_warning",
    "side_by_side",
    "t_test",
    "tune_thresholds",
]
