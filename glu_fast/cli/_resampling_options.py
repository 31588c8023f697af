"""The flags that choose a resampling method, shared by every command that resamples."""

import inspect
from typing import Any

from glu_serving.errors import GluError

from ..glu.rule import SELECTIONS
from ..samplers.methods import METHODS, Resampling
from ._flags import Command, Flags, with_flags

_FLAGS: Flags = {
    "method": (str, "NAME", f"Resampling method: {', '.join(METHODS)}."),
    "keep": (str, "SIZE", "Rows to keep: a fraction (0.25 or 25%) or a count. GLU then uses its budget rule."),
    "select": (str, "RULE", f"Which rows of a label set GLU keeps: {', '.join(SELECTIONS)}."),
    "ratio_baseline": (float, "X", "A level with no more rows per label set than this stays whole."),
    "min_member": (int, "ROWS", "The lowest cap on a label set."),
    "headroom": (float, "X", "How far the cap lies above the level's smallest label set."),
    "floor": (int, "ROWS", "The hybrid method repeats rows until each label set has this many."),
    "n_neighbors": (int, "ROWS", "The nearest rows that mlenn (3) and mlul (5) compare each row with."),
    "label_distance": (float, "X", "For mlenn (0.75) and mltl: label sets farther apart than this, 0 to 1, disagree."),
}


def resampling_options(command: Command) -> Command:
    """Replace a command's `resampling` parameter with the flags. Its seed is the command's `seed`, if it has one.

    A command that declares `resampling: Resampling | None` gets None when no flag is given.
    """
    optional = inspect.signature(command, eval_str=True).parameters["resampling"].annotation is not Resampling

    def build(given: dict[str, Any], others: dict[str, Any]) -> Resampling | None:
        if "keep" in given:
            given["keep"] = parse_keep(given["keep"])
        return Resampling(**given, seed=others.get("seed", 0)) if given or not optional else None

    flags = {}
    for name, (kind, metavar, text) in _FLAGS.items():
        default = getattr(Resampling, name)
        flags[name] = (kind, metavar, text if default is None else f"{text}  [default: {default}]")
    return with_flags(command, "resampling", "Resampling", flags, build)


def parse_keep(text: str) -> float | int:
    """Read 0.25 or 25% as a fraction, and 4000 as a row count."""
    text = text.strip()
    if text == "1":
        raise GluError("--keep 1 could mean one row or all of them; write 100% for all.")
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise GluError(f"--keep takes a fraction (0.25 or 25%) or a row count (4000); got {text!r}.") from None
