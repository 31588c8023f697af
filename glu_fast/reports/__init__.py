"""HTML pages. Every page is written through `page`, which escapes users' text."""

from glu_serving.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(__name__, {}, modules=["evaluation"])
