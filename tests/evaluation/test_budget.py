import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from glu_fast import GroupLevelUnderSampler
from glu_fast.comparison import compare_dataset
from glu_fast.core.labels import as_labels
from glu_fast.glu import evidence, picking
from glu_fast.tables import ReadOptions

pytestmark = pytest.mark.kernel


def test_evidence_equals_its_definition_across_blocks(topics, monkeypatch):
    texts, names = topics(1500, noise=0.1)
    texts[7] = ""
    found = np.full(len(texts), np.nan)

    def spy(block, *arguments):
        found[block.positions] = evidence.weigh_evidence(block, *arguments)
        return found[block.positions]

    monkeypatch.setattr(picking, "weigh_evidence", spy)
    monkeypatch.setattr("glu_fast.glu.buckets.BUCKET_ROWS", 100)
    monkeypatch.setattr("glu_fast.glu.buckets._PARTITION_BYTES", (5000, 5000))
    GroupLevelUnderSampler(keep=0.25).fit(texts, names)
    X, y = TfidfVectorizer().fit_transform(texts).toarray(), as_labels(names).to_dense()
    y = np.c_[y, ~y.any(1)].astype(float)
    term_rows = (X > 0).sum(0)
    weights = np.maximum(y.T @ (X > 0) - 1 - np.outer(y.mean(0), term_rows), 0) / (term_rows + 3)
    herded = ~np.isnan(found)
    assert herded.mean() > 0.99
    assert found[herded] == pytest.approx(1.5 * (X @ weights.T * y).sum(1)[herded], abs=1e-5)


def test_rows_whose_words_miss_their_labels_are_kept_less(topics):
    texts, names = topics(600, noise=0.2, words=8)
    unclear = np.array([any(name not in text for name in row) for text, row in zip(texts, names, strict=True)])
    by_loss, herded, at_random = (
        unclear[GroupLevelUnderSampler(keep=0.25, select=select).fit(texts, names).sample_indices_].mean()
        for select in ("auto", "herding", "random")
    )
    assert herded < 0.6 * at_random
    assert by_loss < 0.75 * at_random


def test_reducible_loss_keeps_the_quotas_and_leaves_large_data_to_herding(topics, monkeypatch):
    texts, names = topics(600, noise=0.2, words=8)
    by_loss, herded = (GroupLevelUnderSampler(keep=0.25, select=each).fit(texts, names) for each in ("auto", "herding"))
    assert by_loss.sample_indices_.tolist() != herded.sample_indices_.tolist()
    label_sets = [sorted(sorted(names[row]) for row in each.sample_indices_) for each in (by_loss, herded)]
    assert label_sets[0] == label_sets[1]
    monkeypatch.setattr("glu_fast.glu.reducible_loss.MOST_WORK", 1000)
    assert by_loss.fit(texts, names).sample_indices_.tolist() == herded.sample_indices_.tolist()


def test_reducible_loss_finds_the_rare_ways_of_saying_a_label():
    """Nine in ten of a class's rows have its usual word. The others have one of ten rare words."""
    words = {name: [f"{name}usual"] * 270 + [f"{name}rare{row % 10}" for row in range(30)] for name in "ab"}
    texts, names = [*words["a"], *words["b"]], ["a"] * 300 + ["b"] * 300
    by_loss, at_random = (
        len(set(GroupLevelUnderSampler(keep=40, select=select).fit_resample(texts, names)[0]))
        for select in ("auto", "random")
    )
    assert by_loss >= 18
    assert at_random <= 10


@pytest.mark.parametrize("seed", range(4))
def test_the_budget_is_exact_and_keeps_every_label_set_it_has_room_for(topics, seed):
    rng = np.random.default_rng(seed)
    texts, y = topics(400, seed)[0], rng.random((400, 12)) < np.geomspace(0.5, 0.005, 12)
    n_sets = len(np.unique(y, axis=0))
    for budget in (12, n_sets - 1, n_sets, n_sets + 1, 200, 399):
        kept = GroupLevelUnderSampler(keep=budget).fit_resample(texts, y)[1]
        assert (len(kept), len(np.unique(kept, axis=0))) == (budget, min(budget, n_sets))
        assert (kept.any(0) == y.any(0)).all()


def test_a_quarter_of_goemotions_trains_as_well_as_a_random_half(data):
    options = ReadOptions(header=False, text=1, labels=2)
    result = compare_dataset(data / "goemotions/train.tsv", options, keep=[0.25, 0.5], repeats=2)
    _, quarter, half = result.candidates
    assert quarter.mean() > max(half.random.mean(), quarter.random.mean() + 0.02)
