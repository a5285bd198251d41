"""The patched wheel on real photographs: beside pip's and its peers, and each patch's own gain.

The sides of a table take turns in the same rounds. It needs the machine to itself. The peers are
large downloads, and one that cannot run is listed as not run. Exits 1 if a target is missed.
"""

import argparse
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

import photographs
from PIL import Image

from wheelgap import builders, cache, matrix
from wheelgap.builders import installed
from wheelgap.errors import WheelgapError
from wheelgap.index import published as index
from wheelgap.introspect.model import PATCHES_SWITCH
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure import statistics
from wheelgap.measure.model import Job, Side
from wheelgap.measure.runner import Runner
from wheelgap.plugins.images import recordio
from wheelgap.plugins.mxnet import opencv
from wheelgap.system import machine, process

CELL = "relink-1.9.1-cv4.10.0-turbo3.1.2-patched"
INPUT = "resnet50-input"
BARE = "a bare TurboJPEG decode"
FASTEST_PEER = "the fastest peer"
PEERS = {
    "opencv": "opencv-python-headless",
    "tensorflow": "tensorflow-cpu",
    "dali": "nvidia-dali-cuda120",
}
# TensorFlow 2.22 declares no bound, and cannot be imported with a later one.
PEERS_NUMPY = "numpy<2.6"
SECONDS_A_SIDE = 0.5
# For each table, the least that the patched wheel's speed over a side's may be, and the aim.
TARGETS: Mapping[str, Mapping[str, tuple[float | None, float]]] = {
    "training": {"pip 1.9.1": (3.2, 4), "pip 1.7.0.post2": (1.25, 1.5), FASTEST_PEER: (1.6, 2)},
    "validation": {"pip 1.9.1": (2.4, 3)},
    "gluon": {"pip 1.9.1": (1.8, 2.5)},
    "every-core": {"pip 1.9.1, cap lifted": (3, 3.8)},
    "as-shipped": {"pip 1.9.1": (3, 3.8)},
    "normalize": {"pip 1.9.1": (3, 3), "pip 1.4.1": (None, 1)},
}
ONE_IMAGE = "import mxnet as mx; x = mx.nd.random.uniform(0, 255, (224, 224, 3)).astype('uint8')"
# Prints how many of a record file's images each of the patches' readers took.
COUNT_READERS = """
import sys, mxnet as mx
list(mx.io.ImageRecordIter(path_imgrec=sys.argv[1], data_shape=(3, 224, 224), batch_size=1,
                           round_batch=False, preprocess_threads=1, verbose=False))
print(*map(mx.base._LIB.wheelgap_patches_calls, (b"own-reader", b"libjpeg-reader")))
"""


def job(workload: str | Path, keeps_cap: bool = False) -> Job:
    return Job(WorkloadSpec(str(workload)), data=photographs.views(), keeps_cap=keeps_cap)


def published(version: str, threads: int = 1) -> Side:
    return Side(f"pip {version}", builders.build(matrix.Cell("pip", version)).path, threads=threads)


def without(patched: Side, *names: str) -> list[Side]:
    return [
        replace(patched, label=f"{name} off", variables={PATCHES_SWITCH: name}) for name in names
    ]


def peers(task: str) -> Iterator[Runner]:
    for peer, project in PEERS.items():
        try:
            # Beside NumPy, which they all need: DALI's wheel has no module of its own to try.
            version = index.offered(project).version
            arguments = {"peer": peer, "task": task}
            side = Side(f"{peer} {version}", index.wheel(PEERS_NUMPY), arguments)
            script = job(Path(__file__).with_name("peers.py"))
            yield Runner([side], replace(script, requirements=(f"{project}=={version}",)))
        except WheelgapError as error:
            print(f"{peer} is not run: {error}", flush=True)


def training(cell: matrix.Cell, patched: Side) -> list[Runner]:
    names = (
        "all",
        "avx2",
        "pca-noise",
        "output-loop",
        "crop-decode,imdecode",
        "crop-decode",
        "resize",
        "jitter",
    )
    sides = [patched, published("1.9.1"), published("1.7.0.post2"), *without(patched, *names)]
    library = {"library": str(opencv.runtime(cell) / "lib/libturbojpeg.so")}
    bare = Side(BARE, Path(sys.executable), library)
    return [
        Runner(sides, job(INPUT)),
        Runner([bare], job(Path(__file__).with_name("bare_turbojpeg.py"))),
        *peers("training"),
    ]


def validation(cell: matrix.Cell, patched: Side) -> list[Runner]:
    off = without(patched, "all", "output-loop", "crop-decode,imdecode", "crop-decode", "resize")
    sides = [patched, published("1.9.1"), *off]
    return [Runner(sides, job("resnet50-validation")), *peers("validation")]


def gluon(cell: matrix.Cell, patched: Side) -> list[Runner]:
    names = "all", "imdecode", "slice", "resize", "flip", "colour", "to-tensor", "normalize"
    return [Runner([patched, published("1.9.1"), *without(patched, *names)], job("gluon-input"))]


def gluon_workers(cell: matrix.Cell, patched: Side) -> list[Runner]:
    """With a worker process for each core."""
    cores = machine.core_count()
    return [
        Runner([replace(patched, threads=cores), published("1.9.1", cores)], job("gluon-input"))
    ]


def every_core(cell: matrix.Cell, patched: Side) -> list[Runner]:
    cores = machine.core_count()
    pip = replace(published("1.9.1", cores), label="pip 1.9.1, cap lifted")
    return [Runner([replace(patched, threads=cores), pip], job(INPUT))]


def as_shipped(cell: matrix.Cell, patched: Side) -> list[Runner]:
    """Each wheel is asked for every core, and takes as many as it will."""
    cores = machine.core_count()
    sides = [replace(patched, threads=cores), published("1.9.1", cores)]
    return [Runner(sides, job(INPUT, keeps_cap=True))]


def decode_threads(cell: matrix.Cell, patched: Side) -> list[Runner]:
    """On a workload with no random step, where the patch applies on any machine."""
    patched = replace(patched, threads=machine.core_count())
    return [Runner([patched, *without(patched, "decode-threads")], job("decode", keeps_cap=True))]


def normalize(cell: matrix.Cell, patched: Side) -> list[Runner]:
    sides = [patched, published("1.9.1"), published("1.4.1"), *without(patched, "normalize")]
    sides.append(replace(patched, label="patched, on every core", threads=machine.core_count()))
    return [Runner(sides, Job(WorkloadSpec("normalize")))]


def flip(cell: matrix.Cell, patched: Side) -> list[Runner]:
    """By itself, since it is too small a part of Gluon's time for its gain to be seen there."""
    work = Job(WorkloadSpec("mx.nd.image.flip_left_right(x).wait_to_read()", setup=ONE_IMAGE))
    return [Runner([patched, *without(patched, "flip")], work)]


def paths(wheel: Path) -> Iterator[str]:
    """The part of the real JPEGs that takes each way through the patched ImageRecordIter."""
    environment = installed.for_wheel(wheel)
    titles = "JPEGs", "EXIF or XMP", "progressive", "our reader", "libjpeg crop", "unpatched"
    yield f"{'paths':<16}" + "".join(f"{title:>14}" for title in titles)
    for title, folder in ("as published", photographs.originals()), ("views", photographs.views()):
        files = [each for each in photographs.files(folder) if each.suffix == ".jpg"]
        with cache.scratch() as scratch:
            recordio.write(scratch / "all.rec", map(Path.read_bytes, files))
            command = environment.command("-c", COUNT_READERS, scratch / "all.rec")
            said = process.run(command, what="Counting", env=environment.variables()).stdout
        own, cropped = map(int, said.split())
        headers = [Image.open(each).info for each in files]
        described = sum("exif" in each or "xmp" in each for each in headers)
        progressive = sum("progressive" in each for each in headers)
        counts = described, progressive, own, cropped, len(files) - own - cropped
        yield f"  {title:<14}{len(files):>14}" + "".join(f"{n / len(files):>14.0%}" for n in counts)


def measure(runners: Sequence[Runner], rounds: int) -> dict[str, list[float]]:
    """Each side's seconds an image in each round. Only a peer may fail, and is then left out."""
    times: dict[str, list[float]] = {}
    for _ in range(rounds):
        for runner in (each for each in runners if not each.failures):
            for side, seconds in zip(runner.sides, runner.round(SECONDS_A_SIDE), strict=True):
                times.setdefault(side.label, []).append(seconds or math.nan)
    for runner in runners:
        for at, failure in runner.failures.items():
            if "peer" not in runner.sides[at].arguments:
                sys.exit(failure.reason)
            times.pop(runner.sides[at].label, None)
            print(f"{runner.sides[at].label} is not run: {failure.reason}", flush=True)
    labels = (side.label for each in runners for side in each.sides if "peer" in side.arguments)
    if ran := [times[label] for label in labels if label in times]:
        times[FASTEST_PEER] = min(ran, key=geometric_mean)
    return times


def table(name: str, times: Mapping[str, Sequence[float]]) -> Iterator[str]:
    """Each side's time, and the speed over it of the patched wheel in the same round."""
    targets = TARGETS.get(name, {})
    yield f"{name:<28}{'ms an image':>12}{'images/s':>10}   patched over it"
    for label, values in times.items():
        seconds = geometric_mean(values)
        line = f"  {label:<26}{seconds * 1e3:>12.3f}{1 / seconds:>10,.0f}"
        if label != "patched":
            logs = [
                math.log(own / ours) for own, ours in zip(values, times["patched"], strict=True)
            ]
            ratio, low, high = map(math.exp, statistics.interval(logs))
            line += f"   {ratio:.2f}× [{low:.2f}, {high:.2f}]"
            line += verdict(ratio, *targets[label]) if label in targets else ""
        yield line


def verdict(ratio: float, least: float | None, aim: float) -> str:
    aimed = f"   aim {aim:g}×: {'met' if ratio >= aim else 'not met'}"
    target = f"   at least {least:g}×: {'met' if ratio >= least else 'MISSED'}" if least else ""
    return target + (aimed if aim != least else "")


def main() -> None:
    tables = {
        "training": training,
        "validation": validation,
        "gluon": gluon,
        "gluon-workers": gluon_workers,
        "every-core": every_core,
        "as-shipped": as_shipped,
        "decode-threads": decode_threads,
        "normalize": normalize,
        "flip": flip,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=[*tables, "paths"], action="append")
    parser.add_argument("--rounds", type=int, default=6)
    args = parser.parse_args()
    if args.rounds < 2:
        parser.error("an interval needs two rounds or more")
    (cell,) = matrix.select(matrix.load(), [CELL])
    patched = Side("patched", builders.build(cell).path)
    here, missed = machine.describe(), False
    print(f"{CELL} on {here.cpu} ({here.cpu_id}), {here.cores} cores", flush=True)
    for name in args.only or [*tables, "paths"]:
        if name == "paths":
            text = "\n".join(paths(patched.wheel))
        else:
            text = "\n".join(table(name, measure(tables[name](cell, patched), args.rounds)))
        print(text, flush=True)
        missed |= "MISSED" in text
    sys.exit(missed)


if __name__ == "__main__":
    main()
