"""Grids of training runs: subsets x models x hyperparameters x seeds."""

from glu_serving.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {".grid": ["Cell", "Grid", "read_grid"], ".results": ["Results"], ".runner": ["check_grid", "run_experiment"]},
)
