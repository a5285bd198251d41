"""The real stored run, and made-up variations of it that show what it lacks."""

import functools
import json
from dataclasses import replace
from pathlib import Path

from wheelgap.builders.model import Failure
from wheelgap.causes.model import Cause, Cleared, Estimate, Listed, Profile, Spot
from wheelgap.gate.model import Finding, NotChecked, Result
from wheelgap.matrix import Implementation
from wheelgap.matrix.workload_spec import WorkloadSpec
from wheelgap.measure.model import Feeding, Outputs, Skipped
from wheelgap.pipeline import store
from wheelgap.report.run_record import Run
from wheelgap.system import records

STORED = Path(__file__).parents[1] / "pipeline" / "stored" / "format-1"
BASELINE = "pip-1.9.1"
RELINKED = "relink-1.9.1-cv4.10.0-turbo3.1.2"
FAILING = "relink-1.9.1-cv3.4.18-ijg9e"
UNBUILT = "relink-1.9.1-cv4.10.0-ijg9e"
LONG = "source-1.9.1-cv4.10.0-turbo3.1.2-cu117mkl-" + "withaverylongname" * 5

MARKUP = (
    "<script>alert(1)</script><img src=x onerror=alert(1)></pre>\"'>]]>&amp;<!-- {{ 7*7 }} "
    "**bold** `code` [link](x) | $x^$ @team #12 www.example.invalid \x1b[2J\u202e\udc80\n```\n# h"
)
SECRET = "s3cr3t"
INDEXES = f"https://me:{SECRET}@index.invalid/simple https://index.invalid/x?token={SECRET}"


@functools.cache
def real():
    return store.load(STORED / store.RECORD)


def gap_of(b=RELINKED, workload="resnet50-input"):
    return next(g for g in real().gaps if (g.a, g.b, g.workload) == (BASELINE, b, workload))


def remeasured(gap, ratio, verdict, *, error=0.02, b=None, **changes):
    old = gap.comparison
    b = b or old.b
    side = replace(old.b_observed.side, label=b, cell=b.partition("@")[0])
    new = replace(
        old,
        b=b,
        b_observed=replace(old.b_observed, side=side),
        ratio=ratio,
        interval=(ratio / (1 + error), ratio * (1 + error)) if error else (None, None),
        verdict=verdict,
        b_seconds=old.a_seconds / ratio,
    )
    new = replace(new, **changes)
    new = replace(new, job=replace(new.job, workload=WorkloadSpec.from_plain(new.workload)))
    shared = ("b", "workload", "device", "threads", "ratio", "interval", "verdict")
    gap = replace(gap, comparison=new, **{name: getattr(new, name) for name in shared})
    if verdict in ("faster", "slower"):
        return gap
    return replace(gap, causes=(), remedy=None, stages=(), unexplained=None, cleared=(), offers=())


def profiles(a_seconds, b_seconds):
    """Made-up profiles of the main pair, scaled to the given times."""
    parts = [
        ("opencv", "cv::imdecode", "code of grfmt_jpeg.cpp", 100, 0),
        ("opencv", "cv::imdecode", "cv::JpegDecoder::readData", 0, 4),
        ("opencv", "cv::resize", "cv::resizeGeneric_", 40, 12),
        ("opencv", "cv::cvtColor", "cv::hal::cvtBGRtoBGR", 22, 8),
        ("libjpeg-turbo", None, "decode_mcu", 70, 70),
        ("libjpeg-turbo", None, "jsimd_idct_islow_avx2", 30, 29),
        ("mxnet", None, "mxnet::io::DefaultImageAugmenter::Process", 45, 45),
        ("mxnet", None, "mxnet::io::ImageRecordIOParser2<float>::ProcessImage<3>", 30, 30),
        *(("mxnet", None, f"helper{number}", 0.25, 0.25) for number in range(40)),
        ("kernel", None, "system calls and page faults", 18, 4),
        ("zlib", None, "crc32", 2, 1),
        ("waiting", None, "for a lock", 3, 2),
    ]
    found = []
    for at, seconds in enumerate((a_seconds, b_seconds)):
        spots = [Spot(*each[:3], each[3 + at]) for each in parts if each[3 + at]]
        spots.append(Spot("python", None, "DataIter.next", (1, 12)[at], interpreted=True))
        scale = seconds / sum(spot.seconds for spot in spots)
        scaled = tuple(replace(spot, seconds=spot.seconds * scale) for spot in spots)
        found.append(Profile(seconds, scaled, 4000, 400))
    return tuple(found)


def swapped():
    """The main gap with made-up swaps: intervals, an interaction, and differences of each kind."""
    gap, versions = gap_of(), "OpenCV 3.4.2 in A, 4.10.0 in B"

    def cause(component, subject, detail, share, low, high):
        evidence = (f"Its swap moved {share:.0%} of the gap.",)
        made = Cause(component, "confirmed", share, f"{subject}: {detail}", evidence, "")
        return replace(made, interval=(low, high), subject=subject, detail=detail)

    def listed(subject, standing, detail=""):
        return Listed(f"file:{subject}", subject, subject, "1.0", "2.0", standing, detail)

    return replace(
        gap,
        causes=(
            cause("opencv", "cv::imdecode", versions, 0.73, 0.65, 0.81),
            cause("opencv", "cv::resize", versions, 0.19, 0.12, 0.26),
            cause("numpy", "numpy", "1.21.6 in A, 1.23.5 in B", -0.07, -0.11, -0.03),
        ),
        interaction=Estimate(0.09, 0.02, 0.16),
        unexplained=0.06,
        remedy="Build against OpenCV 4.10.0",
        stages=(),
        offers=(),
        notes=(),
        profiles=profiles(gap.comparison.a_seconds, gap.comparison.b_seconds),
        cleared=(Cleared("libjpeg-turbo", "the libjpeg-turbo release", "Its swap moved 1%."),),
        differences=(
            listed("cv::imdecode", "cause"),
            listed("the libjpeg-turbo release", "ruled out", "Its swap moved 1%."),
            *(listed(f"libidle{n}.so", "ruled out", "No time is spent in it.") for n in range(30)),
            listed("libopenblas.so", "not swappable", "It lacks cblas_dgemm."),
            *(listed(f"libother{n}.so", "not tested") for n in range(5)),
        ),
    )


def with_gaps(run, gaps):
    return replace(run, gaps=tuple(gaps), comparisons=tuple(gap.comparison for gap in gaps))


def troubled():
    """Every state at once: failed, undecided, unbuilt, slower, inconclusive, confirmed, not run."""
    run, gap = real(), gap_of()
    model = run.cells[RELINKED]
    ijg = Implementation("ijg", "9e")
    cells = {
        FAILING: replace(model, opencv="3.4.18", libjpeg=ijg),
        UNBUILT: replace(model, libjpeg=ijg),
        LONG: replace(model, route="source", cuda="11.7", mkl=True, variant=LONG.split("-")[-1]),
    }
    proven = replace(
        gap.causes[0],
        component="libjpeg",
        together_with=(),
        status="confirmed",
        share=0.8,
        summary="its libjpeg has no SIMD",
        subject="",
        detail="its libjpeg has no SIMD",
    )
    slower = replace(
        remeasured(gap, 0.55, "slower", b=FAILING, outputs=Outputs(False, False, "outputs differ")),
        causes=(proven, replace(gap.causes[1], share=-0.15)),
        unexplained=0.35,
        remedy="Build against libjpeg-turbo",
        profiles=profiles(gap.comparison.a_seconds, gap.comparison.a_seconds / 0.55),
    )
    training = remeasured(
        gap,
        1.2,
        "inconclusive",
        error=0.4,
        b=LONG,
        workload="resnet50-train",
        a_feeding=Feeding(True, 1, 3, 0.004, 0.0015, 0.004),
    )
    shape = remeasured(gap, 0.9, "inconclusive", error=0, b=LONG, workload="gemm:32x650x2600")
    kept = [each for each in run.gaps if each is not gap]
    error = Finding(FAILING, "jpeg-no-simd", "error", "It decodes without SIMD.", "Use turbo.")
    checked = [replace(run.gate.checked[-1], target=name) for name in (FAILING, LONG)]
    return replace(
        with_gaps(run, [*kept, swapped(), slower, training, shape]),
        cells=run.cells | cells,
        built=(*run.built, *cells),
        fingerprints=run.fingerprints | dict.fromkeys([FAILING, LONG], run.fingerprints[RELINKED]),
        failed=(Failure(UNBUILT, "conda-build failed:\n    error: no nasm\n  Log: /logs/a.log"),),
        skipped=(Skipped(RELINKED, WorkloadSpec("lstm"), "There is no usable GPU."),),
        gate=Result.of(
            [*run.gate.findings, error],
            [NotChecked(LONG, "cuda-arch", "The file is packed.")],
            [*run.gate.checked, *checked],
        ),
        matrix="builds:\r\n  - route: pip\r\n",
        notes=("One job sent no result.",),
    )


def planted(text):
    """`troubled`, with `text` added to every string that is not one of wheelgap's own words."""
    own = {"kind", "linkage", "resolution", "role", "libc", "verdict", "status", "severity"}
    own |= {"started", "device", "project", "route", "id", "standing"}
    named = {"cells", "fingerprints", "rules", "workers"}

    def plant(value, name=None):
        if isinstance(value, dict):
            return {k + text * (name in named): plant(v, k) for k, v in value.items()}
        if isinstance(value, list):
            return [plant(each, name) for each in value]
        return value + text if isinstance(value, str) and name not in own else value

    return records.convert(plant(json.loads(json.dumps(records.plain(troubled())))), Run)


def written(run, folder):
    """A run.json as any release or editor might have left it: nothing in it is masked."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / store.RECORD).write_text(json.dumps({"format": 1, **records.plain(run)}))
    return folder
