"""The environment in which a backend builds: a cell's tools and libraries, or this machine's."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

# The names under which builds call a compiler without asking its variable.
_COMPILERS = {"CC": ("cc", "gcc"), "CXX": ("c++", "g++"), "FC": ("gfortran",)}
_BINUTILS = ("AR", "AS", "LD", "NM", "OBJCOPY", "RANLIB", "STRIP")
# conda's flags would override the project's own, so that no cell would be the project's default.
_CONDAS = (
    *("CFLAGS", "CXXFLAGS", "CPPFLAGS", "FFLAGS", "FORTRANFLAGS", "CMAKE_ARGS", "MESON_ARGS"),
    *("LD_RUN_PATH", "_CONDA_PYTHON_SYSCONFIGDATA_NAME", "CONDA_BUILD", "CMAKE_GENERATOR"),
)
_CMAKE = """\
set(CMAKE_FIND_USE_CMAKE_SYSTEM_PATH OFF)
set(CMAKE_FIND_USE_PACKAGE_REGISTRY OFF)
set(CMAKE_IGNORE_PREFIX_PATH / /usr /usr/local)
"""
_START_OF_1980 = "315532800"


def environment(
    cflags: list[str], own: Path, venv: Path, *, lto: Sequence[str] = (), pgo: Sequence[str] = ()
) -> dict[str, str]:
    """Write the wrappers of a cell's compilers into the folder `own`, and return the variables.

    `lto` and `pgo` are the flags for those. GCC's files of counts are in `own`/profile.
    """
    env = {name: value for name, value in os.environ.items() if name not in _CONDAS}
    host, sysroot = env["PREFIX"], env["CONDA_BUILD_SYSROOT"]
    for folder in ("bin", "tmp"):
        (own / folder).mkdir()
    is_clang = "clang" in Path(env["CC"]).name
    if lto and not is_clang:  # Only these can index an archive of GCC's intermediate code.
        env |= {name: env.get(f"GCC_{name}", env.get(name, "")) for name in ("AR", "NM", "RANLIB")}
    for variable, names in _COMPILERS.items():
        if variable in env:
            real = shutil.which(env[variable])
            linking = _linking(real, host, own / f"{names[0]}.specs")
            # Beside Clang stands GCC's Fortran, which would not know its flags.
            tuned = {} if is_clang and variable == "FC" else {"lto": lto, "pgo": pgo}
            linking += ["-fuse-ld=lld"] if is_clang and tuned.get("lto") else []
            env[variable] = _wrap([real], names, linking, cflags, own, host, **tuned)
    for variable in filter(env.get, _BINUTILS):
        _script(own / "bin" / variable.lower(), [shutil.which(env[variable])])
    if git := env.get("WHEELGAP_GIT"):
        (own / "bin/git").symlink_to(git)
    (own / "find.cmake").write_text(_CMAKE)
    return _repeatable(env, own, venv) | {
        "PWD": os.getcwd(),
        # Where the libraries are, for each way in which builds look for them.
        "C_INCLUDE_PATH": f"{host}/include",
        "CPLUS_INCLUDE_PATH": f"{host}/include",
        "LIBRARY_PATH": f"{host}/lib",
        "LDFLAGS": f"-L{host}/lib",
        "PKG_CONFIG_PATH": "",
        "PKG_CONFIG_LIBDIR": f"{host}/lib/pkgconfig:{host}/share/pkgconfig",
        "CMAKE_PREFIX_PATH": f"{host}:{sysroot}/usr",
        "CMAKE_LIBRARY_PATH": f"{sysroot}/usr/lib64",
        "CMAKE_TOOLCHAIN_FILE": str(own / "find.cmake"),
    }


def for_rust(env: dict[str, str], flags: list[str], own: Path, rustc: Path) -> dict[str, str]:
    """The further variables with which Cargo uses this compiler, and links as the cell's C does."""
    said = subprocess.check_output([rustc, "-vV"], text=True)
    target = re.search(r"^host: (\S+)", said, re.M)[1]
    crates = env.get("CARGO_HOME") or os.path.expanduser("~/.cargo")
    places = {crates: "/wheelgap/cargo", own.parent: "/wheelgap", env["PREFIX"]: "/wheelgap/host"}
    last = [*(f"--remap-path-prefix={real}={shown}" for real, shown in places.items()), *flags]
    script, wrapper = Path(__file__).with_name("rustc.py"), own / "bin/wrap-rustc"
    _script(wrapper, [sys.executable, "-BEsS", str(script), json.dumps(last)])
    return {
        "RUSTC": str(rustc),
        "RUSTC_WRAPPER": str(wrapper),
        "CARGO_BUILD_TARGET": target,
        f"CARGO_TARGET_{target.upper().replace('-', '_')}_LINKER": env["CC"],
        "CARGO_TARGET_DIR": str(own / "cargo"),
        "CARGO_BUILD_JOBS": env["CPU_COUNT"],
    }


def on_machine(
    env: dict[str, str], compilers: dict[str, list[str]], own: Path, python: Path
) -> dict[str, str]:
    """As `environment`, for a build that sees this machine's libraries and starts from `env`.

    `compilers` has the command for each variable such as CC. `python` is the base Python's prefix.
    """
    for folder in ("bin", "tmp"):
        (own / folder).mkdir()
    wrappers = {
        variable: _wrap(real, _COMPILERS[variable], [], [], own, python)
        for variable, real in compilers.items()
    }
    return _repeatable(env | wrappers, own, own / "venv") | {"WHEELGAP_ON_MACHINE": str(python)}


def _repeatable(env: dict[str, str], own: Path, venv: Path) -> dict[str, str]:
    """The variables, with those that every build gets."""
    linkers = {"LDSHARED": "CC", "LDCXXSHARED": "CXX"}
    return {
        **env,
        **{name: f"{env[each]} -shared" for name, each in linkers.items() if each in env},
        "WHEELGAP_BUILD_FOLDER": str(own.parent),
        "PATH": os.pathsep.join([str(own / "bin"), str(venv / "bin"), env["PATH"]]),
        "PYTHON": str(venv / "bin/python"),
        # For the same bytes each time. The cache may lie in someone's git repository.
        "SOURCE_DATE_EPOCH": _START_OF_1980,
        "PYTHONHASHSEED": "0",
        "TMPDIR": str(own / "tmp"),
        "GIT_CEILING_DIRECTORIES": str(own.parent),
        "SKBUILD_BUILD_DIR": str(own / "build"),
        # Neither may download a toolchain.
        "MATURIN_NO_INSTALL_RUST": "1",
        "RUSTUP_AUTO_INSTALL": "0",
        # For speed.
        "CMAKE_BUILD_PARALLEL_LEVEL": env["CPU_COUNT"],
        "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime",
        "CCACHE_COMPILERCHECK": "content",
        "CCACHE_NOHASHDIR": "1",
    }


def _linking(compiler: str, host: str, specs: Path) -> list[str]:
    """The flags with which conda's compiler links against the packages in `host`."""
    linking = []
    if "clang" not in Path(compiler).name:
        # The specs that conda installs write the compiler's own prefix into all that it links.
        specs.write_bytes(subprocess.check_output([compiler, "-dumpspecs"]))
        linking = [f"-specs={specs}"]
    # The search path lets a build run what it has linked. The harness removes it from the wheel.
    linking += [f"-L{host}/lib", f"-Wl,-rpath,{host}/lib", f"-Wl,-rpath-link,{host}/lib"]
    return [*linking, "-Wl,--as-needed", "-Wl,--allow-shlib-undefined"]


def _script(file: Path, command: list[str]) -> None:
    """Write a program that runs a command. A link would not do for one that reads its own name."""
    file.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    file.chmod(0o755)


def _wrap(
    real: list[str],
    names: tuple[str, ...],
    linking: list[str],
    cflags: list[str],
    own: Path,
    host: str | Path,
    lto: Sequence[str] = (),
    pgo: Sequence[str] = (),
) -> str:
    """Write a wrapper under each name and under the compiler's own. Returns the first's path."""
    last = [
        "-frecord-gcc-switches",
        f"-ffile-prefix-map={own.parent}=/wheelgap",
        f"-ffile-prefix-map={host}=/wheelgap/host",
        *cflags,
    ]
    arrays = {"real": real, "linking": linking, "last": last, "lto": lto, "pgo": pgo}
    arrays["profile"] = [str(own / "profile")]
    lines = [f"{name}=({shlex.join(words)})" for name, words in arrays.items()]
    body = Path(__file__).with_name("compiler.sh").read_text()
    for name in (*names, Path(real[0]).name):
        (own / "bin" / name).write_text("\n".join([f"#!{shutil.which('bash')}", *lines, body]))
        (own / "bin" / name).chmod(0o755)
    return str(own / "bin" / names[0])
