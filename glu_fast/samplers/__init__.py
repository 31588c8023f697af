"""Samplers with `fit_resample`. `Resampling` names each multilabel one and builds it."""

from typing import TYPE_CHECKING

from glu_serving.lazy import lazy_exports

if TYPE_CHECKING:
    from ._glu import GroupLevelUnderSampler as GroupLevelUnderSampler
    from ._nearmiss import NearMiss as NearMiss

__getattr__, __dir__, __all__ = lazy_exports(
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
