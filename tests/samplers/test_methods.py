"""Each comparison method against its definition, and the settings that name them."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import typer
from sklearn.feature_extraction.text import TfidfVectorizer
from typer.testing import CliRunner

from glu_fast import GluError, GroupLevelUnderSampler
from glu_fast.cli._console import Seed
from glu_fast.cli._resampling_options import parse_keep, resampling_options
from glu_fast.samplers import Resampling

pytestmark = pytest.mark.kernel


def kept_sets(sizes, method, **settings):
    """Resample rows whose label sets, written as strings of one-letter labels, have these sizes."""
    y = [set(labels) for labels, size in sizes.items() for _ in range(size)]
    kept = Resampling(method, **settings).sampler().fit_resample([f"text {row}" for row in range(len(y))], y)[1]
    return Counter("".join(sorted(labels)) for labels in kept)


@pytest.fixture(scope="module")
def emotions(data):
    lines = (data / "goemotions" / "train.tsv").read_text(encoding="utf-8").splitlines()
    return [line.split("\t")[0] for line in lines], [line.split("\t")[1].split(",") for line in lines]


def test_random_matches_the_size_of_the_papers_rule(emotions):
    assert len(Resampling("random").sampler().fit(*emotions).sample_indices_) == 4098


def test_single_label():
    sizes = {"a": 5, "b": 2, "ab": 4, "": 3}
    assert kept_sets(sizes, "single-label") == kept_sets(sizes, "single-label", keep=0.9) == {"a": 5, "b": 2}
    with pytest.raises(GluError, match="exactly one label"):
        kept_sets({"ab": 3}, "single-label")


@pytest.mark.parametrize(
    "keep, expected",
    [
        (None, [60, 40, 40, 6, 4]),  # 50 go: b stops at the mean size of 40, and a gives the rest
        (180, [90, 40, 40, 6, 4]),
        (70, [20, 20, 20, 6, 4]),
        (5, [1, 1, 1, 1, 1]),
    ],
)
def test_lp_rus(keep, expected):
    sizes = {"a": 100, "b": 50, "ab": 40, "c": 6, "ac": 4}
    assert kept_sets(sizes, "lp-rus", keep=keep) == dict(zip(sizes, expected, strict=True))


def test_lp_rus_stops_at_the_mean_size():
    assert kept_sets({"a": 12, "b": 10, "c": 8}, "lp-rus") == {"a": 10, "b": 10, "c": 8}


def test_ml_rus_spares_rows_with_a_minority_label():
    sizes = {"a": 96, "b": 60, "ac": 4}  # ratios 1, 1.67 and 25, so only c is a minority label
    kept = kept_sets(sizes, "ml-rus")
    assert kept.total() == 120 and kept["ac"] == 4 and kept["a"] < 96 and kept["b"] < 60
    assert kept_sets(sizes, "ml-rus", keep=4) == {"ac": 4}
    assert kept_sets({"a": 1, "ab": 5, "ac": 5}, "ml-rus") == {"ab": 5, "ac": 5}


def test_ml_ros_copies_minority_rows_until_they_reach_the_mean_ratio():
    sizes = {"a": 120, "b": 60, "c": 4, "d": 3}  # ratios 1, 2, 30 and 40; 120 / 7 is the first under their mean
    assert kept_sets(sizes, "ml-ros") == {"a": 120, "b": 60, "c": 7, "d": 7}
    assert kept_sets(sizes, "ml-ros", keep=191) == {"a": 120, "b": 60, "c": 6, "d": 5}
    assert kept_sets(sizes, "ml-ros", keep=480) == dict.fromkeys("abcd", 120)
    for keep, cause in [(100, "only adds rows"), (10**12, "at most 1,000,000"), (1e308, "at most")]:
        with pytest.raises(GluError, match=cause):
            kept_sets(sizes, "ml-ros", keep=keep)


def test_hybrid_repeats_glus_rows_evenly_up_to_the_floor(emotions):
    texts, y = (column[:5000] for column in emotions)
    plain = GroupLevelUnderSampler().fit(texts, y).sample_indices_
    times = Counter(Resampling("hybrid", floor=7).sampler().fit(texts, y).sample_indices_.tolist())
    assert list(times) == plain.tolist()
    by_set = {}
    for row, count in times.items():
        by_set.setdefault(frozenset(y[row]), []).append(count)
    assert all(sum(counts) == max(7, len(counts)) and np.ptp(counts) <= 1 for counts in by_set.values())
    with pytest.raises(GluError, match="floor asks for"):
        kept_sets({"a": 2}, "hybrid", floor=10**30)


def test_labelwise_nearmiss_is_the_union_of_each_labels_lowest_scores():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in rng.integers(40, size=30)) for _ in range(300)]
    y = rng.random((300, 4)) < [0.5, 0.3, 0.2, 0.05]
    vectors = TfidfVectorizer().fit_transform(texts).toarray()
    scores = np.sqrt(2 - 2 * np.sort(vectors @ vectors[y[:, 3]].T)[:, :3]).mean(axis=1)
    groups = [np.flatnonzero(column) for column in [*y.T, ~y.any(axis=1)]]

    def union(cap):
        return sorted({row for rows in groups for row in rows[np.argsort(scores[rows])[:cap]]})

    assert Resampling("nearmiss").sampler().fit(texts, y).sample_indices_.tolist() == union(y[:, 3].sum())
    assert Resampling("nearmiss", len(union(40))).sampler().fit(vectors * 3, y).sample_indices_.tolist() == union(40)
    with pytest.raises(GluError, match="finite"):
        Resampling("nearmiss").sampler().fit(np.full((300, 2), np.nan), y)


@pytest.mark.parametrize(
    "settings, cause",
    [
        ({"method": "smote"}, "one of glu"),
        ({"select": "best"}, "one of auto"),
        ({"keep": 1.5}, "fraction"),
        ({"keep": True}, "fraction"),
        ({"method": "ml-ros", "keep": 0.5}, "1.0 or more"),
        ({"headroom": float("nan")}, "headroom"),
        ({"min_member": 2.5}, "whole number"),
        ({"method": "random", "select": "mean"}, "does not apply"),
        ({"floor": 3}, "does not apply"),
        ({"method": "mlenn", "keep": 0.5}, "keep does not apply"),
        ({"method": "mltl", "n_neighbors": 3}, "does not apply"),
        ({"method": "mlul", "n_neighbors": 101}, "100 at most"),
        ({"method": "mlenn", "label_distance": 1}, "below 1"),
        ({"method": "mlsmote"}, "no text. It runs from Python only, as glu_fast.samplers.MLSMOTE"),
        ({"method": "REMEDIAL"}, "without some of its labels"),
        ({"keep": 0.5, "min_member": 3}, "one or the other"),
    ],
)
def test_wrong_or_idle_settings_are_refused(settings, cause):
    with pytest.raises(GluError, match=cause):
        Resampling(**settings)


def test_keep_as_people_type_it():
    assert [repr(parse_keep(text)) for text in ("0.25", "25%", " 4000", "100%")] == ["0.25", "0.25", "4000", "1.0"]
    for text in ("1", "half", "4,000", "%", ""):
        with pytest.raises(GluError, match="--keep"):
            parse_keep(text)


def test_flags_give_back_their_settings():
    app, got = typer.Typer(), []

    @app.command()
    @resampling_options
    def command(resampling: Resampling | None, seed: Seed = 0):
        got.append(resampling)

    wanted = [Resampling(seed=4), Resampling("hybrid", 0.25, "random", floor=2, seed=4), Resampling(headroom=1, seed=4)]
    wanted.append(Resampling("mlenn", n_neighbors=7, label_distance=0.0, seed=4))
    for flags in [[], *(settings.flags() for settings in wanted)]:
        CliRunner().invoke(app, [*flags, "--seed", "4"], catch_exceptions=False)
    assert got == [None, *wanted]


@pytest.mark.parametrize("module, heavy", [("samplers.methods", "numpy"), ("search.neighbours", "scipy.sparse")])
def test_imports_stay_light(module, heavy):
    code = f"import sys, glu_fast.{module}; print({{'sklearn', {heavy!r}}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_guides_examples_run(capsys):
    page = (Path(__file__).parents[2] / "docs/samplers.md").read_text("utf-8")
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    assert "Kept 3 of 5 rows" in capsys.readouterr().out
    assert names["model"].predict(["overpriced"]).tolist() == [[0, 1]]
    assert np.bincount(names["y_kept"])[0] == 2 * np.bincount(names["y_kept"])[1]
