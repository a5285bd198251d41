"""Call stacks of running processes, sampled by conda-forge's perf or by the user's own.

perf only records. Its file is read and unwound here, so the result does not depend on its release
or on the libraries that it was built with.
"""

import contextlib
import ctypes
import mmap
import os
import platform
import re
import select
import shutil
import signal
import struct
import subprocess
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from wheelgap import cache
from wheelgap.causes.profiling import stacks
from wheelgap.causes.profiling.stacks import Stack
from wheelgap.environments import conda
from wheelgap.errors import EnvironmentLacks, ToolFailed
from wheelgap.system import process

VARIABLE = "WHEELGAP_PERF"

# The releases that CI tests. An old perf works on a new kernel.
_PACKAGE = "linux-perf >=6.1,<6.13"
# The first release that can be told when to start sampling.
_OLDEST = "5.10"
_HERTZ = 997
_PATIENCE_SECONDS = 60
# With more of a process's samples in unknown places, a library could be busy and look idle.
_MOST_LOST = 0.25
# A process with less of all the samples, such as a short-lived helper, spoils no profile.
_LEAST_PART = 0.1
_REFUSAL = re.compile("paranoid|permission|not permitted|access to performance", re.I)
_PERF_EVENT_OPEN = 298
# perf_event_open(2): type, size, config, period, sample type, read format, flags. This is the
# software CPU clock, disabled, for user space only.
_CPU_CLOCK = struct.pack("IIQQQQQ16x", 1, 64, 0, 10**6, 0, 0, 0b1100001)


class Failed(ToolFailed):
    """perf could not attach, or its samples tell nothing. There is then no profile at all."""


def program() -> Path:
    """perf, installed if need be. Raises `EnvironmentLacks` unless it may sample here."""
    expect_permission()
    return users_own() or conda.environment("perf", [_PACKAGE]) / "bin/perf"


def users_own() -> Path | None:
    """The perf that the user names, by a path or a command. Raises `EnvironmentLacks`."""
    if not (named := os.environ.get(VARIABLE)):
        return None
    if not (found := shutil.which(os.path.expanduser(named))):
        raise EnvironmentLacks(
            f"{VARIABLE} is '{named}', which is no program. Set it to the path of a perf, or "
            "unset it to use conda-forge's."
        )
    return Path(found).absolute()


def expect_permission() -> None:
    """Ask the kernel for what perf will ask for. Raises `EnvironmentLacks` if it refuses."""
    if platform.machine() != "x86_64":
        raise EnvironmentLacks(f"Profiling needs x86-64, and this is {platform.machine()}.")
    own_process, any_core, no_group, no_flags = map(ctypes.c_long, (0, -1, -1, 0))
    event = ctypes.create_string_buffer(_CPU_CLOCK, len(_CPU_CLOCK))
    syscall, number = ctypes.CDLL(None, use_errno=True).syscall, ctypes.c_long(_PERF_EVENT_OPEN)
    if (opened := syscall(number, event, own_process, any_core, no_group, no_flags)) < 0:
        raise EnvironmentLacks(refusal(os.strerror(ctypes.get_errno())))
    os.close(opened)


def refusal(output: str) -> str:
    """Why perf did not run, and how to allow it."""
    if _REFUSAL.search(output):
        return (
            "perf is not permitted here. Allow it with `sudo sysctl kernel.perf_event_paranoid=2`, "
            "and start a container with `--cap-add PERFMON`."
        )
    return (
        f"perf does not work here:\n{process.telling_lines(output, 4) or '    It gave no reason.'}"
        f"\n  {VARIABLE} can name another perf, of release {_OLDEST} or later."
    )


@contextlib.contextmanager
def sampling(perf: Path, pids: Sequence[int]) -> Iterator[dict[int, list[Stack]]]:
    """Sample the processes, and any that they start, during the block.

    When it ends, the table gets each one's stacks, with those of what it started. Raises `Failed`.
    """
    found: dict[int, list[Stack]] = {}
    with cache.scratch() as folder:
        with _recording(perf, pids, folder):
            yield found
        try:
            with (
                (folder / "samples").open("rb") as stream,
                mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as recording,
            ):
                read = stacks.read(recording)
        except (OSError, ValueError) as error:
            said = (folder / "log").read_text(errors="replace")
            raise Failed(refusal(f"{said}\nIts recording cannot be read: {error}.")) from None
    _expect_known_places(read)
    found |= read


def _expect_known_places(sampled: Mapping[int, Sequence[Stack]]) -> None:
    """Raise `Failed` if much of a busy process's time lies in no file that can be read."""
    total = sum(map(len, sampled.values()))
    for own in (each for each in sampled.values() if len(each) >= _LEAST_PART * total):
        lost: Counter[str] = Counter()
        for frame, count in Counter(stack[0] for stack in own).items():
            lost[frame.file] += count * stacks.is_lost(frame)
        if lost.total() > _MOST_LOST * len(own):
            file = lost.most_common(1)[0][0]
            why = (
                f"perf recorded no file for them. {VARIABLE} can name another perf"
                if file == stacks.UNMAPPED
                else f"most lie in {file}, which was removed or changed, or cannot be read"
            )
            raise Failed(
                f"{lost.total()} of a process's {len(own)} samples land in no file: {why}."
            )


@contextlib.contextmanager
def _recording(perf: Path, pids: Sequence[int], folder: Path) -> Iterator[None]:
    # Virtual machines often have no hardware counters, and user space needs the fewest rights.
    event = ["--event=cpu-clock:u", f"--freq={_HERTZ}", f"--call-graph=dwarf,{stacks.COPIED_BYTES}"]
    # A kernel may refuse an ordinary user who so much as asks for its own frames.
    event.append("--user-callchains")
    lean = ["--no-buildid", "--no-buildid-cache", "--no-bpf-event"]
    # Told to enable its events on stdin, perf answers on stdout once it is sampling.
    attach = ["--pid", ",".join(map(str, pids)), "--delay=-1", "--control=fd:0,1"]
    log = folder / "log"
    with (
        log.open("wb") as errors,
        process.spawn(
            [perf, "record", *event, *lean, "--timestamp", *attach, "--output", folder / "samples"],
            # The user's settings for perf could change what it records.
            env={**os.environ, "PERF_CONFIG": os.devnull},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            bufsize=0,
        ) as recorder,
    ):
        assert recorder.stdin and recorder.stdout
        with contextlib.suppress(BrokenPipeError):
            recorder.stdin.write(b"enable\n")
        answered = select.select([recorder.stdout], [], [], _PATIENCE_SECONDS)[0]
        if not answered or not recorder.stdout.read(16).startswith(b"ack"):
            raise Failed(refusal(log.read_text(errors="replace").partition("Usage:")[0]))
        yield
        recorder.send_signal(signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            recorder.wait(_PATIENCE_SECONDS)
