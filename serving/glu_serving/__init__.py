"""Thresholded predictions from a glu-fast bundle, on ONNX Runtime."""

from typing import TYPE_CHECKING

from .lazy import lazy_exports

if TYPE_CHECKING:
    from .app import create_app as create_app
    from .classifier import Classifier as Classifier
    from .errors import GluError as GluError
    from .explanation import Word as Word
    from .limits import Limits as Limits
    from .server import serve as serve

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        ".errors": ["GluError"],
        ".classifier": ["Classifier"],
        ".explanation": ["Word"],
        ".limits": ["Limits"],
        ".app": ["create_app"],
        ".server": ["serve"],
    },
)
