"""A secret setting reaches the workload, and no output."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from wheelgap import cache, matrix
from wheelgap.system import secrets
from wheelgap.system.text import printable

SECRET = 's3cret, it\'s "é"'
PARTS = "s3cret", "it's"


@pytest.fixture(autouse=True)
def forgetful(monkeypatch, tmp_path):
    monkeypatch.setattr(secrets, "_values", ())
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("ending", ["pass", "raise KeyError(token)"])
def test_a_setting_is_masked_in_results_reports_and_logs(wheelgap, ending):
    Path("work.py").write_text(
        "import os\ntoken = os.environ.get('HF_TOKEN')\nprint(token)\n"
        f"if token:\n    assert token == {SECRET!r}\n    {ending}\n"
        "def turn(_): sum(range(1000))\n"
    )
    sides = f"env:{sys.executable}", f"@env.HF_TOKEN={SECRET}"
    code, *texts = wheelgap("bench", *sides, "--workload=work.py", "--budget=0.5", "--out=out")
    assert code == (0 if ending == "pass" else 3) and "AssertionError" not in "".join(texts)
    secrets._values = ()  # as in a later process
    texts += [wheelgap("report", "out", *form)[1] for form in ([], ["--html"], ["--markdown"])]
    files = [*Path("out").iterdir(), *cache.root().glob("logs/*")]
    texts += [path.read_text() for path in files]
    assert "HF_TOKEN=****" in texts[0]
    assert [text for text in texts if any(part in text for part in PARTS)] == []


def test_the_copy_of_a_matrix_is_masked_and_stays_yaml():
    Path("matrix.yaml").write_text(
        "builds: [{route: pip, mxnet: 1.9.1}]\ncompare:\n- baseline: pip-1.9.1\n  settings:\n"
        "    env: {HF_TOKEN: s3cret-one, db_password: 'it''s s3cret',\n"
        "      PIN_KEY: 42, OMP_NUM_THREADS: 2}\n"
    )
    copy = yaml.safe_load(secrets.redact(matrix.load().text))
    masked = dict.fromkeys(["HF_TOKEN", "db_password", "PIN_KEY"], "****")
    assert copy["compare"][0]["settings"]["env"] == masked | {"OMP_NUM_THREADS": 2}

    Path("noxfile.py").write_text(
        "from wheelgap import sessions\n"
        "sessions.define(launch=lambda session, words: session.run('false', *words, external=True))"
    )
    for options in ["-l"], ["-s", "bench"]:
        done = subprocess.run(
            [sys.executable, "-m", "nox", *options], capture_output=True, text=True
        )
        assert "HF_TOKEN=****" in done.stdout + done.stderr
        assert "s3cret" not in done.stdout + done.stderr


def test_a_secret_of_the_environment_is_masked_unless_it_is_a_plain_word(monkeypatch):
    variables = {"DEPLOY_TOKEN": "Zx81-abcdef", "POSTGRES_PASSWORD": "postgres"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    secrets.learn_environment(variables)
    assert printable("sent Zx81-abcdef from /home/postgres") == "sent **** from /home/postgres"


@pytest.mark.parametrize(
    "command", ["::error::x", "  ::add-mask::x", "a ##[error]x", "##vso[task.x]"]
)
def test_no_line_is_a_command_to_ci(command):
    line = printable(f"name\n{command}").splitlines()[1]
    assert not line.strip().startswith("::") and "##" not in line and line.endswith(command[-2:])
    assert printable("cv::resize") == "cv::resize"
