"""How a file's segments are aligned, and how much of it is debug information."""

from wheelgap.introspect.binaries.elf import SHT_NOBITS, DamagedElf, Elf

_PAGE_SIZES = (1 << 16, 1 << 14, 1 << 12)
_DEBUG_SECTIONS = (".debug_", ".zdebug_")


def largest_page(opened: Elf) -> int:
    """The largest page size, up to 64 KiB, under which the loader can map the file; 0 if none."""
    for page in _PAGE_SIZES:
        # glibc before 2.35 also refuses a stated alignment that is less than a page.
        if all(
            (load.address - load.offset) % page == 0
            and (load.alignment % page == 0 or page == _PAGE_SIZES[-1])
            for load in opened.loads
        ):
            return page
    return 0


def keeps_alignment(opened: Elf) -> bool:
    """Whether each segment's address and offset agree modulo the alignment that it states."""
    return not any((load.address - load.offset) % (load.alignment or 1) for load in opened.loads)


def debug_size(opened: Elf) -> int:
    found = [
        s for s in opened.sections if s.name.startswith(_DEBUG_SECTIONS) and s.type != SHT_NOBITS
    ]
    if any(section.offset + section.size > len(opened.data) for section in found):
        raise DamagedElf("a debug section runs past the end of the file")
    if (size := sum(section.size for section in found)) > len(opened.data):
        raise DamagedElf("its debug sections overlap")
    return size
