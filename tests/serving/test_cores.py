import math

import pytest

from glu_serving import cores

V1 = "37 36 0:33 {top} {mount} rw,nosuid shared:9 - cgroup cgroup rw,cpu,cpuacct"
V2 = "46 36 0:42 {top} {mount} rw,relatime - cgroup2 cgroup2 rw"


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("mount", "top", "membership", "files", "expected"),
    [
        (V2, "/", "0::/", {"cpu.max": "200000 100000\n"}, 2),
        (V2, "/", "0::/", {"cpu.max": "max 100000\n"}, math.inf),
        (V2, "/", "0::/pod/app", {"pod/cpu.max": "75000 50000", "pod/app/cpu.max": "max 100000"}, 1.5),
        (V2, "/", "0::/pod/app", {"pod/cpu.max": "800000 100000", "pod/app/cpu.max": "50000 100000"}, 0.5),
        (V2, "/", "0::/pod/app", {"pod/other/cpu.max": "100000 100000"}, math.inf),
        (V1, "/docker/ab", "3:cpuset:/x\n2:cpu,cpuacct:/docker/ab\n0::/", version_1(".", 300000), 3),
        (V1, "/", "2:cpu,cpuacct:/a/b", version_1("a", 400000) | version_1("a/b", -1), 4),
        (V1, "/", "2:cpu,cpuacct:/", version_1(".", -1), math.inf),
    ],
)
def test_the_tightest_quota_above_the_process_counts(tmp_path, mount, top, membership, files, expected):
    (tmp_path / "cgroup").write_text(membership + "\n")
    mounts = ["22 1 8:1 / / rw - ext4 /dev/sda1 rw", mount.format(top=top, mount=tmp_path / "groups")]
    (tmp_path / "mountinfo").write_text("\n".join(mounts))
    for name, content in files.items():
        (tmp_path / "groups" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "groups" / name).write_text(content)
    assert cores.cpu_quota(tmp_path) == expected


def test_a_system_without_control_groups_has_no_quota(tmp_path):
    assert cores.cpu_quota(tmp_path) == math.inf


@pytest.mark.parametrize(("quota", "expected"), [(0.25, 1), (1.5, 2), (2, 2), (200, 96), (math.inf, 96)])
def test_threads_follow_the_quota_on_a_large_host(monkeypatch, quota, expected):
    monkeypatch.setattr("os.process_cpu_count", lambda: 96)
    monkeypatch.setattr(cores, "cpu_quota", lambda: quota)
    assert cores.core_count() == expected
