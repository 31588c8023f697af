from collections import Counter
from pathlib import Path

import pytest

from glu_serving.errors import GluError
from glu_training.experiment import check_grid, read_grid

EXAMPLES = Path(__file__).parents[2] / "examples"
DATA = '[data]\ntrain = "rows.csv"\n'


def write(folder, text):
    (folder / "grid.toml").write_text(text)
    return folder / "grid.toml"


def test_lists_are_axes_and_a_subset_overrides_a_model(tmp_path):
    text = """
        [settings]
        seed = [1, 0]
        epochs = 9
        [models]
        small = { model = "a", epochs = [1, 2] }
        lstm = { model = "bilstm" }
        [subsets]
        all = {}
        glu = { ratio_baseline = [5, 10], epochs = 3 }
    """
    grid = read_grid(write(tmp_path, DATA + text))
    assert grid.files == {"train": [tmp_path / "rows.csv"]}
    assert [(cell.name, cell.settings.model, cell.settings.epochs) for cell in grid.cells[:7]] == [
        ("all / small, epochs=1, seed 0", "a", 1),
        ("all / small, epochs=2, seed 0", "a", 2),
        ("all / lstm, seed 0", "bilstm", 9),
        ("glu / small, ratio_baseline=5, seed 0", "a", 3),
        ("glu / small, ratio_baseline=10, seed 0", "a", 3),
        ("glu / lstm, ratio_baseline=5, seed 0", "bilstm", 3),
        ("glu / lstm, ratio_baseline=10, seed 0", "bilstm", 3),
    ]
    assert len(grid.cells) == 14 and grid.cells[0].settings.resampling is None
    assert grid.cells[-1].settings.resampling.seed == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs train"),
        (DATA + 'test = "t.csv"', "needs train, valid and test"),
        (DATA + 'header = "false"', "without quotes"),
        (DATA + "[setting]", "Did you mean settings"),
        (DATA + "[settings]\nseeds = [1, 2]", "Did you mean seed"),
        (DATA + "[settings]\nseed = [1, 1]", "twice"),
        (DATA + "[settings]\nseed = []", "seed must be"),
        (DATA + "[settings]\nepochs = true", "epochs must be"),
        (DATA + "[settings]\nlearning_rate = [1e-4, '1e-5']", "learning_rate must be"),
        (DATA + '[settings]\ntrust_remote_code = "no"', "true or false"),
        (DATA + "[settings]\nlearning_rate = 0,001", "line 4"),
        (DATA + "[settings]\nclean = 1", "clean must be"),
        (DATA + "[subsets]\nglu = 'glu'", "must be a table"),
        (DATA + "[subsets.a]\nmethod = 'smote'", "In a, method must be"),
        (DATA + "[subsets.a]\nkeep = 'a'", "one fixed size"),
        (DATA + "[subsets.a]\nkeep = 1", "1.0"),
        (DATA + f"[settings]\nseed = {list(range(200))}\nepochs = {list(range(1, 200))}", "more than 10,000"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, message):
    with pytest.raises(GluError, match=message):
        read_grid(write(tmp_path, text))


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ('model = "./no-such/model/folder"', "Cannot load the model"),
        ('model = "bilstm"\nclean = "x"', "Unknown cleaning"),
    ],
)
def test_a_fault_in_the_last_cell_stops_the_first(cli, tmp_path, write_topics, last, message):
    write_topics(tmp_path / "rows.csv", 100)
    grid = write(tmp_path, f'{DATA}[models.first]\nmodel = "bilstm"\n[models.last]\n{last}')
    assert f"last, seed 0: {message}" in cli("experiment", grid, "-o", tmp_path / "out", code=1).err
    assert not (tmp_path / "out").exists()


def test_a_subset_can_take_the_size_of_another(tmp_path, write_topics):
    write_topics(tmp_path / "rows.csv", 300)
    subsets = '[subsets]\nrandom = { method = "random", keep = "glu" }\nglu = { keep = 0.3 }\nall = {}'
    rows = check_grid(write(tmp_path, f'{DATA}[settings]\nmodel = "bilstm"\n{subsets}')).rows
    assert rows[0] == rows[1] < rows[2] == 240


@pytest.mark.parametrize(
    ("name", "arms"),
    [
        ("glu-paper", {"GLU": 72, "single-label": 12, "random": 12, "NearMiss": 12}),
        ("metric-divergence-paper", {"IndoBERT": 1, "DistilBERT": 1}),
        ("bert-vs-lstm-paper", {"IndoBERT 1-2": 2, "IndoBERT 3-4": 2, "IndoBERT 5-6": 2, "BiLSTM": 2}),
        ("goemotions-subsets", dict.fromkeys(["GLU", "budget rule", "random", "single-label", "NearMiss"], 3)),
        ("hoasa-models", {"transformer": 1, "BiLSTM": 1}),
    ],
)
def test_the_examples_fit_their_data(data, monkeypatch, name, arms):
    monkeypatch.setattr("glu_training.experiment.runner._check_model", lambda settings: None)  # they are large
    grid = read_grid(EXAMPLES / f"{name}.toml")
    assert Counter(cell.arm for cell in grid.cells) == arms
    grid.cells[:] = {cell.arm: cell for cell in grid.cells}.values()
    assert min(check_grid(grid).rows) > 100
