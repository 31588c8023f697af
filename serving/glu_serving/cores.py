"""How many CPU cores this process may use."""

from __future__ import annotations

import os


def core_count() -> int:
    """The cores in the process's affinity mask where the system has one, and otherwise all."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
