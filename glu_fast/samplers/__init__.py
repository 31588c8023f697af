"""Samplers with `fit_resample`. `Resampling` names each multilabel one that only chooses rows, and builds it."""

from typing import TYPE_CHECKING

from glu_serving.lazy import lazy_exports

if TYPE_CHECKING:
    from ._glu import GroupLevelUnderSampler as GroupLevelUnderSampler
    from ._nearmiss import NearMiss as NearMiss

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "._glu": ["GroupLevelUnderSampler"],
        "._hybrid": ["HybridSampler"],
        "._labelwise": ["LabelwiseNearMiss"],
        "._lp_rus": ["LabelSetUnderSampler"],
        "._ml_ros": ["LabelOverSampler"],
        "._ml_rus": ["LabelUnderSampler"],
        "._mlenn": ["MLeNN"],
        "._mlsmote": ["MLSMOTE"],
        "._mlsol": ["MLSOL"],
        "._mltl": ["MLTL"],
        "._mlul": ["MLUL"],
        "._nearmiss": ["NearMiss"],
        "._random": ["RandomSampler"],
        "._remedial": ["REMEDIAL"],
        "._single_label": ["SingleLabelSampler"],
        ".methods": ["Resampling"],
    },
)
