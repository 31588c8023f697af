"""Imports point one way: glu_export -> glu_training -> glu_fast -> glu_serving. Only the command line may load any."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = [ROOT / name for name in ("serving/glu_serving", "glu_fast", "training/glu_training", "export/glu_export")]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield "." * node.level + (node.module or "")


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_no_package_imports_one_above_it(folder):
    above = {other.name for other in FOLDERS[FOLDERS.index(folder) + 1 :]}
    modules = [path for path in folder.rglob("*.py") if "cli" not in path.relative_to(folder).parts]
    assert len(modules) > 3
    wrong = [
        (path.name, name)
        for path in modules
        for name in imports_of(path)
        if name.split(".")[0] in above or ("cli" in name.split(".") and path != ROOT / "glu_fast/__main__.py")
    ]
    assert not wrong
