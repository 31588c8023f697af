"""Thresholded predictions from a glu-fast bundle, on ONNX Runtime."""

from .lazy import lazy_exports

__getattr__, __all__ = lazy_exports(__name__, {".errors": ["GluError"]})
