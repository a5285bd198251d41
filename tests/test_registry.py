import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

from tests import installations
from tests.toolchain import compile_library
from wheelgap import plugin, registry
from wheelgap.gate.rules import RULES
from wheelgap.introspect.signatures import families
from wheelgap.lazy_imports import _typed_imports
from wheelgap.plugin import Workload


def test_asking_for_the_libraries_loads_only_what_a_noxfile_has():
    script = (
        "import sys; old = set(sys.modules); "
        "from wheelgap.introspect.signatures import families; "
        "families.known(); print(*set(sys.modules) - old)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "wheelgap.plugins.blas" in loaded
    tops = {name.partition(".")[0] for name in loaded if "cython" not in name}
    outside = {name for name in tops - sys.stdlib_module_names if not name.startswith("_")}
    assert outside <= {"wheelgap", "yaml", "packaging"}


def test_rules_from_libraries_and_projects_take_their_places_among_the_others():
    order = ["record", "jpeg-no-simd", "no-turbojpeg", "multiple-openmp", "symbol-leak"]
    order += ["cuda-arch", "import", "lost-feature"]
    assert [rule.id for rule in RULES if rule.id in order] == order


def test_no_two_libraries_share_a_name_and_no_two_families_a_rank():
    names = [signature.name for signature in families.signatures()]
    ranks = [family.rank for family in families.known()]
    assert (len(set(names)), len(set(ranks))) == (len(names), len(ranks))


def test_every_name_that_a_plugin_may_import_is_there():
    for name in _typed_imports(plugin.__file__):
        getattr(plugin, name)
    with pytest.raises(ImportError, match="Famly"):
        from wheelgap.plugin import Famly  # noqa: F401


def test_entry_points_are_read_as_the_standard_library_reads_them(tmp_path, monkeypatch):
    for folder, entry_points in ("hidden", {"old": "a:B"}), ("first", {"a": "a:B", "b": "b.c:D"}):
        monkeypatch.syspath_prepend(
            installations.install(tmp_path / folder, "a-b", entry_points, {})
        )
    ours = {(e.name, e.reference) for e in registry.entry_points() if e.package != "wheelgap"}
    theirs = metadata.entry_points(group=registry.GROUP)
    assert ours == {(e.name, e.value) for e in theirs if e.dist.name != "wheelgap"}
    assert {("a", "a:B"), ("b", "b.c:D")} <= ours


def test_a_checkout_that_is_not_installed_has_its_plugins(monkeypatch):
    monkeypatch.setattr(sys, "path", [each for each in sys.path if "site-packages" not in each])
    assert "mxnet" in [entry.name for entry in registry.entry_points()]


def test_help_imports_no_library_and_no_project():
    script = (
        "import sys, wheelgap.cli; sys.exit = lambda _: sys.stdout.write(str(set(sys.modules)))"
    )
    script += "\ntry: wheelgap.cli.main(['--help'])\nexcept SystemExit: pass"
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "cublas" in out and "'wheelgap.plugins.mxnet'" in out
    unwanted = "importlib.metadata", "wheelgap.introspect", "wheelgap.plugins.mxnet."
    assert [name for name in unwanted if f"'{name}" in out] == []


def stranger(tmp_path, source, name="strange"):
    names = "Command, Family, Lazy, Library, Plugin, Project, Signature"
    modules = {"strange": f"from wheelgap.plugin import {names}\n{source}"}
    site = installations.install(tmp_path / "site", "a-stranger", {name: "strange:PLUGIN"}, modules)
    return installations.runner(site)


def test_a_stranger_adds_a_command(tmp_path):
    wheelgap = stranger(
        tmp_path,
        "PLUGIN = Plugin(commands=(Command('greet', 'say hello', 'strange'),))\n"
        "def configure(parser): parser.add_argument('whom')\n"
        "def execute(args): print('hello', args.whom); return 0\n",
    )
    assert "say hello" in wheelgap("--help")[1]
    assert wheelgap("greet", "you") == (0, "hello you\n", "")


@pytest.mark.parametrize(
    ("source", "command", "problem"),
    [
        ("import absent", "--help", "ModuleNotFoundError: No module named 'absent'"),
        ("def broken(", "--help", "SyntaxError"),
        ("PLUGIN = Plugin(library=())", "--help", "unexpected keyword argument 'library'"),
        ("PLUGIN = Library('a')", "--help", "which is no `wheelgap.plugin.Plugin`"),
        ("PLUGIN = Plugin(projects=Project('a'))", "matrix", "must give `projects` as a tuple"),
        ("PLUGIN = Plugin(projects=(Library('a'),))", "matrix", "`Library` in `projects`"),
        ("PLUGIN = Plugin(projects=(Lazy('strange:NO'),))", "matrix", "cannot load strange:NO"),
        (
            "PLUGIN = Plugin(projects=(Project('a', distributions=('a',)),))",
            "matrix",
            "`str` in `distributions`, which takes `Distribution`",
        ),
        (
            "PLUGIN = Plugin(projects=(Project('mxnet'),))",
            "matrix",
            "'mxnet' in `projects`, as the plug-in 'mxnet' already does",
        ),
        (
            "PLUGIN = Plugin(commands=(Command('run', '', 'strange'),))",
            "--help",
            "'run' in `commands`, as wheelgap already does",
        ),
        ("PLUGIN = Plugin(commands=(Command('a', '', 'strange'),))", "a", "'configure'"),
    ],
)
def test_a_faulty_plugin_is_named_with_the_fix(tmp_path, monkeypatch, source, command, problem):
    monkeypatch.chdir(installations.CHECKOUT)
    code, out, err = stranger(tmp_path, source)(command)
    assert (code, out, err.count("\n")) == (3, "", 1)
    assert err.startswith("wheelgap: The plug-in 'strange' of a-stranger ")
    assert problem in err and "`pip uninstall a-stranger`" in err


@pytest.mark.parametrize(
    ("slip", "problem"),
    [
        (lambda: plugin.Signature("a", "liba", (b"one", b"two")), "`marks` takes a tuple of"),
        (lambda: plugin.Signature("a", "liba", (), unless=(b"one",)), "`unless` takes a tuple of"),
        (lambda: plugin.Signature("a", "liba", (), prefixes="a_"), "`prefixes` takes a tuple"),
        (lambda: plugin.Signature("a", "liba", (), versions=("1.0",)), "`versions` takes a tuple"),
        (lambda: plugin.Signature("a", "liba(", ()), "`files` is no regular expression"),
        (lambda: plugin.Family("a", "A", 1, plugin.Signature("a", "a", ())), "`signatures` takes"),
        (lambda: plugin.Text(b"v", "v(.)"), "`Text` takes bytes"),
        (lambda: plugin.Text(b"v", b"v."), "needs a group around the version"),
    ],
)
def test_a_slip_in_a_signature_is_refused_while_the_plugin_loads(slip, problem):
    with pytest.raises((TypeError, ValueError), match=problem):
        slip()


@pytest.mark.parametrize("script", [Path("no-such-script.py"), __file__])
def test_a_workload_without_the_path_of_a_script_is_refused_at_once(script):
    with pytest.raises(ValueError, match="the workload load needs the Path of a script"):
        Workload("load", script)


def test_two_plugins_cannot_share_a_name(tmp_path):
    code, _, err = stranger(tmp_path, "PLUGIN = Plugin()", name="mxnet")("--help")
    assert code == 3 and "'mxnet' of a-stranger has the name of a plug-in of wheelgap" in err


def test_two_plugins_cannot_recognise_one_library(tmp_path):
    family = "Family('mine', 'Mine', 1, (Signature('zlib-ng', 'libz', ()),))"
    wheelgap = stranger(
        tmp_path, f"PLUGIN = Plugin(libraries=(Library('a', families=({family},)),))"
    )
    library = compile_library(tmp_path / "liba.so", "int a(void) { return 1; }")
    code, _, err = wheelgap("inspect", "--quick", library)
    assert code == 3 and "'zlib-ng' in `families`, as the plug-in 'libraries' already does" in err
