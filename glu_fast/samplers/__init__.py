"""Samplers with `fit_resample`. `Resampling` names each multilabel one and builds it."""

from glu_serving.lazy import lazy_exports

__getattr__, __all__ = lazy_exports(
    __name__,
    {
        "._baselines": ["RandomSampler", "SingleLabelSampler"],
        "._glu": ["GroupLevelUnderSampler"],
        "._hybrid": ["HybridSampler"],
        "._labelwise": ["LabelwiseNearMiss"],
        "._nearmiss": ["NearMiss"],
        "._random_balancing": ["LabelOverSampler", "LabelSetUnderSampler", "LabelUnderSampler"],
        ".methods": ["Resampling"],
    },
)
