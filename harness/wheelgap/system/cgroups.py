"""The limits that control groups put on this process, in cgroup v1 and v2.

A container, a systemd slice or a batch job may set its limit on any ancestor of the process's own
group, so each ancestor that is mounted counts, and the tightest wins.
"""

import re
from collections.abc import Iterator
from pathlib import Path

_PROCESS = Path("/proc/self")


def memory_bytes() -> int | None:
    """The tightest memory limit. With no limit it is `None`, or in v1 more than any machine has."""
    limits: list[str] = []
    for group in _groups("memory"):
        # Above memory.high a process is not killed, but is slowed to a crawl.
        names = ("memory.max", "memory.high", "memory.limit_in_bytes")
        limits += (_text(group / name).strip() for name in names)
        # In v1 this also covers the ancestors that a container cannot see.
        counters = _text(group / "memory.stat")
        limits += re.findall(r"^hierarchical_memory_limit (\d+)", counters, re.M)
    return min((int(limit) for limit in limits if limit.isdecimal()), default=None)


def cores() -> float | None:
    """The tightest quota of processor time, in cores; `None` if there is none."""
    quotas = []
    for group in _groups("cpu"):
        names = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        words = " ".join(_text(group / name) for name in names).split()
        if len(words) == 2 and all(word.isdecimal() and int(word) for word in words):
            quotas.append(int(words[0]) / int(words[1]))
    return min(quotas, default=None)


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and of its ancestors. See cgroups(7) and proc(5)."""
    own = {}
    for names, path in re.findall(r"^\d+:([^:\n]*):(/.*)$", _text(_PROCESS / "cgroup"), re.M):
        if not names or controller in names.split(","):
            own["cgroup" if names else "cgroup2"] = Path(path)
    mount = r"^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S+ (\S+)$"
    for root, place, kind, options in re.findall(mount, _text(_PROCESS / "mountinfo"), re.M):
        if kind in own and (kind == "cgroup2" or controller in options.split(",")):
            top, group = _unescaped(root), own[kind]
            below = group.relative_to(top) if group.is_relative_to(top) else Path()
            yield from (_unescaped(place) / each for each in (below, *below.parents))


def _unescaped(path: str) -> Path:
    """A path from mountinfo, with its octal escapes decoded."""
    return Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), path))


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="surrogateescape")
    except OSError:
        return ""
