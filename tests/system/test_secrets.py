"""What is masked, what is left alone, and that a masked record still opens."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from wheelgap import cache
from wheelgap.causes.model import Effort
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure.model import Job, Side
from wheelgap.measure.sampling import Rules
from wheelgap.measure.session import Ask
from wheelgap.pipeline import worker_calls
from wheelgap.system import records, secrets


@pytest.fixture(autouse=True)
def forgetful(monkeypatch, tmp_path):
    monkeypatch.setattr(secrets, "_values", ())
    monkeypatch.setattr(secrets, "_names", set())
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "code",
    [
        'os.environ["HF_TOKEN"] = "zq wx"',
        "os.environ['HF_TOKEN']='zq wx'",
        "import a\nAWS_KEY = 'zq wx'; b = \"\"",
        'client.api_key = "zq wx"',
        "login(user, password=b'zq wx')",
    ],
)
def test_a_secret_in_a_setup_is_masked_however_it_is_quoted(code):
    name = WorkloadSpec("work()", code).name
    document = json.loads(records.document(workload=name))["workload"]
    command = secrets.redact(shlex.join(["--setup", code]))
    expected = code.replace("zq wx", "****")
    assert WorkloadSpec.from_plain(document).setup == shlex.split(command)[1] == expected
    assert secrets.redact(expected) == expected


@pytest.mark.parametrize(
    "text",
    ["secretstorage==3.3.3", "kdf(password=pw)", "encode(data, secret=name)", "token == 'a'"],
)
def test_a_requirement_or_a_variable_in_code_is_no_secret(text):
    assert secrets.redact(text) == text


def test_a_short_value_is_masked_whole_under_any_name():
    variables = {"PIN_KEY": "zq wx", "my_token": "zq"}
    secrets.learn(variables)
    assert secrets.redact("a@env.PIN_KEY=zq wx is slower") == "a@env.PIN_KEY=**** is slower"
    assert secrets.redact("env: {my_token: zq}") == "env: {my_token: '****'}"
    assert "zq" not in records.document(variables=variables)


def test_the_environment_has_secrets_that_start_with_a_slash_and_keys_that_are_none(monkeypatch):
    variables = {"AWS_SECRET_ACCESS_KEY": "/Zx81+abc", "STEP_KEY": "pip-1.9.1", "SSH_KEY": __file__}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    secrets.learn_environment(variables)
    assert secrets.redact(f"/Zx81+abc pip-1.9.1 {__file__}") == f"**** pip-1.9.1 {__file__}"


def test_a_plain_word_that_is_passed_on_as_a_setting_is_masked(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "swordfish")
    secrets.learn({"DB_PASSWORD": "swordfish"})
    assert secrets.redact("'swordfish', swordfishes") == "'****', swordfishes"


def test_a_password_that_is_also_a_fields_name_leaves_the_result_readable(wheelgap):
    sides = f"env:{sys.executable}", "@env.DB_PASSWORD=threads,env.A_TOKEN=inconclusive"
    assert wheelgap("bench", *sides, "--workload=1+1", "--budget=0.01", "--out=out")[0] == 0
    assert wheelgap("report", "out")[0] == 0
    stored = json.loads(Path("out/bench.json").read_text())["comparisons"][0]
    assert set(stored["b_observed"]["side"]["variables"].values()) == {"****"}


def test_what_a_build_writes_does_not_depend_on_the_secrets_that_are_known():
    secrets.learn({"TOKEN": "pillow"})
    record = {"file": "/home/pillow/pillow-11.whl", "cflags": "-DA_TOKEN=abc"}
    records.save(Path("plan.json"), record)
    assert records.load(Path("plan.json"), dict) == record
    kept = json.loads(records.reproducible_document(**record))
    assert (kept["file"], kept["cflags"]) == (record["file"], "-DA_TOKEN=****")


def test_a_clusters_worker_masks_arguments_in_its_own_log():
    Path("work.py").write_text("def turn(context): raise KeyError(context.arguments['api_key'])")
    side = Side("a", Path(sys.executable), {"api_key": "Zx81-abc"})
    job = Job(WorkloadSpec(str(Path("work.py").absolute())))
    asks = [Ask(side, side, job, 0.01)]
    ((failure,),), _ = worker_calls._measure(asks, Rules(), Effort(), None)
    logs = "".join(path.read_text() for path in cache.root().glob("logs/worker*"))
    assert "KeyError: '****'" in logs and "Zx81" not in logs + failure.reason


@pytest.mark.parametrize(
    "flag", ["-DAPI_TOKEN:STRING=", "--api-key=", "-DKEY=", "-Dtoken=", "-DAUTH="]
)
def test_a_secret_in_a_build_flag_is_masked(flag):
    assert secrets.redact_evident(f"-O2 {flag}abc123xyz987 -g") == f"-O2 {flag}**** -g"


@pytest.mark.parametrize("flag", ["--sort-key=name", "-DMONKEY=1x", "-DKEYS:STRING=all"])
def test_an_ordinary_flag_is_left_alone(flag):
    assert secrets.redact_evident(flag) == flag
