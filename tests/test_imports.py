"""The layout's rules: imports point one way, form no cycle, and stay out of other folders' private modules."""

import ast
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
FOLDERS = [ROOT / name for name in ("serving/glu_serving", "glu_fast", "training/glu_training", "export/glu_export")]
ORDER = [folder.name for folder in FOLDERS]
PATHS = {
    ".".join(path.relative_to(folder.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for folder in FOLDERS
    for path in folder.rglob("*.py")
}


def package_of(module):
    return module if PATHS[module].name == "__init__.py" else module.rpartition(".")[0]


def imports_of(module):
    """The project's modules that `module` imports: at its top, in a function, or only for type checking."""
    for node in ast.walk(ast.parse(PATHS[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in PATHS)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package_of(module))
            if base in PATHS:
                yield from (name if (name := f"{base}.{alias.name}") in PATHS else base for alias in node.names)


IMPORTS = {(module, target) for module in PATHS for target in imports_of(module)}
# The command line alone may load any package.
LIBRARY_IMPORTS = {pair for pair in IMPORTS if not pair[0].startswith(("glu_fast.cli", "glu_fast.__main__"))}


def test_no_package_imports_one_above_it():
    def rank(module):
        return ORDER.index(module.split(".")[0])

    assert len(LIBRARY_IMPORTS) > 300
    assert not [(a, b) for a, b in LIBRARY_IMPORTS if rank(b) > rank(a) or b.startswith("glu_fast.cli")]


def test_neither_files_nor_folders_import_each_other():
    """A folder counts as one thing to everything outside it."""
    graph = defaultdict(set)
    for module, target in LIBRARY_IMPORTS:
        graph[PATHS[module]].add(PATHS[target])
        own, other = PATHS[module].parts, PATHS[target].parts
        shared = next(at for at, (a, b) in enumerate(zip(own, other, strict=False)) if a != b)
        if own[shared] != "__init__.py" and "formats" not in (own[shared], other[shared]):  # one reader, in two folders
            graph[own[: shared + 1]].add(other[: shared + 1])
    assert len(list(TopologicalSorter(graph).static_order())) >= len(graph)  # a cycle raises


def test_a_private_module_is_imported_only_inside_its_folder():
    private = [(a, b) for a, b in IMPORTS if PATHS[b].name.startswith("_") and PATHS[b].name != "__init__.py"]
    assert len(private) > 30
    assert not [(a, b) for a, b in private if PATHS[a].parent != PATHS[b].parent]


def test_only_glu_fast_calls_kernels():
    assert not [(a, b) for a, b in IMPORTS if b.startswith("glu_fast._kernels") and not a.startswith("glu_fast")]


def test_a_bare_import_shows_and_reaches_the_public_names():
    script = """
import sys, glu_fast
assert {"GroupLevelUnderSampler", "read_dataset", "text"} <= set(dir(glu_fast)) and "numpy" not in sys.modules
assert callable(glu_fast.text.clean) and callable(glu_fast.evaluation.evaluate)
assert all(getattr(glu_fast, name) for name in dir(glu_fast))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr == ""


@pytest.mark.parametrize("command", ["inspect", "split -o parts", "resample -o a.csv", "audit -o a.csv", "compare"])
def test_the_quick_commands_import_no_library_that_takes_longer_than_their_work(command, tmp_path):
    rows = (f"word{row} topic{row % 3} other{row % 7},label{row % 3}\n" for row in range(300))
    (tmp_path / "data.csv").write_text("text,label\n" + "".join(rows))
    script = """
import atexit, sys
from glu_fast.cli import main
atexit.register(lambda: print(sorted({"pandas", "sklearn", "matplotlib", "torch"} & set(sys.modules))))
main(sys.argv[1:])
"""
    printed = subprocess.check_output([sys.executable, "-c", script, *command.split(), "data.csv"], cwd=tmp_path)
    assert printed.splitlines()[-1] == b"[]"
