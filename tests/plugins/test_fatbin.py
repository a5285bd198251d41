import contextlib
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.introspect.samples import cubin_start, fat_binary, gpu_source, library, without_sections
from wheelgap.introspect import fingerprint
from wheelgap.introspect.binaries.elf import DamagedElf, Elf
from wheelgap.plugins.gpu import fatbin, generations
from wheelgap.plugins.gpu.fatbin import Target

PTX, SASS, LTO = 1, 2, 8
ROOM = 1024
FILLER = b"\xaa" * ROOM


@pytest.fixture(scope="module")
def holding(tmp_path_factory):
    """A real library whose .nv_fatbin holds the given bytes."""
    data = library(
        tmp_path_factory.mktemp("gpu") / "libgpu.so", [], gpu_source(FILLER)
    ).read_bytes()
    return lambda content: data.replace(FILLER, content.ljust(ROOM, b"\0"))


def support(*files):
    cuda = generations.summarise(
        {str(n): Counter([frozenset(code)]) for n, code in enumerate(files)}
    )
    return {generation.sm: generation.support for generation in cuda.generations}


@pytest.mark.parametrize("strip", [bytes, without_sections])
def test_all_fat_binaries_are_read_across_padding(holding, tmp_path, strip):
    first = fat_binary((SASS, 50, 0), (SASS, 86, 0), (LTO, 75, 0))
    second = fat_binary((PTX, 70, 0), (SASS, 90, 1 << 20))
    (path := tmp_path / "libgpu.so").write_bytes(strip(holding(first + bytes(24) + second)))
    cuda = fingerprint(path, quick=True).cuda
    assert (cuda.sass, cuda.ptx, cuda.files[0].specific) == ((50, 86, 90), (70,), ("sm_90a",))


# As nvcc 11.7 compresses that start: literals, a copy, literals, a copy.
SQUEEZED = bytes.fromhex("a2 7f454c460201013307 00 0100 6e 0200be007500 0100 31c070")


@pytest.mark.parametrize(
    ("payloads", "flags", "toolkit"),
    [
        ([cubin_start(100), cubin_start(92)], 0, "10.0"),
        ([SQUEEZED], 0x2000, "11.7"),
        ([cubin_start(1, abi=8)], 0, None),
        ([b""], 0x2000, None),
    ],
)
def test_the_toolkit_is_the_newest_that_compiled_any_sass(
    holding, tmp_path, payloads, flags, toolkit
):
    code = b"".join(fat_binary((SASS, 70, flags), payload=payload) for payload in payloads)
    (path := tmp_path / "libgpu.so").write_bytes(holding(code))
    assert fingerprint(path, quick=True).cuda.toolkit == toolkit


@given(st.binary(max_size=80))
def test_any_compressed_start_is_read_or_unknown(holding, payload):
    found = fatbin.toolkit(Elf(holding(fat_binary((SASS, 70, 0x2000), payload=payload))))
    assert found == 0 or b"ELF" in payload


def test_no_gpu_code_is_none(tmp_path):
    assert fingerprint(library(tmp_path / "libcpu.so"), quick=True).cuda is None


def test_a_size_beyond_the_section_is_damage(holding):
    with pytest.raises(DamagedElf, match="past the end"):
        fatbin.targets(Elf(holding(fatbin.MAGIC + (ROOM).to_bytes(8, "little"))))


@given(st.lists(st.tuples(st.sampled_from([PTX, SASS]), st.integers(20, 130)), max_size=8))
def test_what_was_written_is_read(holding, entries):
    found = fatbin.targets(Elf(holding(fat_binary(*((*entry, 0) for entry in entries)))))
    assert set().union(*found) == {
        Target("ptx" if kind == PTX else "sass", sm) for kind, sm in entries
    }


@given(st.lists(st.tuples(st.integers(0, 380), st.binary(min_size=1, max_size=8)), min_size=1))
def test_fuzzed_fat_binaries_are_read_or_refused(holding, patches):
    data = bytearray(fat_binary((SASS, 70, 0), (PTX, 70, 0)) * 2)
    for at, patch in patches:
        data[at : at + len(patch)] = patch
    with contextlib.suppress(DamagedElf):
        found = fatbin.targets(Elf(holding(bytes(data))))
        assert (generations.summarise({"file": found}) is None) == (not found)


def test_sass_runs_on_later_minors_of_its_major_only():
    found = support([Target("sass", 70), Target("sass", 86)])
    assert [sm for sm, how in found.items() if how == "runs"] == [70, 75, 86, 89]
    assert {found[61], found[80], found[90]} == {"cannot"}


def test_ptx_compiles_for_everything_later():
    found = support([Target("sass", 70), Target("ptx", 75)])
    assert [found[sm] for sm in (61, 75, 80, 120)] == ["cannot", "runs", "compiles", "compiles"]


def test_specific_code_binds_to_its_architecture_or_family():
    found = support([Target("ptx", 90, "a"), Target("ptx", 100, "f")])
    assert [sm for sm, how in found.items() if how != "cannot"] == [90, 100, 103]
    assert support([Target("sass", 100, "a")])[103] == "cannot"


def test_one_files_ptx_does_not_rescue_another():
    found = support([Target("sass", 80)], [Target("ptx", 70)])
    assert [found[sm] for sm in (60, 80, 90)] == ["cannot", "compiles", "partly"]


def test_a_static_librarys_ptx_does_not_rescue_the_main_build():
    own = frozenset(Target("sass", sm) for sm in (60, 70, 80))
    tuned = frozenset([Target("sass", 70), Target("sass", 80)])
    code = Counter({tuned: 300, own: 100, own | {Target("ptx", 80)}: 10})
    found = {one.sm: one.support for one in generations.summarise({"file": code}).generations}
    assert [found[sm] for sm in (50, 60, 90)] == ["cannot", "runs", "partly"]
