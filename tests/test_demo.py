import doctest
import importlib

import pytest

import glu_fast
from glu_fast.cli import COMMANDS


def test_the_demo_resamples_and_compares(cli, tmp_path):
    printed = cli("demo", "-o", tmp_path / "demo").out
    kept = len(glu_fast.read_dataset(tmp_path / "demo/kept.csv"))
    assert "synthetic" in printed
    assert f"Kept {kept:,} of 20,000 rows and all" in printed
    assert kept < 10_000
    assert "macro" in printed.lower()


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(cli, command):
    assert f"glu-fast {command}" in cli(command, "--help").out


@pytest.mark.parametrize("package", ["glu_fast", "glu_fast.samplers", "glu_fast.evaluation", "glu_fast.tables"])
def test_public_names_are_documented_and_their_examples_run(package):
    package = importlib.import_module(package)
    for value in filter(callable, (getattr(package, name) for name in package.__all__)):
        assert value.__doc__, value
        assert not doctest.testmod(importlib.import_module(value.__module__)).failed, value
