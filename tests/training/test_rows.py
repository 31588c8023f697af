"""Which rows a model trains on."""

import numpy as np
import pytest

from glu_fast.core.labels import as_labels
from glu_fast.samplers.methods import Resampling
from glu_fast.tables import ReadOptions, read_dataset
from glu_training import TrainSettings, corpus, train
from glu_training.data import prepare
from glu_training.drawing import draw_epochs
from glu_training.validation import read_again, rows_fingerprint


@pytest.mark.parametrize("seed", range(5))
def test_draws_are_exact_favour_rare_labels_and_repeat_a_row_only_after_its_whole_label_set(seed):
    random = np.random.default_rng(seed)
    labels = as_labels(random.random((3000, 4)) < [0.6, 0.3, 0.05, 0.01])
    draws = draw_epochs(labels, np.arange(3000), 600, 4, seed)
    assert all(len(set(rows)) == 600 for rows in draws)
    assert (labels.take(draws[0]).counts / labels.counts)[3] > 2 * 600 / 3000
    times, (sets, set_of_row) = np.bincount(draws.ravel(), minlength=3000), labels.label_sets()
    assert all(np.ptp(times[set_of_row == at]) <= 1 for at in range(len(sets)))
    assert np.array_equal(draws, draw_epochs(labels, np.arange(3000), 600, 4, seed))
    assert not np.array_equal(draws, draw_epochs(labels, np.arange(3000), 600, 4, seed + 1))
    allowed = np.flatnonzero(set_of_row != 0)[::2]
    assert np.isin(draw_epochs(labels, allowed, 100, 3, seed), allowed).all()


@pytest.mark.parametrize(
    ("changes", "fresh"),
    [
        ({"resampling": Resampling(keep=0.25)}, True),
        ({"resampling": Resampling(keep=0.25), "redraw": False}, False),
        ({"resampling": Resampling("random", keep=0.25)}, False),
        ({"resampling": Resampling()}, False),
    ],
)
def test_only_the_budget_rule_redraws(files, tiny, tmp_path, changes, fresh):
    run = train(files / "train.csv", tmp_path, settings=tiny(**changes))
    assert (run.rows["distinct"] == 2 * run.rows["train"]) if fresh else (run.rows["distinct"] == run.rows["train"])


def test_copies_of_test_rows_leave_training_and_validation_also_after_cleaning(tmp_path, topics, write):
    from glu_fast.text import load_recipe

    rows = [row | {"Source_Row": at, "synthetic": 0} for at, row in enumerate(topics(60, words=(8, 12)))]
    made = [rows[0] | {"text": "wholly other words", "synthetic": 1}]
    test = [rows[0] | {"text": rows[0]["text"].upper() + "!"}, rows[1] | {"text": "1 2 3 4 5 6 " + rows[1]["text"]}]
    parts = {"train": rows[:50] + made, "valid": [*rows[50:], rows[0]], "test": test}
    data, valid, test = (write(tmp_path / f"{name}.csv", part) for name, part in parts.items())
    found = prepare(data, valid, None, TrainSettings(), load_recipe("digits"), test)
    assert found.usable.tolist() == list(range(2, 50)) and len(found.valid) == 10


def test_a_streamed_corpus_gives_what_a_held_one_does(files, monkeypatch):
    settings = TrainSettings(resampling=Resampling(keep=60), redraw=False)
    held = prepare(files / "train.csv", files / "valid.csv", None, settings, None)
    monkeypatch.setattr(corpus, "HELD_BYTES", 0)
    monkeypatch.setattr("glu_fast.tables._scan.HELD_BYTES", 0)
    monkeypatch.setattr("glu_fast.tables._scan.PART_BYTES", 3000)
    streamed = prepare(files / "train.csv", files / "valid.csv", None, settings, None)
    assert isinstance(streamed.corpus, corpus.StreamedCorpus)
    assert rows_fingerprint(streamed.corpus.batches()) == rows_fingerprint(held.corpus.batches())
    assert np.array_equal(streamed.draws(50, 2), held.draws(50, 2))
    assert streamed.take(streamed.subset(settings)).texts == held.take(held.subset(settings)).texts
    alone = prepare(files / "train.csv", None, None, settings, None)
    assert not set(alone.valid.texts.to_pylist()) & set(alone.take(alone.usable).texts.to_pylist())
    assert read_again(alone.validation).texts == alone.valid.texts and len(alone.valid) == 40


def test_cells_that_are_not_annotated_teach_nothing(tmp_path, topics, write, tiny, files):
    """Four rows in five do not say whether they are about weather. Read as "no", they would bury the label."""
    rows = [row | {"weather": -1} if at % 5 else row for at, row in enumerate(topics(500))]
    data, options = write(tmp_path / "rows.csv", rows), ReadOptions(labels="food..weather", partial_labels=True)
    run = train(data, tmp_path / "run", options=options, settings=tiny(epochs=3))
    test = read_dataset(files / "test.csv")
    scores = run.predict_proba(test.texts)[test.labels.to_dense()[:, 2], run.labels.index("weather")]
    assert scores.mean() > 0.7 and run.scores["macro_f1"] > 0.9
