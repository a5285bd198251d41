"""MXNet's own build features and its release, read from libmxnet.so without running it."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
from iced_x86 import Code as Opcode
from iced_x86 import Decoder, Instruction, Mnemonic, OpKind, Register

from wheelgap.plugin import Code, Component, Image, open_elf
from wheelgap.plugins.mxnet.redirects import PREFIX
from wheelgap.plugins.openmp import OPENMP_RUNTIMES

_CONSTRUCTOR = "_ZN5mxnet8features10FeatureSetC1Ev"
_ONE_NAME = b"CPU_SSE4_1\0"
_STUB_SIZE, _LONGEST_INITIALISER = 32, 1 << 15
_IMPLIED_BY = {
    "OPENCV": ("opencv",),
    "OPENMP": OPENMP_RUNTIMES,
    "CUDA": ("cuda",),
    "CUDNN": ("cudnn",),
    "NCCL": ("nccl",),
    "MKLDNN": ("onednn",),
}
# MXGetVersion stores MAJOR * 10000 + MINOR * 100 + PATCH.
_NUMBERS = range(900, 30_000)
_IMMEDIATES = (OpKind.IMMEDIATE32, OpKind.IMMEDIATE32TO64)


def read(image: Image, held: Sequence[Component], needed: Collection[str]) -> dict[str, bool]:
    """Empty unless the file is MXNet's. `needed` names the components among its NEEDED entries."""
    symbols = image.elf.dynamic_symbols
    if (symbols.named("MXGetVersion", "MXNDArrayFree") & symbols.functions).sum() < 2:
        return {}
    present = {component.name for component in held} | set(needed)
    implied = {name: not present.isdisjoint(by) for name, by in _IMPLIED_BY.items()}
    recorded = _recorded(image)
    # A name that the compiler inlined would shift the bits; the libraries would then disagree.
    if any(recorded.get(name) != implied[name] for name in ("OPENCV", "CUDA")):
        recorded = implied
    # 1.5 denies both of these although it links them, so such a denial says nothing.
    for name, linked in (("OPENMP", implied["OPENMP"]), ("BLAS_OPEN", "openblas" in present)):
        if linked and not recorded.get(name):
            recorded.pop(name, None)
    decoders = ("tjDecompress", "tj3Decompress", f"{PREFIX}tjDecompress")
    embedded = any(component.traits.get("turbojpeg") for component in held)
    return recorded | {"TURBOJPEG": embedded or bool(symbols.starting_with(*decoders).any())}


def _recorded(image: Image) -> dict[str, bool]:
    """From 1.5 on, one static initialiser sets the bits of mx.runtime and lists their names."""
    places = [image.elf.address_of(offset) for offset in image.find(_ONE_NAME)]
    if image.elf.architecture != "x86_64" or not places or places[0] is None:
        return {}
    code = Code(image.elf)
    function = next((f for f in _initialisers(code) if _may_refer(code, f, places[0])), None)
    if function is None:
        return {}
    names = [name for name in _strings(image, code, function) if re.fullmatch(r"[A-Z\d_]+", name)]
    bits = set(_bit_sets(image, code, function))
    if len(bits) != 1 or len(set(names)) != len(names) or (value := bits.pop()) >> len(names):
        return {}
    return {name: bool(value >> index & 1) for index, name in enumerate(names)}


def _initialisers(code: Code) -> Iterator[int]:
    for function in code.initialisers():
        yield from code.callees(function) if code.size(function) <= _STUB_SIZE else [function]


def _may_refer(code: Code, function: int, target: int) -> bool:
    if not 4 <= (size := code.size(function)) <= _LONGEST_INITIALISER:
        return False
    words = np.ndarray((size - 3,), "<i4", code.elf.read(function, size), strides=(1,))
    return bool((words + np.arange(4, size + 1) == target - function).any())


def _strings(image: Image, code: Code, function: int) -> Iterator[str]:
    for one in code.instructions(function):
        is_pointer = one.code == Opcode.LEA_R64_M and one.is_ip_rel_memory_operand
        offset = image.elf.offset_of(one.ip_rel_memory_address) if is_pointer else None
        if offset and len(text := image.text_at(offset, 64)) > 2:
            yield text


def _bit_sets(image: Image, code: Code, function: int) -> Iterator[int]:
    """The constant that FeatureSet's constructor stores, inlined or not."""
    for one in code.instructions(function):
        if _stores_constant(one) and one.is_ip_rel_memory_operand:
            yield one.immediate32to64
    exported = image.function(_CONSTRUCTOR)
    for callee in [exported[0]] if exported else code.callees(function):
        if code.size(callee) <= _STUB_SIZE:
            body = [one for one in code.instructions(callee) if one.mnemonic != Mnemonic.ENDBR64]
            if body and _stores_constant(body[0]) and body[0].memory_base == Register.RDI:
                yield body[0].immediate32to64


def _stores_constant(one: Instruction) -> bool:
    is_store = one.code == Opcode.MOV_RM64_IMM32 and one.op0_kind == OpKind.MEMORY
    return is_store and one.immediate32to64 > 0xFF


def release(path: Path) -> str | None:
    """The release that a libmxnet.so was compiled as, such as "1.9.1", if its code shows one."""
    with open_elf(path) as elf:
        found = Image(elf).function("MXGetVersion")
        if not found or elf.architecture != "x86_64":
            return None
        body = elf.read(*found)
    constants = {one.immediate32 for one in Decoder(64, body) if one.op1_kind in _IMMEDIATES}
    if len(numbers := [number for number in constants if number in _NUMBERS]) != 1:
        return None
    return f"{numbers[0] // 10_000}.{numbers[0] // 100 % 100}.{numbers[0] % 100}"
