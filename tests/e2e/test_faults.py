"""Whole runs of fixture wheels, in a cache of their own, on a machine that works against them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import wheelgap as api
from tests import package_index
from wheelgap import cache

pytestmark = pytest.mark.e2e
SECRET = "hunter2"
MATRIX = """\
builds: [{route: pip, mxnet: [0.0.1, 0.0.2]}]
compare: [{baseline: pip-0.0.1, candidates: pip-0.0.2, workloads: mon travail.py}]
gate: {import: true}
"""


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("WHEELGAP_CACHE", str(tmp_path / "mon caché"))
    monkeypatch.chdir(tmp_path)


def test_a_private_index_odd_paths_damage_and_then_no_network(
    served, wheelgap, monkeypatch, tmp_path_factory, capfd
):
    served.password = SECRET
    url = served.url.replace("//", f"//robot:{SECRET}@")
    (settings := tmp_path_factory.mktemp("pip") / "pip.conf").write_text(
        f"[global]\nindex-url = {url}\nextra-index-url =\nfind-links =\n"
    )
    monkeypatch.setenv("PIP_CONFIG_FILE", str(settings))
    monkeypatch.delenv("PIP_INDEX_URL")
    monkeypatch.setenv("PIP_FIND_LINKS", f"{url}numpy/")
    served.publish("numpy", "1.19.5")
    for version in "0.0.1", "0.0.2":
        wanted = ["Requires-Dist: numpy", f"Requires-Dist: more @ {url}more.whl ; extra == 'more'"]
        served.publish("mxnet", version, metadata=wanted)
    Path("mon travail.py").write_text("import mxnet\ndef turn(_):\n    sum(range(10**5))\n")
    Path("ma matricé.yaml").write_text(MATRIX)
    options = ["--matrix=ma matricé.yaml", "--out=les résultats", "--budget=1"]

    code, *said = wheelgap("run", *options, "--json")
    first = json.loads(said[0])
    assert (code, first["skipped"], first["gate"]["not_checked"]) == (0, [], [])

    # A library of conda-forge's, which is one file with its copy in the store of packages.
    (library,) = cache.root().glob("environments/python-3.8-*/lib/libgomp.so.1")
    whole = library.read_bytes()
    os.truncate(library, 100)
    said += wheelgap("run", *options)[1:]
    assert "making it again" in said[-1] and library.read_bytes() == whole

    broken = served.publish(
        "broken", metadata=[f"Requires-Dist: gone @ {url}gone-1-py3-none-any.whl"]
    )
    for arguments in (
        ["inspect", f"mxnet @ {url}mxnet.whl", "--json"],
        ["check", f"{url}mxnet.whl", broken, "--import", "--out=checked"],
        ["run", f"--index-url={url}"],
        ["inspect", "mxnet==9"],
    ):
        said += wheelgap(*arguments)[1:]
    assert SECRET not in "".join(said)
    kept = [*Path().glob("*résultats/**/*"), *Path().glob("checked/*")]
    kept += cache.root().glob("logs/*")
    assert [path for path in kept if path.is_file() and SECRET.encode() in path.read_bytes()] == []

    package_index.cut_network(monkeypatch)
    offline = api.run(matrix="ma matricé.yaml", out="les résultats", budget=1)
    assert (offline.exit_code, len(offline.comparisons), offline.gate.not_checked) == (0, 1, ())
    assert offline.command.startswith("wheelgap run '--matrix=ma matricé.yaml' --budget=1")
    assert "Offline (" in capfd.readouterr().err


def test_a_full_disk_is_named_and_pruning_makes_room(served):
    served.publish(files={"demo/large": os.urandom(10**6)})
    script = """
        mkdir "$WHEELGAP_CACHE" && mount -t tmpfs -o size=5m none "$WHEELGAP_CACHE" || exit
        wheelgap() { "$PYTHON" -m wheelgap "$@" 2>&1; echo "exit $?"; echo ---; }
        log=$("$PYTHON" -c 'from wheelgap import cache; print(cache.new_log("old"))')
        head -c 4500k /dev/zero > "$log"
        wheelgap inspect --quick demo==1.0
        cat /dev/zero >> "$log"
        wheelgap inspect --quick demo==1.0
        wheelgap init "$WHEELGAP_CACHE/project"
        wheelgap cache prune --kind logs
        wheelgap inspect --quick demo==1.0
    """
    done = subprocess.run(
        ["sh", "-c", 'unshare --map-root-user --mount sh -c "$0"', script],
        env={**os.environ, "PYTHON": sys.executable},
        capture_output=True,
        text=True,
    )
    if not done.stdout:
        pytest.skip(f"a small file system cannot be mounted here: {done.stderr}")
    *refused, pruned, mended, _ = done.stdout.split("---")
    assert len(refused) == 3
    assert all("is full" in each and "exit 3" in each for each in refused), refused
    assert "Freed 5 MB" in pruned and "exit 0" in mended
