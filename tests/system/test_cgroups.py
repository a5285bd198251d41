"""Control groups as the kernel shows them, laid out in a folder."""

import pytest

from wheelgap.builders import condabuild
from wheelgap.errors import BadInput
from wheelgap.system import cgroups, machine

GB = 10**9
V1_UNLIMITED = 9223372036854771712


@pytest.fixture
def lay_out(tmp_path, monkeypatch):
    def write(own, mounts, files):
        rows = [
            f"36 27 0:32 {root} {tmp_path}/{place} rw shared:9 - {kind}"
            for root, place, kind in mounts
        ]
        for name, text in {"cgroup": own, "mountinfo": "\n".join(rows), **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(cgroups, "_PROCESS", tmp_path)
    monkeypatch.setattr(machine, "allowed_cores", lambda: list(range(64)))
    monkeypatch.setattr(machine, "_physical_bytes", lambda: 100 * GB)
    monkeypatch.delenv(condabuild.JOBS_VARIABLE, raising=False)
    return write


def limits():
    return machine.memory_bytes() / GB, machine.core_count()


@pytest.mark.parametrize("name", ["memory.max", "memory.high"])
def test_in_v2_the_tightest_ancestor_counts(lay_out, name):
    files = {"v 2/job/step/memory.max": "max", "v 2/job/step/cpu.max": "max 100000"}
    files |= {f"v 2/job/{name}": 9 * GB, "v 2/job/cpu.max": "250000 100000"}
    files |= {"v 2/memory.max": 50 * GB, "v 2/other/memory.max": GB}
    lay_out("0::/job/step", [("/", r"v\0402", "cgroup2 cgroup2 rw")], files)
    assert limits() == (9, 3)
    assert (condabuild.jobs(4 * GB), condabuild.jobs(20 * GB), condabuild.jobs()) == (2, 1, 3)


def test_in_v1_each_controller_has_its_own_group(lay_out):
    mounts = [("/", "m", "cgroup cgroup rw,memory"), ("/", "c", "cgroup none rw,cpu,cpuacct")]
    files = {"m/a/b/memory.limit_in_bytes": V1_UNLIMITED, "m/a/memory.limit_in_bytes": 8 * GB}
    files |= {"c/x/cpu.cfs_quota_us": 400000, "c/x/cpu.cfs_period_us": 100000}
    files |= {"c/cpu.cfs_quota_us": -1, "c/cpu.cfs_period_us": 100000}
    lay_out("4:memory:/a/b\n3:cpuset:/y\n2:cpu,cpuacct:/x\n0::/", mounts, files)
    assert limits() == (8, 4)


def test_a_v1_container_sees_its_group_as_the_top_and_is_bound_by_those_above(lay_out):
    files = {"m/memory.limit_in_bytes": V1_UNLIMITED}
    files["m/memory.stat"] = f"cache 0\nhierarchical_memory_limit {6 * GB}\ntotal_rss 1"
    lay_out("4:memory:/pod/box", [("/pod/box", "m", "cgroup cgroup rw,memory")], files)
    assert limits() == (6, 64)


def test_with_no_limit_the_machine_is_the_limit(lay_out):
    assert limits() == (100, 64)
    files = {"m/memory.limit_in_bytes": V1_UNLIMITED}
    lay_out("4:memory:/", [("/", "m", "cgroup cgroup rw,memory")], files)
    assert (limits(), condabuild.jobs(4 * GB)) == ((100, 64), 25)


def test_the_users_number_of_jobs_wins(lay_out, monkeypatch):
    monkeypatch.setenv(condabuild.JOBS_VARIABLE, "70")
    assert condabuild.jobs(4 * GB) == 70


@pytest.mark.parametrize("typed", ["0", "-2", "many", "1.5", "²", "9" * 5000])
def test_any_other_value_is_refused(monkeypatch, typed):
    monkeypatch.setenv(condabuild.JOBS_VARIABLE, typed)
    with pytest.raises(BadInput, match="from 1 to 1024, or unset it"):
        condabuild.jobs()
