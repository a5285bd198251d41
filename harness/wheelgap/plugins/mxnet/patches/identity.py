"""Proves that a wheel runs its patches, and gives the unpatched one's output bit for bit."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from wheelgap.plugin import PATCHES_SWITCH, Environment, allowed_cores, cache, process
from wheelgap.plugins.mxnet.patches import cases, hooks
from wheelgap.plugins.mxnet.patches.catalog import ALL, NAMES, named

Results = dict[str, Any]

_PROBES = Path(__file__).parents[1] / "workloads"
_TITLES = {
    "iterators": "ImageRecordIter",
    "normalize": "normalize",
    "operators": "image operator",
    "decodes": "image.imdecode",
    "repeating": "seeded run on two processors",
}
_PROBE_SECONDS = 600
_VARIABLES = {
    "OMP_WAIT_POLICY": "passive",
    "OPENBLAS_NUM_THREADS": "1",
    # Each iterator's buffers are then the last one's, which saves most of the time. It also leaves
    # stale pixels wherever a patch fails to write.
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
}


def faults(
    environment: Environment,
    library: Path,
    patches: Sequence[str],
    bindings: Mapping[str, str],
    log: Path,
) -> list[str]:
    """`library` is the environment's libmxnet.so, and `bindings` are what patching did to it."""
    with cache.scratch() as folder:
        cases.write(folder)
        unpatched = _unpatched_copy(library, bindings, folder / "unpatched")
        before = run(environment, folder, "before", log, MXNET_LIBRARY_PATH=str(unpatched))
        if any(before["calls"].values()):
            return ["its unpatched library could not be run for comparison"]
        listed = json.loads((folder / "cases.json").read_bytes())
        # MXNet 2.0 flushes subnormal numbers only where this variable is unset.
        own = {"MXNET_LIBRARY_PATH": str(library)}
        after = run(environment, folder, "after", log, **own)
        found = [*idle(patches, before, after), *differences(listed, before, after)]
        if not found and after["avx2"]:
            plain = run(environment, folder, "plain", log, **own, **{PATCHES_SWITCH: "avx2"})
            found = [f"without AVX2, {each}" for each in differences(listed, before, plain)]
        if not found:
            # The switch also stops what the patches' library does at a fork, which needs no hook.
            off = {"MXNET_LIBRARY_PATH": str(unpatched), PATCHES_SWITCH: ALL}
            before = run_on_two_processors(environment, folder, "before-on-two", log, **off)
            after = run_on_two_processors(environment, folder, "after-on-two", log, **own)
            found = list(differences(listed, before, after))
        return found


def run(environment: Environment, folder: Path, name: str, log: Path, **variables: str) -> Results:
    """The probe's results for the cases in `folder`."""
    # Three threads share a tensor unevenly.
    variables = {"OMP_NUM_THREADS": "3"} | variables
    return _probe(environment, "patches_probe.py", folder, name, log, variables, *NAMES)


def run_on_two_processors(
    environment: Environment, folder: Path, name: str, log: Path, **variables: str
) -> Results:
    """The outcomes of seeded runs, a fork and oversized images, for the cases in `folder`."""
    variables = cases.OPENCV_LIMITS | variables
    return _probe(environment, "two_processors_probe.py", folder, name, log, variables)


def idle(patches: Sequence[str], before: Results, after: Results) -> Iterator[str]:
    """The patches that were not seen to do anything."""
    able = (each.name for each in named(patches) if after["avx2"] or not each.needs_avx2)
    yield from (f"its patch {name} never ran" for name in able if not after["calls"][name])
    cores = len(allowed_cores())
    wanted = cores if "decode-threads" in patches else before["threads"]
    if after["threads"] != wanted:
        yield f"it grants {after['threads']} decode threads on {cores} cores, and not {wanted}"


def differences(listed: Mapping[str, Any], before: Results, after: Results) -> Iterator[str]:
    """For each kind of case, how many outputs differ, with the arguments of the first."""
    for kind in (each for each in _TITLES if each in before):
        outputs = zip(listed[kind], before[kind], after[kind], strict=True)
        if unequal := [case for case, old, new in outputs if old != new]:
            yield (
                f"its {_TITLES[kind]} differs from the unpatched one's in {len(unequal)} of "
                f"{len(listed[kind])} cases, such as {json.dumps(unequal[0])}"
            )
    for title, old in before["others"].items():
        if after["others"][title] != old:
            yield f"it differs from the unpatched wheel for {title}"


def _probe(
    environment: Environment,
    script: str,
    folder: Path,
    name: str,
    log: Path,
    variables: Mapping[str, str],
    *more: str,
) -> Results:
    """Run a probe script on the cases in `folder`, and return what it saved there under `name`."""
    process.run(
        environment.command(_PROBES / script, folder, name, *more),
        what="The comparison of the patched wheel with the unpatched one",
        env={**environment.variables(), **_VARIABLES, **variables},
        timeout=_PROBE_SECONDS,
        log=log,
    )
    results: Results = json.loads((folder / f"{name}.json").read_bytes())
    return results


def _unpatched_copy(library: Path, bindings: Mapping[str, str], folder: Path) -> Path:
    """The library with every hook unbound, among links to the files that it loads."""
    package = folder / library.parent.name
    package.mkdir(parents=True)
    for neighbour in {*library.parent.iterdir()} - {library}:
        (package / neighbour.name).symlink_to(neighbour)
    for grafted in library.parents[1].glob("*.libs"):
        (folder / grafted.name).symlink_to(grafted)
    copy = Path(shutil.copyfile(library, package / library.name))
    hooks.rebind(copy, {hook: symbol for symbol, hook in bindings.items()})
    return copy
