"""The flags that say how to train, shared by every command that trains."""

from typing import Any

from glu_training.settings import DEFAULT_MODEL, DEVICES, LOSSES, PRECISIONS, PRESETS, THRESHOLDS, TrainSettings

from ._flags import Command, Flags, with_flags
from ._near_copies import NEAR_COPIES_HELP, parse_near_copies

_FLAGS: Flags = {
    "model": (
        str,
        "NAME",
        f"A Hugging Face encoder, by name or folder; or compact, or bilstm.  [default: {DEFAULT_MODEL}]",
    ),
    "preset": (str, "NAME", f"A paper's model and hyperparameters: {', '.join(PRESETS)}. Other flags override it."),
    "epochs": (int, "N", "The most passes over the rows.  [default: 3 to 30, more for fewer rows]"),
    "learning_rate": (float, "X", "The encoder's peak learning rate.  [default: by the model's width]"),
    "head_rate_factor": (float, "X", "How many times faster the new output layer learns.  [default: 15]"),
    "batch_size": (int, "ROWS", "Rows a step, on each process.  [default: 32]"),
    "loss": (str, "NAME", f"One of {', '.join(LOSSES)}.  [default: by the model]"),
    "dropout": (float, "X", "Dropout before the output layer.  [default: the model's]"),
    "patience": (int, "N", "Stop after this many epochs without gain; 0 never stops.  [default: a third, 3 at least]"),
    "max_length": (int, "TOKENS", "Cut texts at this length.  [default: read all of a text, in windows]"),
    "thresholds": (str, "NAME", f"How thresholds are tuned: {', '.join(THRESHOLDS)}.  [default: {THRESHOLDS[0]}]"),
    "start_from": (str, "RUN", "Continue this run: keep its model and labels, and add the data's new labels."),
    "forget_label": (list[str], "NAME", "Leave out this label of --from. May be repeated."),
    "teacher": (str, "RUN|BUNDLE", "Learn this model's scores, on every training row."),
    "unlabelled": (list[str], "DATA", "Further texts for the teacher to score. May be repeated."),
    "teacher_budget": (int, "TEXTS", "The most texts that the teacher scores."),
    "no_redraw": (bool, "", "With --keep, train on one subset, and not on fresh rows each epoch."),
    "no_head_start": (bool, "", "Start the new weights at random, and not from the rows of each label."),
    "near_copies": (str, "X|off", f"{NEAR_COPIES_HELP}  [default: {TrainSettings.near_copies}]"),
    "keep_case": (bool, "", "Let the model tell capitals from small letters."),
    "clean": (str, "RECIPE", "Clean texts with these presets or steps of `glu-fast clean`, now and when serving."),
    "slang": (str, "FILE", "The slang dictionary for --clean."),
    "device": (str, "NAME", f"One of {', '.join(DEVICES)}.  [default: auto]"),
    "precision": (str, "NAME", f"One of {', '.join(PRECISIONS)}.  [default: auto]"),
    "trust_remote_code": (bool, "", "Let the model run code of its own."),
}


def training_options(command: Command) -> Command:
    """Replace a command's `settings` parameter with the flags. Their seed is the command's `seed`."""
    return with_flags(command, "settings", "Training", _FLAGS, _settings, spellings={"start_from": "--from"})


def _settings(given: dict[str, Any], others: dict[str, Any]) -> TrainSettings:
    for name in ("redraw", "head_start"):
        if given.pop(f"no_{name}", False):
            given[name] = False
    if "near_copies" in given:
        given["near_copies"] = parse_near_copies(given["near_copies"])
    if "forget_label" in given:
        given["forget_labels"] = given.pop("forget_label")
    return TrainSettings.from_dict(given | {"seed": others["seed"]})
