"""Text preparation: documents into a table, cleaning, and synonym augmentation."""

from glu_serving.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "glu_serving.cleaning": ["Recipe"],
        ".augmentation": ["augment"],
        ".cleaning": ["clean", "clean_texts"],
        ".ingestion": ["ingest"],
        ".recipes": ["PRESETS", "load_recipe"],
    },
)
