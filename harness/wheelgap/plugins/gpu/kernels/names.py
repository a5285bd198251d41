"""What a kernel's name says: whose it is, what job it does, and how other tools spell it."""

import functools
import re
from collections.abc import Collection

_ELLIPSIS = re.compile(r"\s*(…|\.\.\.)$")
_ARCHITECTURE = re.compile(r"\b(maxwell|volta|turing|ampere|sm\d\d+)_")
_LAYOUT = re.compile(r"_([ntc]{2})(?![a-z0-9])")
_PASS = re.compile(r"wgrad|dgrad|fprop")
_CUDNN = re.compile(r"cudnn|wgrad|dgrad|fprop|convolve|winograd|fft2d|(RNN|LSTM|GRU)_|nchw|nhwc")
_CUBLAS = re.compile(r"gemm|gemv|cublas|splitKreduce|cutlass|nvjet", re.I)
_UNNAMED = re.compile(r"_GLOBAL__N_\w+|<unnamed>|\(anonymous namespace\)")
# nvprof writes a template's constant as int=4, and Nsight Systems as (int)4.
_CONSTANT_TYPE = re.compile(r"(?<=[<,])\s*(?:\([\w :]+\)(?=-?\d)|[\w :]+=)")
_BUILT_IN = re.compile(
    r"(unsigned|signed|long|short|int|char|float|double|bool)+\d?|true|false|[ul]+"
)
_ENDS = {"Host": "H", "Device": "D", "Peer": "P", "Array": "A"}


def is_copy(name: str) -> bool:
    """Both tools put copies and memsets in square brackets, as in [CUDA memcpy DtoH]."""
    return name.startswith("[")


def of_copy(name: str) -> str:
    """nvprof's name for a copy: DtoH, where Nsight Systems now writes Device-to-Host."""
    ends = "|".join(_ENDS)
    return re.sub(rf"({ends})-to-({ends})", lambda way: f"{_ENDS[way[1]]}to{_ENDS[way[2]]}", name)


def is_api_call(name: str) -> bool:
    return bool(re.fullmatch(r"cu(da)?[A-Z]\w*", name))


def is_shortened(name: str) -> bool:
    return bool(_ELLIPSIS.search(name))


@functools.lru_cache(4096)
def spelled(name: str) -> str:
    """The name without what the tools write differently."""
    plain = _UNNAMED.sub("unnamed", _ELLIPSIS.sub("", name).removeprefix("void "))
    return re.sub(r"\bconst\b|\s", "", _CONSTANT_TYPE.sub("", plain))


@functools.lru_cache(4096)
def function(name: str) -> str:
    """The spelled name without its parameters, which the tools spell too differently to match."""
    plain, depth = spelled(name), 0
    for at, letter in enumerate(plain):
        depth += (letter == "<") - (letter == ">")
        if letter == "(" and not depth:
            return plain[:at]
    return plain


def starting_so(cut: str, names: Collection[str]) -> list[str]:
    """The names that a cut one may be the start of."""
    if found := [name for name in names if name.startswith(_ELLIPSIS.sub("", cut))]:
        return found
    start = function(cut)
    if start.count("<") > start.count(">"):  # half an argument may be spelled in any way
        start = re.sub(r"[^<,]*$", "", start)
    return [name for name in names if spelled(name).startswith(start)]


def job(name: str) -> str:
    """What stays the same when a library picks another kernel for the same call."""
    plain = function(name)
    if found := _PASS.search(plain):
        return f"convolution {found[0]}"
    if owner(name) == "cublas" and "gemm" in plain and (layouts := _LAYOUT.findall(plain)):
        # Single and half precision can stand in for each other; double and complex cannot.
        kind = re.search(r"(?<![a-z])([dcz])\d*gemm", plain)
        return f"{kind[1] if kind else ''}gemm {layouts[-1]}"
    tuning = r"_?(sliced)?\d+(x\d+)+|_(small|medium|large|interior)|_v\d+|(?<=[<,])-?\d+"
    return re.sub(tuning, "", _ARCHITECTURE.sub("", plain))


def template(name: str) -> str:
    """The function without its template arguments, where its own name says what it does.

    A library's kernel or a general launcher, as in launch<relu>, is told by its arguments. So the
    names among them stay, and only numbers and built-in types go.
    """
    if owner(name) != "own":
        return job(name)
    words = re.findall(r"[A-Za-z_][\w:]*", function(name))
    return " ".join(words[:1] + [word for word in words[1:] if not _BUILT_IN.fullmatch(word)])


def owner(name: str) -> str:
    """The library that a kernel comes from. Any other is taken for the package's own."""
    plain = function(name)
    if re.match(r"mxnet|mshadow", plain):
        return "own"
    if plain.startswith("nccl"):
        return "nccl"
    outer = plain.partition("<")[0]
    # Both libraries instantiate the same templates, and only the arguments tell them apart.
    if _CUDNN.search(outer) or "cudnn" in name or _PASS.search(plain):
        return "cudnn"
    return "cublas" if _CUBLAS.search(outer) else "own"


def architecture(name: str) -> str | None:
    return found[1] if (found := _ARCHITECTURE.match(name)) else None
