"""Runs the commands of the how-to pages, with a tiny model in place of the default one."""

import glob
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from glu_fast.tables import read_dataset

ROOT = Path(__file__).parents[2]
TINY = "google/bert_uncased_L-2_H-128_A-2"


@pytest.fixture
def follow(cli, tmp_path, monkeypatch):
    """Yields a page's text and its `glu-fast` commands' output, from a folder laid out like a clone."""
    (tmp_path / "clone").mkdir()
    (tmp_path / "clone" / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path / "clone")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    def follow(name):
        page, printed = (ROOT / "docs" / name).read_text(encoding="utf-8"), []
        for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
            if not line.startswith("glu-fast "):
                subprocess.run(["bash", "-ec", line], check=True)
                continue
            words = [path for word in shlex.split(line)[1:] for path in (glob.glob(word) if "*" in word else [word])]
            words += ["--model", TINY] if words[0] in ("train", "pair") and "--model" not in words else []
            words += ["--epochs", "1"] if words[0] == "train" else []
            printed.append(cli(*words).out)
        return page, printed

    return follow


def test_from_pdf_letters_to_two_models(follow):
    page, printed = follow("how-to-classify-letters.md")
    assert printed[0] in page
    assert len(read_dataset("letters.csv").labels.names) == 4
    assert "transformer against bilstm" in Path("models.html").read_text()


def test_from_texts_to_a_confusion_matrix_and_a_bundle(follow, cli, data, tmp_path):
    from glu_serving import Classifier
    from glu_training import Run

    (tmp_path / "shared").symlink_to(data.parent)
    follow("how-to-label-pairs.md")
    parts = [read_dataset(f"{part}.csv") for part in ("train", "valid", "test")]
    texts = [{*part.texts.to_pylist(), *part.pair_texts.to_pylist()} for part in parts]
    assert sum(map(len, texts)) == len(set().union(*texts)) > 700
    assert "confusion matrix" in Path("test.html").read_text()
    cli("export", "run", "-o", "bundle")
    scores = cli("evaluate", "bundle", "test.csv", "--json").json
    assert sum(map(sum, scores["confusion"])) == len(parts[2])
    pairs = [("kamar bersih", "makanan enak")]
    assert Classifier.load("bundle").predict_proba(pairs) == pytest.approx(
        Run.load("run").predict_proba(pairs), abs=1e-4
    )
