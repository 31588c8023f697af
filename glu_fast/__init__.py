"""Resample, split, inspect and evaluate imbalanced multilabel text."""

from typing import TYPE_CHECKING

from glu_serving.lazy import lazy_exports

if TYPE_CHECKING:  # the signatures that editors and type checkers are asked for most
    from .samplers import GroupLevelUnderSampler as GroupLevelUnderSampler
    from .samplers import NearMiss as NearMiss
    from .splitting import stratified_split as stratified_split

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "glu_serving.errors": ["GluError"],
        ".core.labels": ["Labels"],
        ".samplers": ["GroupLevelUnderSampler", "NearMiss", "Resampling"],
        ".samplers.files": ["resample_files"],
        ".tables": ["ReadOptions", "read_dataset", "write_table"],
        ".inspection": ["inspect_files"],
        ".auditing": ["audit_files"],
        ".comparison": ["compare"],
        ".prediction": ["predict_files"],
        ".splitting": ["split_files", "stratified_split"],
    },
    modules=[
        "auditing",
        "comparison",
        "datasets",
        "evaluation",
        "inspection",
        "reports",
        "samplers",
        "splitting",
        "tables",
        "text",
    ],
)
