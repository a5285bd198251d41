"""What a target's bytes ask of CUDA, and whether a machine's GPUs and driver can give it."""

import re
from collections.abc import Sequence
from pathlib import Path

from wheelgap.plugin import Accelerator, Fingerprint, Libraries, Runtime, feature_sets
from wheelgap.plugins.gpu import generations, packages
from wheelgap.plugins.gpu.releases import (
    BRANCHES,
    STABLE_MINORS,
    TOOLKITS,
    driver_runs,
    least_driver,
    major,
    nvrtc_knows,
)

_RUNTIME = re.compile(r"libcudart\.so\.(\d+\.\d+|\d+)")
_NVRTC = re.compile(r"libnvrtc\.so\.(\d+\.\d+)\.\d+")


def wanted(inside: Fingerprint) -> packages.Wanted | None:
    """The NVIDIA libraries that the target leaves to its environment, if any."""
    libraries = {
        needed.name
        for binary in inside.binaries
        for needed in binary.needed
        # A search path out of the wheel leads to a dependency that brings the library.
        if needed.resolution == "external"
        and packages.is_left_out(needed.name)
        and (not needed.searched or packages.is_driver(needed.name))
    }
    # With the minor release unknown, the last one serves them all.
    chosen = TOOLKITS[-1] if (built := release(inside)) == str(major(TOOLKITS[-1])) else built
    return packages.Wanted(chosen, frozenset(libraries)) if libraries else None


def release(inside: Fingerprint) -> str | None:
    """The CUDA release that the target was built with: "11.7", or "11" if no more is known."""
    compiled = inside.cuda.toolkit if inside.cuda else None
    names = (needed.name for binary in inside.binaries for needed in binary.needed)
    if not (runtime := next(filter(None, map(_RUNTIME.match, names)), None)):
        return compiled
    if (linked := major(runtime[1])) < STABLE_MINORS:
        return runtime[1]
    return compiled if compiled and major(compiled) == linked else str(linked)


def mismatch(inside: Fingerprint, found: Sequence[Accelerator]) -> str | None:
    """Why the target cannot run on one of these GPUs. `None` if nothing known speaks against it."""
    reasons = (reason for gpu in found for reason in (_code(inside, gpu), _driver(inside, gpu)))
    reason = next(filter(None, reasons), None)
    if _built_for_gpus(inside) is False:
        reason = "it was built without CUDA. Choose a CUDA wheel, such as a cell with `cuda: 11.7`."
    return reason and f"This wheel cannot use the GPU: {reason}"


def compiler_mismatch(inside: Fingerprint, folders: Sequence[Path], gpu: Accelerator) -> str | None:
    """As `nvrtc_mismatch`, for a target that links NVRTC and finds it in these folders."""
    asked = wanted(inside)
    if not asked or not any(name.startswith("libnvrtc") for name in asked.libraries):
        return None
    # A later minor release may stand in for the one that the wheel was built with.
    files = (file for folder in folders for file in folder.glob("libnvrtc.so.*"))
    held = filter(None, (_NVRTC.fullmatch(file.name) for file in files))
    found = next((name[1] for name in held), asked.release)
    return nvrtc_mismatch(found, gpu) if found else None


def nvrtc_mismatch(release: str, gpu: Accelerator) -> str | None:
    """Why PTX that this release's NVRTC is asked to write for the very GPU would not run."""
    if gpu.sm and not nvrtc_knows(release, gpu.sm):
        return f"the NVRTC of CUDA {release} cannot compile for {gpu}"
    if driver_runs(gpu, release) is False:
        return f"driver {gpu.driver} cannot load what the NVRTC of CUDA {release} compiles"
    return None


def _built_for_gpus(inside: Fingerprint) -> bool | None:
    """What the package's own build features say, if it has any."""
    owner = feature_sets.of(inside)
    return inside.features.get(owner.device) if owner and owner.device else None


def _code(inside: Fingerprint, gpu: Accelerator) -> str | None:
    if not inside.cuda or not gpu.sm or inside.opaque:
        return None
    support = generations.support(inside.cuda, gpu.sm)
    # In a package's one main library, code that fits only in part means that its kernels do not.
    if support != "cannot" and not (support == "partly" and _built_for_gpus(inside)):
        return None
    sass, ptx = (", ".join(map(str, code)) for code in (inside.cuda.sass, inside.cuda.ptx))
    runs = [f"sm_{each.sm}" for each in inside.cuda.generations if each.support == "runs"]
    return (
        f"it has SASS for {sass or 'no GPU'} and {f'PTX for {ptx}' if ptx else 'no PTX'}, so "
        f"{'its kernels' if support == 'cannot' else 'most of its kernels'} cannot run on {gpu}. "
        f"Use {f'a GPU with {runs[0]} to {runs[-1]}, or ' if runs else ''}"
        f"a build with code for sm_{gpu.sm}."
    )


def _driver(inside: Fingerprint, gpu: Accelerator) -> str | None:
    if not (built := release(inside)):
        return None
    needed, why = least_driver(built), ""
    compiles = inside.cuda and gpu.sm and generations.support(inside.cuda, gpu.sm) == "compiles"
    if compiles and "." in built:
        needed, why = built, f" to compile its PTX for {gpu}"
    if driver_runs(gpu, needed) is not False:
        return None
    branch = BRANCHES.get(needed)
    return (
        f"it was built with CUDA {built}, which needs "
        f"{f'driver {branch} or later' if branch else f'a driver for CUDA {needed}'}{why}, and "
        f"this machine has {gpu.driver}. Update the driver, or choose an older CUDA."
    )


def _supply(inside: Fingerprint, gpu: bool) -> Libraries:
    asked = wanted(inside)
    return packages.libraries(asked, gpu=gpu) if asked else Libraries()


RUNTIME = Runtime("cuda", packages.LEFT_OUT, _supply, mismatch)
