import random
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from glu_serving import Classifier
from glu_serving.bundle import Bundle

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures" / "format-1"
WORDS = ["the", "we", "saw", "very", "near", "house", "today", "zzz"] * 4 + ["pizza", "tennis", "rain"]


@pytest.fixture(scope="session")
def bundle():
    """A tiny BERT that reads 32 tokens at once: pizza and soup are food, tennis is sport, rain and snow weather."""
    return FIXTURES / "bundle"


@pytest.fixture(scope="session")
def model(bundle):
    return Classifier.load(bundle, device="cpu", threads=2)


@pytest.fixture
def copy(bundle, tmp_path):
    return Path(shutil.copytree(bundle, tmp_path / "copy"))


@pytest.fixture(scope="session")
def variant(bundle, tmp_path_factory):
    """The folder of the same bundle with another manifest."""

    def write(**changes):
        content, folder = Bundle.read(bundle), tmp_path_factory.mktemp("variant") / "bundle"
        replace(content, manifest=replace(content.manifest, **changes)).write(folder)
        return folder

    return write


@pytest.fixture(scope="session")
def texts():
    pick = random.Random(0)
    return [" ".join(pick.choices(WORDS, k=pick.choice([0, 1, 3, 5, 9, 9, 17, 30, 31, 70]))) for _ in range(300)]
