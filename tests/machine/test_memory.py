"""The limits on memory and cores that a process is told about."""

import os
from types import SimpleNamespace

import psutil
import pytest

from retinue.errors import InputError
from retinue.machine import cgroups
from retinue.machine.memory import available_memory, require_memory
from retinue.machine.threads import available_cores

GB = 2**30
NONE = 9223372036854771712  # how version 1 says that there is no limit


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """Pose as a machine with 64 GB and 16 cores. Return a function that makes control groups."""

    def join(membership, files):
        (tmp_path / "membership").write_text(membership)
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    monkeypatch.setattr(cgroups, "_ROOT", tmp_path)
    monkeypatch.setattr(cgroups, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=64 * GB))
    used = SimpleNamespace(rss=GB, vms=3 * GB)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: used)
    monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: (-1, -1), raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE"):
        monkeypatch.delenv(f"SLURM_{name}", raising=False)
    cgroups.cpu_quotas.cache_clear()
    yield join
    cgroups.cpu_quotas.cache_clear()


@pytest.mark.parametrize(
    ("membership", "files", "gigabytes", "cores"),
    [
        ("", {}, 64, 16),
        ("0::/", {"memory.max": "max", "cpu.max": "max 100000"}, 64, 16),
        (
            "0::/",
            {"memory.max": 8 * GB, "memory.stat": f"anon {GB}\nfile {6 * GB}", "cpu.max": "15 10"},
            7,
            2,
        ),
        (
            "0::/job/step",
            {
                "job/memory.max": 4 * GB,
                "job/step/memory.max": "max",
                "other/memory.max": GB,
                "job/cpu.max": "300000 100000",
                "job/step/cpu.max": "800000 100000",
            },
            4,
            3,
        ),
        (
            "4:memory:/job/step\n3:cpuset:/\n2:cpu,cpuacct:/job\n0::/",
            {
                "memory/memory.limit_in_bytes": NONE,
                "memory/job/memory.limit_in_bytes": 6 * GB,
                "memory/job/memory.stat": f"rss 0\ntotal_rss {GB}",
                "memory/job/step/memory.limit_in_bytes": NONE,
                "cpu,cpuacct/cpu.cfs_quota_us": -1,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
                "cpu,cpuacct/job/cpu.cfs_quota_us": 50000,
                "cpu,cpuacct/job/cpu.cfs_period_us": 100000,
            },
            5,
            1,
        ),
        ("4:memory:/docker/1f2e", {"memory/memory.limit_in_bytes": 2 * GB}, 2, 16),
    ],
    ids=["not Linux", "no limit", "v2", "v2 nested", "v1 nested", "v1 container"],
)
def test_the_tightest_control_group_decides(membership, files, gigabytes, cores, machine):
    machine(membership, files)
    assert (available_memory(), available_cores()) == (gigabytes * GB, cores)


@pytest.mark.parametrize(
    ("variables", "gigabytes"),
    [
        ({"MEM_PER_NODE": "4096"}, 3),
        ({"MEM_PER_CPU": "2048", "CPUS_ON_NODE": "4"}, 7),
        ({"MEM_PER_NODE": "0"}, 64),  # --mem=0 asks for the whole node
    ],
)
def test_a_slurm_job_has_what_it_asked_for(variables, gigabytes, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert available_memory() == gigabytes * GB


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="the system has no such limit")
def test_a_limit_on_address_space_refuses_work_with_the_setting_to_lower(monkeypatch):
    monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: (5 * GB, -1))
    require_memory({"`cores`": 2 * GB})
    with pytest.raises(InputError, match=r"3\.0 GB of memory, and 2\.1 GB .* Lower `num_draws`"):
        require_memory({"`cores`": 1e9, "`num_draws`": 2e9})
