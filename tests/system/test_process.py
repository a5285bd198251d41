import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wheelgap.errors import EnvironmentLacks, ToolFailed
from wheelgap.system import process
from wheelgap.system.secrets import redact


def gone(pid):
    for _ in range(200):
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z":
                return True
        except OSError:
            return True
        time.sleep(0.05)
    return False


def test_a_failure_shows_its_telling_lines_and_its_log(tmp_path):
    script = "echo 'a.c:1: error: no such type'; seq 100; exit 4"
    with pytest.raises(ToolFailed) as failure:
        process.run(["sh", "-c", script], what="The build", log=tmp_path / "log")
    message = str(failure.value)
    assert "The build failed with exit code 4" in message
    assert "no such type" in message and "100" in message and "50" not in message.split("Log:")[0]
    assert message.endswith(str(tmp_path / "log"))


def test_a_time_out_ends_descendants_in_other_process_groups(tmp_path):
    script = f"set -m; sleep 60 & echo $! > {tmp_path}/pid; wait"
    with pytest.raises(ToolFailed, match="did not finish within 1 s"):
        process.run(["bash", "-c", script], what="It", timeout=1)
    assert gone(int((tmp_path / "pid").read_text()))


@pytest.mark.parametrize("signum", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_child_does_not_outlive_the_harness(signum):
    script = (
        "import signal, time\nfrom wheelgap.system import process\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "with process.spawn(['sleep', '60']) as child:\n"
        "    child.send_signal(signal.SIGSTOP); print(child.pid, flush=True); time.sleep(60)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as parent:
        child = int(parent.stdout.readline())
        os.kill(parent.pid, signum)
    assert gone(child)


def test_a_child_that_the_watchdog_was_not_yet_told_of_is_ended_too():
    script = (
        "import os, signal, subprocess\nfrom wheelgap.system import process\n"
        "process.run(['true'], what='It')\n"
        "start = subprocess.Popen\n"
        "def start_and_die(*arguments, **options):\n"
        "    print(start(*arguments, **options).pid, flush=True)\n"
        "    os.kill(os.getpid(), signal.SIGKILL)\n"
        "subprocess.Popen = start_and_die\n"
        "process.run(['sleep', '60'], what='It')"
    )
    assert gone(int(subprocess.run([sys.executable, "-c", script], capture_output=True).stdout))


@pytest.fixture
def ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_as_a_child_starts_does_not_lose_it(ctrl_c, monkeypatch):
    process.run(["true"], what="It")
    start, started = subprocess.Popen, []

    def start_and_interrupt(*arguments, **options):
        started.append(start(*arguments, **options))
        ctrl_c()
        return started[0]

    monkeypatch.setattr(subprocess, "Popen", start_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        process.run(["sleep", "60"], what="It")
    assert not Path(f"/proc/{started[0].pid}").exists()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_as_a_child_is_ended_does_not_spare_it(ctrl_c):
    script = "trap 'kill -INT $PPID' TERM; echo; while :; do sleep 0.05; done"
    with (
        pytest.raises(KeyboardInterrupt),
        process.spawn(["sh", "-c", script], stdout=subprocess.PIPE) as child,
    ):
        child.stdout.readline()
    assert not Path(f"/proc/{child.pid}").exists()


def test_a_logged_tool_is_not_waited_for_beyond_its_own_end_or_its_time(tmp_path):
    log = tmp_path / "log"
    done = process.run(["sh", "-c", "sleep 60 & printf 'a\\nb'"], what="It", log=log, timeout=30)
    assert done.stdout == "a\nb"
    with pytest.raises(ToolFailed, match=r"did not finish within 1 s:\s+so far"):
        script = "echo so far; exec >&- 2>&-; sleep 60"
        process.run(["sh", "-c", script], what="It", log=log, timeout=0.6)


def test_a_log_is_masked_while_the_tool_still_runs(tmp_path):
    script = (
        "printf https://me:s3; sleep 0.05; echo cret@index.example/simple\n"
        "until grep -q 'index.example/simple$' log; do sleep 0.02; done; cp log seen"
    )
    (tmp_path / "tool").write_text(script)
    process.run(["sh", "tool"], what="It", cwd=tmp_path, log=tmp_path / "log", timeout=30)
    assert (tmp_path / "seen").read_text() == "$ sh tool\nhttps://****@index.example/simple\n"


def test_a_missing_program_is_named():
    with pytest.raises(EnvironmentLacks, match="Cannot start no-such-program"):
        process.run(["no-such-program"], what="It")


def test_credentials_reach_neither_the_log_nor_the_message(tmp_path):
    command = ["sh", "-c", "echo https://me:s3cret@index.example/simple; exit 1"]
    with pytest.raises(ToolFailed) as failure:
        process.run(command, what="It", log=tmp_path / "log")
    assert "s3cret" not in str(failure.value) + (tmp_path / "log").read_text()
    assert "https://****@index.example/simple" in str(failure.value)


@given(st.text("abc:%@!", min_size=1))
def test_any_user_and_password_is_masked(secret):
    assert redact(f"at https://{secret}@host/a b@c") == "at https://****@host/a b@c"
    # Only a password may hold a slash, so without one an @ in the path is left alone.
    if ":" not in secret:
        assert redact(f"at https://{secret}@host/a@b") == "at https://****@host/a@b"


def test_a_killed_harness_leaves_no_childs_temporary_folder(tmp_path):
    code = (
        "import os, sys; from wheelgap.system import process\n"
        "with process.temporary_folder(sys.argv[1]) as folder:\n"
        "    open(f'{folder}/file', 'w'); print(folder, flush=True); os.kill(os.getpid(), 9)"
    )
    done = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True)
    folder, deadline = Path(done.stdout.strip()), time.monotonic() + 60
    assert folder.parent == tmp_path
    while folder.exists():
        assert time.monotonic() < deadline
        time.sleep(0.02)
