"""From a run folder to an ONNX bundle, and the end-to-end run."""

from glu_serving.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        ".end_to_end": ["run"],
        "._record": ["Export"],
        ".exporting": ["export"],
    },
)
