"""imbalanced-learn's estimator tags, which are scikit-learn's and two more, without importing imbalanced-learn."""

from dataclasses import dataclass

import sklearn.utils


@dataclass
class InputTags(sklearn.utils.InputTags):
    dataframe: bool = False


@dataclass
class SamplerTags:
    sample_indices: bool = False


@dataclass
class Tags(sklearn.utils.Tags):
    sampler_tags: SamplerTags | None = None


def row_sampler_tags() -> Tags:
    """The tags of a sampler that chooses rows of a dense or sparse matrix or a data frame."""
    return Tags(
        estimator_type="sampler",
        target_tags=sklearn.utils.TargetTags(required=True),
        input_tags=InputTags(sparse=True, dataframe=True),
        sampler_tags=SamplerTags(sample_indices=True),
    )
