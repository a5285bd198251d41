"""Which generations of GPU can use some CUDA code, by NVIDIA's rules of compatibility.

`DEVICE_CODE` puts that in a fingerprint. Of AMD's code, only where it lies is known.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from wheelgap.plugin import DeviceCode, DeviceCodeFile, DeviceCodeReader, Elf, Generation, Kernels
from wheelgap.plugins.gpu import fatbin
from wheelgap.plugins.gpu.fatbin import Target

Support = Literal["runs", "compiles", "partly", "cannot"]
Code = frozenset[Target]

# The compute capabilities of desktop and server GPUs, and the first one that bears each name.
CAPABILITIES = (30, 35, 37, 50, 52, 60, 61, 70, 75, 80, 86, 89, 90, 100, 103, 120)
_NAMES = {10: "Tesla", 20: "Fermi", 30: "Kepler", 50: "Maxwell", 60: "Pascal", 70: "Volta"}
_NAMES |= {75: "Turing", 80: "Ampere", 89: "Ada", 90: "Hopper", 100: "Blackwell", 130: "newer"}
_CUDA = "cuda"


def summarise(files: Mapping[str, Counter[Code]], toolkit: int = 0) -> DeviceCode | None:
    """The CUDA code of a whole target, from the fat binaries of each of its files."""
    unions = {file: frozenset().union(*codes) for file, codes in files.items() if codes}
    if not unions:
        return None
    everything = frozenset().union(*unions.values())
    parts = [*unions.values(), *filter(None, map(_main_build, files.values()))]
    generations = tuple(
        Generation(sm, _name(sm), _overall({_support(code, sm) for code in parts}))
        for sm in sorted({*CAPABILITIES, *(target.sm for target in everything)})
    )
    described = tuple(
        DeviceCodeFile(file, _numbers(code, "sass"), _numbers(code, "ptx"), _specific(code))
        for file, code in unions.items()
    )
    sass, ptx = _numbers(everything, "sass"), _numbers(everything, "ptx")
    release = f"{toolkit // 10}.{toolkit % 10}" if toolkit else None
    return DeviceCode(sass, ptx, generations, described, release)


def support(cuda: DeviceCode, sm: int) -> Support:
    """How the code fares on one GPU, which may be of a kind that `generations` does not list."""
    code = [*(Target("sass", each) for each in cuda.sass), *(Target("ptx", p) for p in cuda.ptx)]
    listed = {each.sm: each.support for each in cuda.generations}
    return listed.get(sm) or _support(frozenset(code), sm)


def _main_build(codes: Counter[Code]) -> Code | None:
    """The targets of most of a file's kernels, which a static library's wider ones cannot rescue.

    Fat binaries for one or two families are left out: libraries such as cuBLAS hold hundreds, and
    use each only on a GPU that it suits.
    """
    wide = (code for code, _ in codes.most_common() if len({t.sm // 10 for t in code}) > 2)
    return next(wide, None)


def _name(sm: int) -> str:
    return _NAMES[max(first for first in _NAMES if first <= sm)]


def _support(code: Code, sm: int) -> Support:
    kinds = {target.kind for target in code if _fits(target, sm)}
    return "runs" if "sass" in kinds else "compiles" if kinds else "cannot"


def _fits(target: Target, sm: int) -> bool:
    if target.suffix == "a":
        return sm == target.sm
    if target.kind == "sass" or target.suffix == "f":
        return sm // 10 == target.sm // 10 and sm >= target.sm
    return sm >= target.sm


def _overall(answers: set[Support]) -> Support:
    if "cannot" in answers:
        return "partly" if len(answers) > 1 else "cannot"
    return "compiles" if "compiles" in answers else "runs"


def _numbers(code: Code, kind: str) -> tuple[int, ...]:
    return tuple(sorted({target.sm for target in code if target.kind == kind}))


def _specific(code: Code) -> tuple[str, ...]:
    return tuple(sorted({f"sm_{target.sm}{target.suffix}" for target in code if target.suffix}))


def _read(elf: Elf) -> Iterator[Kernels]:
    found = fatbin.targets(elf)
    toolkit = fatbin.toolkit(elf) if found else 0
    for targets, count in found.items():
        yield Kernels(_CUDA, tuple(sorted(targets)), count, toolkit)


def _summarise(files: Mapping[str, Sequence[Kernels]]) -> DeviceCode | None:
    counts = {
        file: Counter({frozenset(map(Target._make, k.targets)): k.count for k in held})
        for file, held in files.items()
    }
    return summarise(counts, max(k.toolkit for held in files.values() for k in held))


def describe(code: DeviceCode) -> list[str]:
    """What the code was compiled for, and then which generations of GPU it runs on."""
    sass, ptx = (", ".join(map(str, numbers)) or "none" for numbers in (code.sass, code.ptx))
    toolkit = f"; compiled with CUDA {code.toolkit}" if code.toolkit else ""
    lines = [f"SASS {sass}; PTX {ptx}{toolkit}"]
    for support, phrase in (
        ("runs", "runs on"),
        ("compiles", "must compile at start-up for"),
        ("partly", "only some of the code runs on"),
        ("cannot", "cannot run on"),
    ):
        named: dict[str, list[str]] = {}
        for generation in code.generations:
            if generation.support == support:
                named.setdefault(generation.name, []).append(f"sm_{generation.sm}")
        listed = ", ".join(f"{name} ({' '.join(sms)})" for name, sms in named.items())
        lines += [f"{phrase} {listed}"] if named else []
    return lines


DEVICE_CODE = (
    DeviceCodeReader(
        _CUDA,
        _read,
        _summarise,
        (".nv_fatbin",),
        ("__nv_rel",),
        {190: "cuda"},
        title="CUDA code",
        describe=describe,
    ),
    DeviceCodeReader("hip", other_sections=(".hip_fatbin",), machines={224: "amdgpu"}),
)
