"""Bars on a terminal."""

import os
import pty
import subprocess
import sys

PROGRAM = """
import sys, time
from wheelgap.system import progress
assert "rich" not in sys.modules
progress.QUIET_SECONDS = progress.TICK_SECONDS = 0.01
with progress.step("[red]a\\x1b]0;b\\x07:smile:[/x]", lambda: "c\\nd", lambda: 0.5):
    while not progress._bars:
        time.sleep(0.01)
"""


def test_a_bar_shows_its_fraction_and_text_stays_text():
    ours, terminal = pty.openpty()
    variables = {**os.environ, "TERM": "xterm", "COLUMNS": "100", "PYTHONUTF8": "1"}
    subprocess.run([sys.executable, "-c", PROGRAM], stderr=terminal, env=variables, timeout=60)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(terminal)
    bar = shown.partition("done in")[0]
    assert "━" in bar and "50%" in bar and "c d" in bar
    assert bar.count(r"[red]a\x1b]0;b\x07:smile:[/x]") >= 2
    assert "\x1b]" not in shown
