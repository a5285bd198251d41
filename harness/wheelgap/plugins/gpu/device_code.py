"""The readers of GPU code. Of AMD's, only where it lies is known."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from wheelgap.plugin import DeviceCode, DeviceCodeReader, Elf, Kernels
from wheelgap.plugins.gpu import fatbin, generations

_CUDA = "cuda"


def _read(elf: Elf) -> Iterator[Kernels]:
    found = fatbin.targets(elf)
    toolkit = fatbin.toolkit(elf) if found else 0
    for targets, count in found.items():
        yield Kernels(_CUDA, tuple(sorted(targets)), count, toolkit)


def _summarise(files: Mapping[str, Sequence[Kernels]]) -> DeviceCode | None:
    counts = {
        file: Counter({frozenset(map(fatbin.Target._make, k.targets)): k.count for k in held})
        for file, held in files.items()
    }
    return generations.summarise(counts, max(k.toolkit for held in files.values() for k in held))


DEVICE_CODE = (
    DeviceCodeReader(_CUDA, _read, _summarise, (".nv_fatbin",), ("__nv_rel",), {190: "cuda"}),
    DeviceCodeReader("hip", other_sections=(".hip_fatbin",), machines={224: "amdgpu"}),
)
