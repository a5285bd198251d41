"""Wheels for the newest Python and for a free-threaded one, on conda-forge's interpreters."""

import json
import platform

import pytest

from tests.wheels import build_wheel

pytestmark = pytest.mark.e2e


@pytest.mark.parametrize(("tag", "flags"), [("cp315-cp315", ""), ("cp314-cp314t", "t")])
def test_a_wheel_runs_on_its_own_python_with_dependencies_for_it(
    wheelgap, tmp_path, monkeypatch, tag, flags
):
    tag = f"{tag}-manylinux_2_17_{platform.machine()}"
    links = tmp_path / "links"
    build_wheel(links, {"base.py": ""}, name="base", version="1", tag=tag)
    # A resolver that took one build for the other would choose this.
    other = f"cp314-cp314-manylinux_2_17_{platform.machine()}"
    build_wheel(links, {"base.py": ""}, name="base", version="2", tag=other)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(links))
    files = {"thing.py": f"import base, sys\nassert sys.abiflags == {flags!r}"}
    wheel = build_wheel(tmp_path, files, name="thing", tag=tag, metadata=["Requires-Dist: base"])
    name = f"3.{tag[3:5]}{flags}"

    code, out, err = wheelgap("check", wheel, "--import")
    assert code == 0 and f"imported thing with Python {name} " in out, out + err

    workload = "--setup", "import thing", "--workload", "sum(range(1000))"
    _, out, err = wheelgap("bench", wheel, wheel, *workload, "--budget", "5", "--json")
    (comparison,) = json.loads(out)["comparisons"]
    ran_on = comparison["a_observed"]["python"]
    assert ran_on.startswith(name[:4]) and ran_on.endswith("t") == bool(flags)
