"""Timing, whole-process measurement and table printing."""

import os
import subprocess
import sys
import tempfile
import time
from itertools import chain
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode

DATA = Path(os.environ.get("GLU_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data")
CACHE = Path(__file__).resolve().parent / "cache"  # generated corpora and models; not committed
GLU_FAST = [sys.executable, "-m", "glu_fast"]


def seconds(work, repeats=5, budget=3.0):
    """The best wall time of up to `repeats` calls, stopping once `budget` seconds are spent. Warm up first."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


# A child's peak memory starts at its parent's, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
sys.exit(code)
"""


def process(command, **environment):
    """Run a command to its end; return its wall time in seconds and its peak resident memory in MiB."""
    with tempfile.TemporaryFile("w+") as errors:
        launch = [sys.executable, "-c", _LAUNCHER, *map(str, command)]
        done = subprocess.run(launch, stdout=subprocess.PIPE, stderr=errors, env=os.environ | environment)
        if done.returncode:
            errors.seek(0)
            raise RuntimeError(errors.read())
    wall, peak = map(float, done.stdout.split())
    return wall, peak


def show(title, header, rows):
    """Print a Markdown table. Floats get three significant digits."""

    def cell(value):
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"
        return f"{value:,}" if isinstance(value, int) else str(value)

    print(f"\n### {title}\n")
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(cell, row)) + " |", flush=True)
