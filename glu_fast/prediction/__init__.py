"""Labelling files and standard input with a bundle, in bounded memory."""

from ._files import predict_files
from ._result import Labelled

__all__ = ["Labelled", "predict_files"]
