import csv
import random

import pytest

CUES = {"food": ["pizza", "soup"], "sport": ["tennis", "football"], "weather": ["rain", "snow"]}
FILLER = "the a we they saw had some very today again with near house people thing always little other".split()  # noqa: SIM905


def topic_rows(count, seed=0):
    """Texts whose labels are given by cue words among filler. A cue after "no" does not count."""
    pick = random.Random(seed)
    rows = []
    for _ in range(count):
        labels = [label for label in CUES if pick.random() < 0.4]
        phrases = pick.choices(FILLER, k=pick.randint(5, 11)) + [pick.choice(CUES[label]) for label in labels]
        phrases += [f"no {pick.choice(CUES[label])}" for label in CUES if label not in labels and pick.random() < 0.3]
        pick.shuffle(phrases)
        rows.append({"text": " ".join(phrases)} | {label: int(label in labels) for label in CUES})
    return rows


def write_rows(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


@pytest.fixture(scope="session")
def topic_texts():
    return lambda count, seed: [row["text"] for row in topic_rows(count, seed)]


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    """Write rows, or a number of topic rows, to a new CSV file."""

    def write(rows, seed=0):
        rows = topic_rows(rows, seed) if isinstance(rows, int) else rows
        return write_rows(tmp_path_factory.mktemp("table") / "rows.csv", rows)

    return write


@pytest.fixture(scope="session")
def parts(table):
    return {"train": table(600, 0), "valid": table(80, 1), "test": table(200, 2), "few": table(40, 3)}


@pytest.fixture(scope="session")
def compact():
    from glu_training import TrainSettings

    return lambda **changes: TrainSettings(**{"model": "compact", "epochs": 4, "device": "cpu"} | changes)


@pytest.fixture(scope="session")
def compact_run(parts, compact, tmp_path_factory):
    from glu_training import train

    folder = tmp_path_factory.mktemp("compact") / "run"
    return train(parts["train"], folder, valid=parts["valid"], settings=compact(epochs=6))


@pytest.fixture(scope="session")
def compact_bundle(compact_run):
    from glu_export import export

    return export(compact_run, compact_run.folder.parent / "bundle").folder
