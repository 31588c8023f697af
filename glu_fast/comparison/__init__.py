"""Which subset trains best on your data, judged by a quick linear model."""

from glu_serving.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "._compare": ["compare"],
        "._files": ["compare_dataset"],
        "._results": ["Candidate", "Comparison"],
        "._trial": ["Trial"],
    },
)
