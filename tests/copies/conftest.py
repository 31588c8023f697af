import random

import pytest

WORDS = [f"w{number}" for number in range(5000)]


@pytest.fixture(scope="session")
def edited():
    """Make texts of `length` words, each followed by a copy with words replaced or added: some near, some not."""

    def make(length, count=200, seed=0):
        pick, texts = random.Random(seed), []
        for _ in range(count):
            words = pick.choices(WORDS, k=length)
            copy = list(words)
            if pick.random() < 0.5:
                for _ in range(pick.randint(0, max(1, length // 6))):
                    copy[pick.randrange(length)] = pick.choice(WORDS)
            else:
                copy += pick.choices(WORDS, k=pick.randint(0, length * 2 // 3))
            texts += [" ".join(words), " ".join(copy)]
        return texts

    return make


@pytest.fixture(scope="session")
def form_letters():
    """Make letters that share 150 words and differ in a short paragraph, which gives each its class."""

    def make(count, seed=0):
        pick = random.Random(seed)
        form = " ".join(WORDS[:150])
        classes = pick.choices(["billing", "repair", "notice"], [6, 3, 1], k=count)
        return [f"{form} {name} {' '.join(pick.choices(WORDS, k=8))}" for name in classes], classes

    return make
