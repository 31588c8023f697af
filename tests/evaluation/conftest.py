import numpy as np
import pytest


@pytest.fixture(scope="session")
def scored():
    """Make labels from common to absent, and a model's probabilities for them. `digits` rounds them into ties."""

    def make(seed, n_rows=400, n_labels=8, digits=None, skill=2.5):
        rng = np.random.default_rng(seed)
        y = rng.random((n_rows, n_labels)) < np.geomspace(0.5, 0.001, n_labels)
        scores = 1 / (1 + np.exp(2.5 - skill * y - rng.normal(size=y.shape)))
        return y, (scores if digits is None else scores.round(digits)).astype([np.float32, np.float64][seed % 2])

    return make


@pytest.fixture(scope="session")
def topics():
    """Make texts whose words give their labels away, except where `noise` swaps a telling word for another."""

    def make(n_rows, seed=0, noise=0.0, words=3):
        rng = np.random.default_rng(seed)
        names = np.array(["price", "taste", "staff", "view"])
        y = rng.random((n_rows, 4)) < [0.5, 0.3, 0.15, 0.05]
        told = np.where(rng.random(y.shape) < noise, ~y, y)
        texts = [
            " ".join(
                [
                    *(f"{name}{rng.integers(words)}" for name in names[row]),
                    *(f"w{n}" for n in rng.integers(300, size=4)),
                ]
            )
            for row in told
        ]
        return texts, [names[row].tolist() for row in y]

    return make
