"""recipes/mxnet/compile.sh, with real ninja and GCC. A wrapper kills cc1 as the kernel would."""

import shutil
import subprocess

import pytest

from tests.toolchain import compiler, shared_environment
from wheelgap.builders import build_log, condabuild

# Each start notes its file, and how many jobs its ninja was given.
NINJA = '#!/bin/sh\necho "$4" >jobs\nexec {} "$@"\n'
WRAPPER = """\
case "$*" in *large.c*)
  echo "large $(cat jobs)" >>starts
  if [ "$(cat jobs)" -gt "$MOST_JOBS" ]; then kill -9 $$; fi
esac
exec "$@"
"""


@pytest.fixture
def build(tmp_path):
    def run(most_jobs, last="int last;"):
        ninja = shutil.which("ninja") or shared_environment("ninja", ["ninja"]) / "bin/ninja"
        rules = [f"rule cc\n command = {compiler()} -wrapper sh,wrapper -S $in -o $out"]
        rules += ["build large.s: cc large.c", "build small.s: cc small.c"]
        rules += ["build last.s: cc last.c | large.s small.s", ""]
        files = {"large.c": "int large;", "small.c": "int small;", "last.c": last}
        files |= {"build.ninja": "\n".join(rules), "wrapper": WRAPPER, "ninja": NINJA.format(ninja)}
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        (tmp_path / "ninja").chmod(0o755)
        done = subprocess.run(
            ["bash", condabuild.recipes() / "mxnet/compile.sh", ".", "last.s", "4"],
            cwd=tmp_path,
            env={"PATH": f"{tmp_path}:/usr/bin:/bin", "MOST_JOBS": str(most_jobs)},
            capture_output=True,
            text=True,
        )
        return done.returncode, done.stdout, (tmp_path / "starts").read_text().splitlines()

    return run


def test_what_was_killed_is_compiled_alone_and_the_rest_with_all_the_jobs(build, tmp_path):
    code, log, starts = build(most_jobs=1)
    assert (code, starts) == (0, ["large 4", "large 1"])
    assert "Compiling large.s again, alone." in log
    assert (tmp_path / "last.s").exists() and (tmp_path / "jobs").read_text() == "4\n"


def test_a_file_that_is_killed_even_alone_ends_the_build_with_the_fix(build):
    code, log, starts = build(most_jobs=0)
    assert (code, starts) == (1, ["large 4", "large 1"])
    error = build_log.first_error(log)
    assert error.startswith("    error: large.s ran out of memory even when it was compiled alone")
    assert "Give the build 16 GB" in error and "Killed signal" in error


def test_a_real_error_after_a_kill_is_the_one_that_is_reported(build):
    code, log, _ = build(most_jobs=1, last="int last = undeclared;")
    assert code == 1
    assert build_log.first_error(log).startswith("    last.c:1:12: error: ")
