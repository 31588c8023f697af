"""Resample, split, inspect and evaluate imbalanced multilabel text."""

from glu_serving.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "glu_serving.errors": ["GluError"],
        ".labels": ["Labels"],
        ".samplers._glu": ["GroupLevelUnderSampler"],
        ".samplers._nearmiss": ["NearMiss"],
        ".samplers.methods": ["Resampling"],
        ".resampling.files": ["resample_files"],
        ".tables": ["ReadOptions", "read_dataset", "write_table"],
        ".inspection": ["inspect_files"],
        ".comparison": ["compare"],
        ".prediction": ["predict_files"],
        ".splitting": ["split_files", "stratified_split"],
    },
)
