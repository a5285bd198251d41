"""What `run` and the noxfile do before anything is downloaded."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from wheelgap import matrix

CHECKOUT = Path(__file__).parents[2]
BUILDS = "builds: [{route: pip, mxnet: [1.9.0, 1.9.1]}]\n"


@pytest.mark.parametrize(
    ("more", "arguments", "message"),
    [
        (
            "compare:\n- baseline: pip-1.9.0\n  candidates: pip-1.9.1\n  workloads: normalise",
            [],
            "matrix.yaml:5: There is no workload 'normalise'. Did you mean 'normalize'?",
        ),
        ("gate: {waivers: [{rule: rpaths, reason: x}]}", [], "Did you mean 'rpath'?"),
        ("gate: {baseline: PIP-1.9.2}", [], "Did you mean 'pip-1.9."),
        ("", ["pip-1.9.2"], "Did you mean 'pip-1.9."),
        ("", ["--out", "matrix.yaml"], "matrix.yaml is a file"),
        ("", ["--candidate", "pip-1.9.2"], "is not among the run's cells. Did you mean"),
        ("", ["--jobs=0"], "from 1 to"),
        ("", ["--jobs=2", "--scheduler=tcp://127.0.0.1:1"], "not both"),
        ("", ["--scheduler="], "tcp://HOST:PORT"),
        ("", ["--scheduler=tcp://127.0.0.1:99999"], "tcp://HOST:PORT"),
    ],
)
def test_mistakes_are_refused_first(wheelgap, tmp_path, monkeypatch, more, arguments, message):
    monkeypatch.chdir(tmp_path)
    Path("matrix.yaml").write_text(BUILDS + more)
    code, out, err = wheelgap("run", *arguments)
    assert (code, out) == (2, "")
    assert message in err


@pytest.mark.parametrize(
    "address", ["tcp://me:s3cret@127.0.0.1:1", "me:s3cret@127.0.0.1:1", "127.0.0.1:1/?p=s3cret"]
)
def test_a_password_in_the_schedulers_address_is_refused_unseen(wheelgap, address):
    code, out, err = wheelgap("run", "--scheduler", address)
    assert (code, "s3cret" in out + err) == (2, False)


def test_without_dask_a_cluster_is_refused_with_the_fix(wheelgap, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    code, _, err = wheelgap("run", "--jobs=2")
    assert (code, "`dask` extra" in err) == (3, True)


def test_a_plain_run_does_not_import_dask():
    script = (
        "import sys, wheelgap.cli.runs; sys.exit(bool({'dask', 'distributed'} & {*sys.modules}))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_nox_lists_every_cell():
    command = [sys.executable, "-m", "nox", "--list", "--json", "-k", "build or run"]
    listed = json.loads(subprocess.check_output(command, cwd=CHECKOUT))
    cells = matrix.load(CHECKOUT / "matrix.yaml").cells
    assert {each["session"] for each in listed} == {"run", *(f"build({c.id})" for c in cells)}
