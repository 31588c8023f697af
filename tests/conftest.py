import json
import os
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets. Without it a test skips, except in CI, where it fails."""
    if not DATA.is_dir():
        (pytest.fail if os.environ.get("GLU_REQUIRE_DATA") else pytest.skip)("../shared/data is absent")
    return DATA


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capfd):
    """Run `glu-fast` in this process and check its exit status: `cli("inspect", path, "--json").json`."""
    from glu_fast.cli import main

    def run(*arguments, code=0):
        capfd.readouterr()
        handler = signal.getsignal(signal.SIGTERM)
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        signal.signal(signal.SIGTERM, handler)
        outcome = Outcome(stopped.value.code or 0, *capfd.readouterr())
        assert outcome.code == code, outcome.err
        return outcome

    return run
