import csv

import numpy as np
import pytest
from iterstrat.ml_stratifiers import IterativeStratification
from scipy.sparse import csr_array

from glu_fast import GluError, stratified_split
from glu_fast.splitting import split_dataset, split_files
from glu_fast.tables import read_dataset

pytestmark = pytest.mark.kernel
SIZES = np.array([0.8, 0.1, 0.1])


def matrix(seed, rows=1000, labels=30):
    random = np.random.default_rng(seed)
    return random.random((rows, labels)) < random.random(labels) ** 3 * 0.4


def share_error(y, parts):
    counts = np.array([y[rows].sum(axis=0) for rows in parts])[:, y.any(axis=0)]
    return np.abs(counts / counts.sum(axis=0) - SIZES[:, None]).mean()


@pytest.mark.parametrize("seed", range(6))
def test_parts_are_exact_and_as_even_as_the_reference(seed):
    y = matrix(seed)
    parts = stratified_split(y, random_state=seed)
    assert np.array_equal(np.sort(np.concatenate(parts)), np.arange(len(y)))
    assert [len(rows) for rows in parts] == [800, 100, 100]
    assert all(y[rows].any(axis=0)[y.sum(axis=0) >= 7].all() for rows in parts)
    assert np.array_equal(y[parts[0]].any(axis=0), y.any(axis=0))
    folds = IterativeStratification(y, SIZES, np.random.RandomState(seed))
    assert share_error(y, parts) <= share_error(y, [np.flatnonzero(folds == part) for part in range(3)])


@pytest.mark.parametrize(("rows", "labels"), [(3, 1), (4, 9), (18, 3), (57, 200), (70_001, 4), (10, 0)])
@pytest.mark.parametrize("sizes", [(0.8, 0.1, 0.1), (50, 50), (0.7, 0, 0.3), (1,)])
def test_any_shape(rows, labels, sizes):
    parts = stratified_split(matrix(0, rows, labels), sizes)
    assert np.array_equal(np.sort(np.concatenate(parts)), np.arange(rows))
    assert [len(part) > 0 for part in parts] == [size > 0 for size in sizes]
    assert np.allclose(
        [len(part) for part in parts], np.array(sizes) / sum(sizes) * rows, atol=2 if labels < 100 else 4
    )


def test_the_seed_decides_and_the_container_does_not():
    y = matrix(0)
    test = stratified_split(y, random_state=1)[2]
    assert np.array_equal(test, stratified_split(csr_array(y), random_state=1)[2])
    assert len(np.intersect1d(test, stratified_split(y, random_state=2)[2])) < 40


def test_groups_stay_together():
    y, groups = matrix(1, 3000, 10), np.random.default_rng(0).zipf(1.3, 3000) % 400
    parts = stratified_split(y, groups=groups)
    assert sum(len(set(groups[rows])) for rows in parts) == len(set(groups))
    assert np.allclose([len(rows) for rows in parts], SIZES * 3000, atol=10)
    assert share_error(y, parts) < 0.02


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sizes": (0.8, 0.1)}, "add up to 1"),
        ({"sizes": (1.5, -0.5)}, "add up to 1"),
        ({"groups": [1]}, "1 values"),
        ({"groups": [0, 1] * 5}, "there are 2"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(GluError, match=message):
        stratified_split(matrix(0, 10), **arguments)


@pytest.fixture
def reviews(file):
    random = np.random.default_rng(0)
    lines = [
        f"{at:04d},review {random.integers(1500)}{' ' * (at % 2)},u{random.integers(2500)},"
        f"{at // 2 if at < 100 else at},{a},{b}\n"
        for at, (a, b) in enumerate(random.integers(0, 2, (600, 2)))
    ]
    return file("id,text,user,source_row,food,price\n" + "".join(lines))


def test_command_keeps_texts_copies_and_groups_together(cli, reviews, tmp_path, streamed):
    summary = cli("split", reviews, "-o", tmp_path / "out", "--group", "USER", "--json").json
    lines = {name: (tmp_path / "out" / f"{name}.csv").read_text().splitlines() for name in ("train", "valid", "test")}
    assert sorted(line for found in lines.values() for line in found[1:]) == reviews.read_text().splitlines()[1:]
    parts = {name: list(csv.DictReader(found)) for name, found in lines.items()}
    for column in ("text", "user", "source_row"):
        values = [{row[column].strip() for row in rows} for rows in parts.values()]
        assert sum(map(len, values)) == len(set.union(*values))
    for name, rows in parts.items():
        assert summary["parts"][name]["rows"] == len(rows)
        assert summary["parts"][name]["label_counts"]["food"] == sum(row["food"] == "1" for row in rows)
    in_memory = split_dataset(read_dataset(reviews), group="user")
    assert [int(row["id"]) for row in parts["test"]] == in_memory[2].tolist()


def test_command_replaces_an_earlier_split_whole(cli, reviews, tmp_path):
    cli("split", reviews, "-o", tmp_path / "out")
    assert "--force" in cli("split", reviews, "-o", tmp_path / "out", code=1).err
    cli("split", reviews, "-o", tmp_path / "out", "--sizes", "90,0,10", "--force")
    assert sorted(path.name for path in (tmp_path / "out").glob("[!.]*")) == ["test.csv", "train.csv"]
    assert "input" in cli("split", tmp_path / "out/train.csv", "-o", tmp_path / "out", "--force", code=1).err


def test_force_replaces_only_what_a_split_wrote(cli, reviews, file, tmp_path):
    out = tmp_path / "out"
    cli("split", reviews, "-o", out)
    (out / "train.py").write_text("mine")
    lines = file("".join(f'{{"text": "text {at}", "label": "{"ab"[at % 2]}"}}\n' for at in range(30)), "a.jsonl")
    cli("split", lines, "-o", out, "--force", "--sizes", "90,10,0")
    assert sorted(path.name for path in out.glob("[!.]*")) == ["train.jsonl", "train.py", "valid.jsonl"]
    assert len(read_dataset(out)) == 30

    (out / "test.csv").write_text("mine")
    for sizes in ("90,10,0", "80,10,10"):
        assert "test.csv" in cli("split", reviews, "-o", out, "--force", "--sizes", sizes, code=1).err
    assert (out / "test.csv").read_text() == "mine" and (out / "train.jsonl").exists()


def test_a_split_displays_itself(reviews, tmp_path):
    result = split_files(reviews, tmp_path / "out")
    assert repr(result) == "<Split: 480 train, 60 valid, 60 test rows>"
    assert result.to_frame()["share"].tolist() == [0.8, 0.1, 0.1]


def test_command_names_rare_labels(cli, file, tmp_path):
    path = file("".join(f"__label__{'rare' if at == 5 else 'usual'} text {at}\n" for at in range(30)), "a.txt")
    outcome = cli("split", path, "-o", tmp_path / "out", "--json")
    assert [part["missing_labels"] for part in outcome.json["parts"].values()] == [[], ["rare"], ["rare"]]
    assert "test: rare" in outcome.err
