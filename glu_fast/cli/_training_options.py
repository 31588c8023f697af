"""The flags that say how to train, shared by every command that trains."""

from __future__ import annotations

from glu_training.settings import DEFAULT_MODEL, DEVICES, LOSSES, PRECISIONS, PRESETS, THRESHOLDS, TrainSettings

from ._flags import Command, Flags, with_flags

_FLAGS: Flags = {
    "model": (str, "NAME", f"A Hugging Face encoder, by name or folder, or bilstm.  [default: {DEFAULT_MODEL}]"),
    "preset": (str, "NAME", f"A paper's model and hyperparameters: {', '.join(PRESETS)}. Other flags override it."),
    "epochs": (int, "N", "The most passes over the rows.  [default: 3 to 30, more for fewer rows]"),
    "learning_rate": (float, "X", "The encoder's peak learning rate.  [default: by the model's width]"),
    "head_rate_factor": (float, "X", "How many times faster the new output layer learns.  [default: 15]"),
    "batch_size": (int, "ROWS", "Rows a step, on each process.  [default: 32]"),
    "loss": (str, "NAME", f"One of {', '.join(LOSSES)}.  [default: asymmetric; bce for bilstm]"),
    "dropout": (float, "X", "Dropout before the output layer.  [default: the model's]"),
    "patience": (int, "N", "Stop after this many epochs without gain; 0 never stops.  [default: a third, 3 at least]"),
    "max_length": (int, "TOKENS", "Cut texts at this length.  [default: read all of a text, in windows]"),
    "thresholds": (str, "NAME", f"How thresholds are tuned: {', '.join(THRESHOLDS)}.  [default: {THRESHOLDS[0]}]"),
    "clean": (str, "RECIPE", "Clean texts with these presets or steps of `glu-fast clean`, now and when serving."),
    "slang": (str, "FILE", "The slang dictionary for --clean."),
    "device": (str, "NAME", f"One of {', '.join(DEVICES)}.  [default: auto]"),
    "precision": (str, "NAME", f"One of {', '.join(PRECISIONS)}.  [default: auto]"),
    "trust_remote_code": (bool, "", "Let the model run code of its own."),
}


def training_options(command: Command) -> Command:
    """Replace a command's `settings` parameter with the flags. Their seed is the command's `seed`."""
    return with_flags(
        command, "settings", _FLAGS, lambda given, others: TrainSettings.from_dict(given | {"seed": others["seed"]})
    )
