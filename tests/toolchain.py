"""Real ELF files for tests, from the host's C compiler or else conda-forge's."""

import functools
import os
import shutil
import subprocess
import tempfile
from unittest import mock

from wheelgap.environments import conda

# Read at import, before any test moves the cache.
_USERS_CACHE = os.environ.get("WHEELGAP_CACHE", "")


def shared_environment(name, specs):
    """A conda-forge environment in the user's cache, kept between test runs."""
    with mock.patch.dict(os.environ, WHEELGAP_CACHE=_USERS_CACHE):
        return conda.environment(name, specs)


@functools.cache
def compiler():
    return shutil.which("gcc") or shared_environment("test-compiler", ["gcc=12"]) / "bin/gcc"


@functools.cache
def built_in_specs():
    return subprocess.check_output([compiler(), "-dumpspecs"])


def sleeping(name, microseconds, answer=1):
    """A C function that calls Python's `time.sleep`, which the simulated clock follows."""
    return f"""
        #ifndef Py_PYTHON_H
        int PyGILState_Ensure(void), PyRun_SimpleStringFlags(const char *, void *);
        void PyGILState_Release(int);
        #endif
        int {name}(void) {{
            int state = PyGILState_Ensure();
            PyRun_SimpleStringFlags("import time; time.sleep({microseconds}e-6)", 0);
            PyGILState_Release(state);
            return {answer};
        }}
    """


def compile_library(path, source, *flags):
    """Compile C source into the shared library `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # conda-forge's compiler adds a search path of its own unless it is given the built-in specs.
    with tempfile.NamedTemporaryFile(buffering=0) as specs:
        specs.write(built_in_specs())
        options = [f"-specs={specs.name}", "-shared", "-fPIC", "-O1", "-o", path]
        command = [compiler(), *options, "-xc", "-", "-xnone", *flags]
        subprocess.run([str(part) for part in command], input=source.encode(), check=True)
    return path
