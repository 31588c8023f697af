import csv
import random

import pytest

CUES = {"food": "pizza", "sport": "tennis", "weather": "rain"}
FILLER = ["the", "we", "saw", "had", "some", "very", "today", "again", "with", "near", "house", "people"]


@pytest.fixture(scope="session")
def write_topics():
    """Writes texts whose labels are given by cue words among filler."""

    def write(path, count, seed=0):
        pick = random.Random(seed)
        with open(path, "w", newline="") as file:
            rows = csv.writer(file)
            rows.writerow(["text", *CUES])
            for _ in range(count):
                flags = [int(pick.random() < 0.4) for _ in CUES]
                words = pick.choices(FILLER, k=6) + [
                    cue for cue, flag in zip(CUES.values(), flags, strict=True) if flag
                ]
                rows.writerow([" ".join(pick.sample(words, len(words))), *flags])
        return path

    return write
