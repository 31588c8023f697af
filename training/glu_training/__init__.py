"""Fine-tuning, experiments and pair labelling."""

from glu_serving.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        ".experiment": ["run_experiment"],
        ".pairing": ["pair"],
        ".run": ["Run"],
        ".scoring": ["evaluate"],
        ".settings": ["TrainSettings"],
        ".training": ["train"],
    },
    modules=["experiment"],
)
