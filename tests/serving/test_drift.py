import csv
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from glu_serving.decisions import ranked
from glu_serving.drift import Monitor, Tally, profile
from glu_serving.manifest import Manifest

MANIFEST = Manifest(("dirty", "noisy"), (0.5, 0.5))


def reviews(count, seed, words=12, first_word=0, dirty=0.2, sure=0.02):
    """Texts of words that follow Zipf's law, and their scores."""
    random = np.random.default_rng(seed)
    texts = [" ".join(f"w{first_word + n}" for n in random.zipf(1.3, 1 + random.poisson(words))) for _ in range(count)]
    applies = random.random((count, 2)) < [dirty, 0.05]
    return texts, np.abs(applies - random.uniform(0, 2 * sure, (count, 2))).astype(np.float32)


def compare(stored, texts, scores, manifest=MANIFEST, step=1000):
    monitor, tally = Monitor(manifest, json.loads(json.dumps(stored))), Tally.empty(len(manifest.labels))
    for start in range(0, len(texts), step):
        chunk = scores[start : start + step]
        tally += monitor.measure(texts[start : start + step], chunk, ranked(chunk, manifest.thresholds)[1])
    return monitor.compare(tally)


@pytest.fixture(scope="module")
def stored():
    return profile(*reviews(300, 0), MANIFEST)


@pytest.mark.parametrize("profiled", [5, 25, 100, 2000])
def test_it_is_quiet_on_texts_of_the_same_kind_however_few_or_many(profiled):
    texts, scores = reviews(20_000, 1)
    for seed in range(2, 7):
        stored = profile(*reviews(profiled, seed), MANIFEST)
        for size in (1, 3, 20, 30, 100, 1000, 20_000):
            rows = slice(seed * 1000 % (20_001 - size), None)
            assert compare(stored, texts[rows][:size], scores[rows][:size]).warning is None


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"words": 60}, "a typical one has"),
        ({"words": 2}, "a typical one has"),
        ({"first_word": 500}, "of their words are unfamiliar"),
        ({"sure": 0.2}, "less sure"),
        ({"dirty": 0.62}, "get the label 'dirty'"),
    ],
)
def test_it_says_how_texts_differ(stored, change, words):
    assert words in compare(stored, *reviews(200, 1, **change)).warning


@pytest.mark.parametrize("step", [1, 4096])
def test_the_sample_stands_for_a_sorted_pile(stored, step):
    (short, first), (long, second) = reviews(3000, 1, words=3), reviews(9000, 2, words=30, dirty=0.5)
    texts, scores = short + long, np.r_[first, second]
    drift = compare(stored, texts, scores, step=step)
    assert drift.signals[0].observed == pytest.approx(np.expm1(np.log1p(list(map(len, texts))).mean()), rel=0.05)
    assert [figure.observed for figure in drift.labels] == (scores >= 0.5).mean(axis=0).tolist()


def test_a_rate_is_expected_only_at_the_threshold_that_was_profiled(stored):
    drift = compare(stored, *reviews(200, 1), manifest=replace(MANIFEST, thresholds=(0.001, 0.5)))
    assert [figure.expected for figure in drift.labels] == [None, (reviews(300, 0)[1][:, 1] >= 0.5).mean()]
    assert drift.warning is None


def test_a_profile_is_small_and_holds_no_text():
    texts, _ = reviews(100, 0)
    manifest = Manifest([f"tag{number}" for number in range(50_000)], [0.999] * 50_000, pair=True)
    scores = np.random.default_rng(0).random((100, 50_000), np.float32)
    saved = json.dumps(profile([("confidential", text) for text in texts], scores, manifest))
    assert len(saved) < 15_000
    assert "confidential" not in saved


def test_it_imports_no_runtime():
    script = "import sys, glu_serving.drift; sys.exit(bool({'onnxruntime', 'tokenizers'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_on_real_reviews_predict_ends_with_the_rates_and_speaks_up_only_on_another_domain(cli, model, data, tmp_path):
    with open(data / "hoasa/valid_preprocess.csv", encoding="utf-8") as file:
        texts = [row["review"] for row in csv.DictReader(file)]
    replace(model.bundle, profile=profile(texts, model.predict_proba(texts), model.manifest)).write(tmp_path / "bundle")
    quiet = cli("predict", tmp_path / "bundle", data / "hoasa/test_preprocess.csv").err.splitlines()
    assert quiet[-5].split() == ["label", "rows", "rate", "expected"]
    assert sorted(line.split()[0] for line in quiet[-3:]) == list(model.labels)
    loud = cli("predict", tmp_path / "bundle", data / "smsa/test_preprocess.tsv", "--no-header", "--text", 1).err
    assert "of their words are unfamiliar" in loud.splitlines()[-1]
