"""The hook through which a plug-in reads the code that ELF files hold for an accelerator."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from wheelgap import registry
from wheelgap.introspect.model import DeviceCode, Kernels

if TYPE_CHECKING:
    from wheelgap.introspect.binaries.elf import Elf


@dataclass(frozen=True)
class DeviceCodeReader:
    """Reads one vendor's device code. A library lists it under `device_code`.

    - `read` gives the kernels in one file, each with this reader's `name`. It raises `DamagedElf`.
    - `summarise` makes a fingerprint's `cuda` from the kernels of each file that has any.
    - `code_sections` hold the code, and count in the hash of a file's code. Neither they nor the
      sections whose names start with one of `other_sections` are searched for signatures.
    - `machines` names the device's own `e_machine` numbers. No loader takes such a file.
    - `title` heads such code in a report, and `describe` words it: in a line, and then in detail.
    """

    name: str
    read: Callable[["Elf"], Iterable[Kernels]] = lambda elf: ()
    summarise: Callable[[Mapping[str, Sequence[Kernels]]], DeviceCode | None] = lambda files: None
    code_sections: tuple[str, ...] = ()
    other_sections: tuple[str, ...] = ()
    machines: Mapping[int, str] = field(default_factory=dict)
    title: str = "device code"
    describe: Callable[[DeviceCode], Sequence[str]] = lambda code: ("present",)


def readers() -> tuple[DeviceCodeReader, ...]:
    return registry.collect("device_code", DeviceCodeReader)


def machines() -> dict[int, str]:
    """The `e_machine` number of every known device, with its name."""
    return {number: name for reader in readers() for number, name in reader.machines.items()}


def sections() -> tuple[str, ...]:
    """How the names start of all sections that belong to some device."""
    return tuple(name for each in readers() for name in each.code_sections + each.other_sections)


def summarise(files: Mapping[str, Sequence[Kernels]]) -> DeviceCode | None:
    """A target's device code, from the first reader that found any in its files."""
    for reader in readers():
        own = {file: [k for k in held if k.reader == reader.name] for file, held in files.items()}
        if any(own.values()):
            return reader.summarise({file: held for file, held in own.items() if held})
    return None
