"""What the gate knows of NVIDIA's GPUs: the rule `cuda-arch`, lost GPUs and left-out libraries."""

import itertools
from collections.abc import Iterable, Iterator

from wheelgap.plugin import (
    FAILS,
    Answer,
    Defect,
    Fingerprint,
    Generation,
    Loss,
    MachineLibraries,
    Rule,
    Subject,
    listed,
    scope,
)
from wheelgap.plugins.gpu.generations import CAPABILITIES

_RUNS = ("runs", "compiles")
MACHINE_LIBRARIES = (
    MachineLibraries("driver", r"cuda|nvidia-[\w-]+|nvcuvid", "GPU"),
    MachineLibraries(
        "runtime",
        r"cu(dart|blas|blasLt|fft|rand|solver|sparse|sparseLt|pti|file|tensor|dnn\w*)|nccl|npp\w+"
        r"|nv(rtc|jpeg|JitLink|ToolsExt|infer\w*|onnxparser)",
    ),
)


def _architectures(subject: Subject) -> Iterator[Answer]:
    if not (cuda := subject.fingerprint.cuda) or not (built := cuda.sass + cuda.ptx):
        return
    # Leaving out GPUs older than the oldest target is a choice that every wheel makes.
    later = [
        generation
        for generation in _generations(subject.fingerprint)
        if generation.sm >= min(built)
    ]
    holds = (
        f"The CUDA code has SASS for {listed(cuda.sass, 20) or 'no GPU'} and "
        f"{f'PTX for {listed(cuda.ptx, 20)}' if cuda.ptx else 'no PTX'}"
    )
    fix = (
        "Add -gencode arch=compute_XX,code=sm_XX for those GPUs, "
        "and code=compute_XX for the newest so that later ones can compile it."
    )
    harm = "Users there get 'no kernel image is available'."
    if failing := [each for each in later if each.support == "cannot"]:
        yield Defect("warning", f"{holds}, so it cannot run on {_named(failing)}. {harm}", fix)
    supported = itertools.dropwhile(lambda each: each.support != "runs", later)
    if partly := [each for each in list(supported) or later if each.support == "partly"]:
        message = f"Only some of the CUDA code can run on {_named(partly)}. {harm}"
        yield Defect("warning", message, f"{fix} `wheelgap inspect --json` lists each file's GPUs.")
    if compiling := [each for each in later if each.support == "compiles"]:
        message = (
            f"{holds}, so on {_named(compiling)} the driver compiles it first, "
            "which can delay the start by minutes."
        )
        yield Defect("note", message, "Add SASS for those GPUs, if your CUDA version knows them.")


def _named(generations: Iterable[Generation]) -> str:
    return listed((f"sm_{each.sm} ({each.name})" for each in generations), 6)


def _generations(fingerprint: Fingerprint) -> list[Generation]:
    """Capabilities that only NVIDIA's Arm boards have mean nothing in an x86-64 wheel."""
    on_arm = any(binary.architecture == "aarch64" for binary in scope.native(fingerprint))
    return [
        each
        for each in (fingerprint.cuda.generations if fingerprint.cuda else ())
        if on_arm or each.sm in CAPABILITIES or each.sm // 10 > max(CAPABILITIES) // 10
    ]


def _gpus(old: Fingerprint, new: Fingerprint) -> Iterator[str]:
    before = [each for each in _generations(old) if each.support in _RUNS]
    after = {
        each.sm for each in (new.cuda.generations if new.cuda else ()) if each.support in _RUNS
    }
    if lost := [each for each in before if each.sm not in after]:
        yield f"support for {_named(lost)}"


RULES = (Rule("cuda-arch", _architectures, looks_inside=True, rank=500),)
LOSSES = (Loss(FAILS, _gpus, 20),)
