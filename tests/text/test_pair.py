import csv

import numpy as np
import pytest

from glu_fast.tables import read_dataset
from glu_training.pairing import shuffle_into_pairs

TINY = "google/bert_uncased_L-2_H-128_A-2"
WORDS = ["room", "clean", "food", "cold", "staff", "kind", "rain", "football", "cheap", "noisy"]


def write(path, rows):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def read(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def texts(count, seed=0):
    random = np.random.default_rng(seed)
    return [f"{number} " + " ".join(random.choice(WORDS, random.integers(1, 30))) for number in range(count)]


@pytest.mark.parametrize("seed", range(30))
def test_every_text_is_paired_and_never_with_its_copy(seed):
    random = np.random.default_rng(seed)
    groups = np.r_[0, 1, random.zipf(1.1 + seed / 10, seed * 3)]
    pairs = shuffle_into_pairs(groups, random)
    assert (groups[pairs[:, 0]] != groups[pairs[:, 1]]).all()
    assert set(pairs.ravel()) == set(range(len(groups)))
    assert sorted(shuffle_into_pairs(np.arange(100) // 2, random).ravel()) == list(range(100))


def test_cosines_are_those_of_one_text_at_a_time(cli, tmp_path):
    import torch
    from transformers import AutoModel, AutoTokenizer

    given = list(zip(texts(12), texts(12, 1), range(12), strict=True))
    source = write(tmp_path / "in.csv", [("q", "a", "id"), *given])
    arguments = ["--text", "q", "--text-pair", "a", "--model", TINY, "--json"]
    summary = cli("pair", source, "-o", tmp_path / "out.csv", *arguments, "--precision", "fp32").json
    tokenizer, model = AutoTokenizer.from_pretrained(TINY), AutoModel.from_pretrained(TINY)

    def vector(text):
        return model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(0).detach()

    expected = np.array([float(torch.cosine_similarity(vector(a), vector(b), 0)) for a, b, _ in given])
    rows = read(tmp_path / "out.csv")
    assert [(row["text_a"], row["text_b"], int(row["id"])) for row in rows] == given
    assert [float(row["cosine"]) for row in rows] == pytest.approx(expected, abs=1e-5)
    assert [int(row["similar"]) for row in rows] == list(expected >= expected.mean())
    assert [summary[name] for name in ("lowest", "highest", "mean")] == pytest.approx(
        [expected.min(), expected.max(), expected.mean()], abs=1e-5
    )
    cli("pair", source, "-o", tmp_path / "auto.csv", *arguments)
    assert [float(row["cosine"]) for row in read(tmp_path / "auto.csv")] == pytest.approx(expected, abs=0.01)


def test_copies_stay_apart_and_other_parts_take_the_training_threshold(cli, tmp_path):
    originals = texts(6)
    rows = [(text + ending, number, int(bool(ending))) for number, text in enumerate(originals) for ending in ("", "!")]
    write(tmp_path / "train.csv", [("text", "source_row", "synthetic"), *rows, (originals[0], 9, 0), ("", 10, 0)])
    pairs, other = tmp_path / "pairs.csv", tmp_path / "other.csv"
    done = cli(
        "pair", tmp_path / "train.csv", "-o", pairs, "--model", TINY, "--rounds", 40, "--report", tmp_path / "r.html"
    )
    assert "model-labelled" in done.out and "model-labelled" in (tmp_path / "r.html").read_text()
    found = [frozenset([row["text_a"], row["text_b"]]) for row in read(pairs)]
    assert len(found) == len(set(found)) > 50 and all(a[0] != b[0] for a, b in found)
    data = read_dataset(pairs)
    assert data.pair_texts is not None and data.single_label and data.labels.names == ("0", "1")

    write(tmp_path / "test.csv", [["text"], *zip([*texts(8, 2), "rain " * 700])])
    summary = cli("pair", tmp_path / "test.csv", "-o", other, "--model", TINY, "--threshold-from", pairs, "--json").json
    assert summary["threshold"] == pytest.approx(np.mean([float(row["cosine"]) for row in read(pairs)]), abs=1e-6)
    assert [row["similar"] == "1" for row in read(other)] == [
        float(row["cosine"]) >= summary["threshold"] for row in read(other)
    ]


def test_mistakes_are_named(cli, tmp_path):
    source = write(tmp_path / "in.csv", [["text"], ["same text"], ["same text "]])
    assert "at least two" in cli("pair", source, "-o", tmp_path / "out.csv", code=1).err
    assert "-1 to 1" in cli("pair", source, "-o", tmp_path / "out.csv", "--threshold", 80, code=1).err
    other = write(tmp_path / "other.csv", [("cosine", "similar"), (0.1, 1), (0.9, 1)])
    assert "--threshold" in cli("pair", source, "-o", tmp_path / "out.csv", "--threshold-from", other, code=1).err


def test_headers_as_people_type_them_and_an_output_among_the_inputs(cli, tmp_path):
    (tmp_path / "in").mkdir()
    write(tmp_path / "in" / "rows.csv", [(" q", "a ", "Cosine "), *zip(texts(4), texts(4, 1), range(4), strict=True)])
    command = ["pair", tmp_path / "in", "--text", "q", "--text-pair", "a", "--model", TINY, "-o"]
    assert "lies within the input" in cli(*command, tmp_path / "in" / "pairs.csv", code=1).err
    cli(*command, tmp_path / "pairs.csv")
    assert list(read(tmp_path / "pairs.csv")[0]) == ["text_a", "text_b", "cosine", "similar", "given_Cosine "]
