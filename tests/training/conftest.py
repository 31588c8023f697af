import csv
import random

import pytest

TINY = "google/bert_uncased_L-2_H-128_A-2"
CUES = {"food": ["pizza", "soup"], "sport": ["tennis", "football"], "weather": ["rain", "snow"]}
FILLER = "the a we they saw had some very today again with near house people thing always little other".split()  # noqa: SIM905


def topic_rows(count, seed=0, words=(2, 8)):
    """Texts whose labels are given by cue words among filler."""
    pick = random.Random(seed)
    rows = []
    for _ in range(count):
        labels = [label for label in CUES if pick.random() < 0.4]
        text = pick.choices(FILLER, k=pick.randint(*words) + 3) + [pick.choice(CUES[label]) for label in labels]
        pick.shuffle(text)
        rows.append({"text": " ".join(text)} | {label: int(label in labels) for label in CUES})
    return rows


def write_rows(path, rows, columns=None):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns or list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture(scope="session")
def topics():
    return topic_rows


@pytest.fixture(scope="session")
def write():
    return write_rows


@pytest.fixture(scope="session")
def tiny():
    """Settings for a two-layer BERT."""
    from glu_training import TrainSettings

    return lambda **changes: TrainSettings(**{"model": TINY, "epochs": 2, "batch_size": 16, "device": "cpu"} | changes)


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("topics")
    for seed, (name, count) in enumerate({"train": 400, "valid": 80, "test": 100, "small": 100}.items()):
        write_rows(folder / f"{name}.csv", topic_rows(count, seed))
    return folder


@pytest.fixture(scope="session")
def run(files, tiny):
    from glu_training import train

    return train(files / "train.csv", files / "run", valid=files / "valid.csv", settings=tiny(epochs=4))
