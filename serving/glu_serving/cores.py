"""How many CPU cores this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path


def core_count() -> int:
    """The cores that the process may run on, or fewer if its container has a CPU quota. A quota of 1.5 counts as 2."""
    return math.ceil(min(os.process_cpu_count() or 1, cpu_quota()))


@cache
def cpu_quota(process: Path = Path("/proc/self")) -> float:
    """The tightest quota, in cores, of the process's control group and those above it. Infinite if there is none."""
    quotas = [math.inf]
    with suppress(OSError):  # only Linux has control groups
        quotas += map(_quota_of, _control_groups(process))
    return min(quotas)


def _control_groups(process: Path) -> Iterator[Path]:
    """The folders of the groups that can limit the process's CPU time, in version 1 and 2 of control groups."""
    memberships = {}  # the process's group, by the type of file system that shows it
    for line in _lines(process / "cgroup"):
        _, controllers, group = line.split(":", 2)
        if not controllers:
            memberships["cgroup2"] = Path(group)
        elif "cpu" in controllers.split(","):
            memberships["cgroup"] = Path(group)
    for line in _lines(process / "mountinfo"):
        mount, _, source = line.partition(" - ")
        file_system = source.partition(" ")[0]
        if file_system in memberships:
            top_group, mount_point = map(Path, mount.split()[3:5])  # a container's mount starts at its own group
            own_group = memberships[file_system]
            below = own_group.relative_to(top_group) if own_group.is_relative_to(top_group) else Path()
            yield from (mount_point / folder for folder in (below, *below.parents))


def _lines(path: Path) -> list[str]:
    return os.fsdecode(path.read_bytes()).splitlines()


def _quota_of(group: Path) -> float:
    """No limit is "max" in version 2 and -1 in version 1."""
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            quota, period = (int(number) for name in names for number in (group / name).read_text().split())
            if quota > 0:
                return quota / period
    return math.inf
