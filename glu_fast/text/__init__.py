"""Text preparation: documents into a table, cleaning, and synonym augmentation."""

from glu_serving.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "glu_serving.cleaning": ["Recipe"],
        ".recipes": ["PRESETS", "load_recipe"],
    },
)
