"""Reading what was stored in format 1: runs, and the plans of `run` and `experiment` folders."""

from typing import Any

from .models import kind_of
from .settings import TrainSettings

_SETTINGS = (
    *("model", "epochs", "learning_rate", "head_rate_factor", "batch_size", "loss", "dropout", "patience"),
    *("max_length", "thresholds", "seed", "resampling", "clean", "slang", "device", "precision", "trust_remote_code"),
)
_RESAMPLING = ("method", "keep", "select", "ratio_baseline", "min_member", "headroom", "floor", "seed")
_AS_TRAINED = {"redraw": False, "near_copies": 0.0, "keep_case": True, "head_start": False}  # in later settings


def upgraded_record(record: dict[str, Any]) -> dict[str, Any]:
    """The content of a run.json of format 1, as today's format has it."""
    return record | {"kind": kind_of(record["settings"]["model"]), "settings": _AS_TRAINED | record["settings"]}


def settings_as_stored(settings: TrainSettings) -> dict[str, Any] | None:
    """What a plan of format 1 holds for these settings; None if they ask for something that it could not do."""
    changed = settings.changed()
    later = {name: value for name, value in changed.items() if name not in _SETTINGS}
    if any(_AS_TRAINED.get(name) != value for name, value in later.items()):
        return None
    if not set(changed.get("resampling", ())) <= set(_RESAMPLING):
        return None
    stored = {name: getattr(settings, name) for name in _SETTINGS}
    resampling = settings.resampling and {name: getattr(settings.resampling, name) for name in _RESAMPLING}
    return stored | {"batch_size": settings.batch_size or 32, "resampling": resampling}
