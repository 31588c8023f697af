"""The kinds of model, one a module, behind `base.Model`. Light to import: a kind loads on use."""

from pkgutil import resolve_name
from typing import Any

from glu_serving.manifest import Kind

_CLASSES: dict[Kind, str] = {"encoder": "encoder:Encoder", "bilstm": "bilstm:BiLSTM", "compact": "compact:Compact"}


def kind_of(model: str) -> Kind:
    """The kind that a `--model` names. Any name but a kind's own is that of a Hugging Face encoder."""
    return next((kind for kind in _CLASSES if kind == model), "encoder")


def model_class(kind: Kind) -> Any:
    """The subclass of `base.Model` for this kind."""
    return resolve_name(f"{__name__}.{_CLASSES[kind]}")
