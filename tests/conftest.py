import json
import os
import shutil
import signal
import subprocess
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


@pytest.fixture(scope="session")
def node():
    """Run a script in the JavaScript example's folder. It gets `input`, and gives its answer to `output(value)`."""
    folder = Path(__file__).resolve().parents[1] / "examples" / "javascript"
    if not shutil.which("node"):
        pytest.skip("Node is not installed")
    if not (folder / "node_modules").is_dir():
        advice = "The JavaScript example needs its packages: npm ci --prefix examples/javascript"
        (pytest.fail if os.environ.get("GLU_REQUIRE_DATA") else pytest.skip)(advice)
    start = 'import fs from "node:fs"; const input = JSON.parse(fs.readFileSync(0));'
    start += "const output = (value) => console.log(JSON.stringify(value));"

    def run(script, value):
        command = ["node", "--input-type=module", "-e", start + script]
        done = subprocess.run(command, input=json.dumps(value, default=str).encode(), cwd=folder, capture_output=True)
        assert not done.returncode, done.stderr.decode()
        return json.loads(done.stdout)

    return run
