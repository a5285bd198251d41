"""`cuda-arch`: GPUs that the wheel's CUDA code does not run on."""

import itertools
from collections.abc import Iterable, Iterator

from wheelgap.gate import scope
from wheelgap.gate.rule import Answer, Defect, Rule, Subject, listed
from wheelgap.introspect.model import Fingerprint, Generation
from wheelgap.plugins.gpu.generations import CAPABILITIES


def _architectures(subject: Subject) -> Iterator[Answer]:
    if not (cuda := subject.fingerprint.cuda) or not (built := cuda.sass + cuda.ptx):
        return
    # Leaving out GPUs older than the oldest target is a choice that every wheel makes.
    later = [
        generation for generation in generations(subject.fingerprint) if generation.sm >= min(built)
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
        yield Defect("warning", f"{holds}, so it cannot run on {named(failing)}. {harm}", fix)
    supported = itertools.dropwhile(lambda each: each.support != "runs", later)
    if partly := [each for each in list(supported) or later if each.support == "partly"]:
        message = f"Only some of the CUDA code can run on {named(partly)}. {harm}"
        yield Defect("warning", message, f"{fix} `wheelgap inspect --json` lists each file's GPUs.")
    if compiling := [each for each in later if each.support == "compiles"]:
        message = (
            f"{holds}, so on {named(compiling)} the driver compiles it first, "
            "which can delay the start by minutes."
        )
        yield Defect("note", message, "Add SASS for those GPUs, if your CUDA version knows them.")


def named(generations: Iterable[Generation]) -> str:
    return listed((f"sm_{each.sm} ({each.name})" for each in generations), 6)


def generations(fingerprint: Fingerprint) -> list[Generation]:
    """Capabilities that only NVIDIA's Arm boards have mean nothing in an x86-64 wheel."""
    on_arm = any(binary.architecture == "aarch64" for binary in scope.native(fingerprint))
    return [
        each
        for each in (fingerprint.cuda.generations if fingerprint.cuda else ())
        if on_arm or each.sm in CAPABILITIES or each.sm // 10 > max(CAPABILITIES) // 10
    ]


RULES = (Rule("cuda-arch", _architectures, looks_inside=True, rank=500),)
