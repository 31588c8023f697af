"""A bundle's memory and speed, measured in a process that holds nothing else. That process runs this file."""

from __future__ import annotations

import json
import logging
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._record import Footprint

_MOST_TEXTS = 512
_MOST_SINGLE_TEXTS = 50
_SECONDS = 1.0  # about how long each of the two timings may take


def measure(folder: Path, texts: list[Any]) -> Footprint | None:
    """The footprint of the bundle in `folder` on some of these texts, or None with a warning if that fails."""
    from ._record import Footprint

    distinct = list(dict.fromkeys(texts))
    try:
        done = subprocess.run(
            [sys.executable, "-P", __file__, folder],
            input=json.dumps(distinct[:: 1 + len(distinct) // _MOST_TEXTS]),
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            text=True,
            check=True,
        )
    except (OSError, subprocess.CalledProcessError) as error:
        cause = (getattr(error, "stderr", "") or str(error)).strip().splitlines()[-1]
        logging.getLogger(__name__).warning("The bundle's memory and speed could not be measured: %s", cause)
        return None
    return Footprint(**json.loads(done.stdout.splitlines()[-1]))


def _figures(folder: str, texts: list[Any]) -> dict[str, Any]:
    from glu_serving import Classifier

    started = time.perf_counter()
    model = Classifier.load(folder)
    load_seconds = time.perf_counter() - started

    latencies: list[float] = []
    for text in texts[:_MOST_SINGLE_TEXTS]:
        latencies.append(_seconds_to_predict(model, [text]))
        if sum(latencies) > _SECONDS:
            break

    unseen = texts[len(latencies) :] or texts
    bulk = unseen[: max(8, round(_SECONDS / statistics.mean(latencies)))]
    model.predict(texts[: len(latencies)])  # the first call in bulk sets up its threads
    texts_a_second = len(bulk) / _seconds_to_predict(model, bulk)
    return {
        "device": model.device,
        "threads": model.threads,
        "memory_mib": _peak_mib(),
        "load_seconds": load_seconds,
        "latency_ms": 1000 * statistics.median(latencies),
        "texts_a_second": texts_a_second,
    }


def _seconds_to_predict(model: Any, texts: list[Any]) -> float:
    started = time.perf_counter()
    model.predict(texts)
    return time.perf_counter() - started


def _peak_mib() -> float | None:
    if sys.platform == "linux":  # where getrusage would count the parent's memory too
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 2**10
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return None


if __name__ == "__main__":
    print(json.dumps(_figures(sys.argv[1], json.load(sys.stdin))))
