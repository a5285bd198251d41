import pytest

from wheelgap.builders.build_log import Watched, damaged_packages, first_error

AFTERMATH = """
Traceback (most recent call last):
  File "/tools/site-packages/conda_build/build.py", line 1, in build
subprocess.CalledProcessError: Command 'bash' returned non-zero exit status 1.
"""
SETUPTOOLS = """\
copying src/error.py -> build
check.c:1:10: fatal error: omp.h: No such file or directory
building 'demo' extension
cc -Werror=format -c a.c
a.c:3:5: warning: unused variable 'error'
a.c:9:1: error: unknown type name 'u8'
a.c:12:1: error: expected ';'
error: command 'cc' failed with exit code 1
"""
NINJA = """\
Checking if "x" : error: no
[1/9] Compiling error.c
FAILED: demo.so
ld: a.o: in function `f':
a.c:(.text+0x5): undefined reference to `g'
collect2: error: ld returned 1 exit status
"""
MESON = 'Checking for error.h: NO\n\nmeson.build:4:0: ERROR: Dependency "blas" not found\n'
PYTHON = 'Traceback (most recent call last):\n  File "<string>"\nMissingLibraryException: jpeg\n'
BACKEND = """\
Traceback (most recent call last):
  File "/cache/wheelgap-conda-build/croot-demo/recipe/call_backend.py", line 57, in <module>
    raise error
RuntimeError: no compiler for this platform
"""
GROUP = """\
  + Exception Group Traceback (most recent call last):
  |     raise ExceptionGroup(msg, self.errors)
  | ExceptionGroup: Failed to parse pyproject.toml (1 sub-exception)
  +-+---------------- 1 ----------------
    | errors.ConfigurationError: Extra keys
"""


@pytest.mark.parametrize(
    ("log", "first"),
    [
        (SETUPTOOLS, "a.c:9:1: error: unknown type name 'u8'"),
        (NINJA, "a.c:(.text+0x5): undefined reference to `g'"),
        (MESON, 'meson.build:4:0: ERROR: Dependency "blas" not found'),
        (PYTHON, "MissingLibraryException: jpeg"),
        (BACKEND, "RuntimeError: no compiler for this platform"),
        (GROUP, "| errors.ConfigurationError: Extra keys"),
    ],
)
def test_the_first_real_error_leads(log, first):
    shown = first_error(log + AFTERMATH)
    assert shown.splitlines()[0].strip() == first
    assert "CalledProcessError" not in shown


def test_conda_builds_own_error_is_shown_when_no_script_ran():
    assert "nothing provides" in first_error(f"{AFTERMATH}Unsatisfiable: nothing provides x")


def test_progress_follows_the_log_as_it_grows(tmp_path):
    (log := tmp_path / "log").write_text("Solving\n")
    watched = Watched(log)
    assert (watched.stage(), watched.fraction()) == ("preparing", None)
    log.write_text("Solving\n[1/4] Compiling a.c\n[2/4")
    assert (watched.stage(), watched.fraction()) == ("compiled 1/4", 0.25)
    log.write_text("Solving\n[1/4] Compiling a.c\n[2/4] Compiling b.c\n")
    assert watched.stage() == "compiled 2/4"


@pytest.mark.parametrize(
    ("line", "stage"),
    [
        ("source tree in: /work", "configuring"),
        ("building 'demo' extension", "compiling"),
        ("Packaging wheelgap-wheel", "packing"),
    ],
)
def test_a_build_without_ninja_shows_its_stage(tmp_path, line, stage):
    (log := tmp_path / "log").write_text(f"{line}\n")
    assert Watched(log).stage() == stage


def test_a_half_unpacked_package_is_named():
    log = "The package for a located at /c/packages/a-1.0-h0_1\nappears to be corrupted. The path"
    assert damaged_packages(log) == {"a-1.0-h0_1"}
    assert not damaged_packages(SETUPTOOLS)
