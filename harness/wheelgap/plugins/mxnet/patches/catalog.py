"""The patches, and the functions that each takes over."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

LIBRARY = "libwheelgap_patches.so"
# That library exports each hook under this prefix.
PREFIX = "wheelgap_patch_"
ALL = "all"


@dataclass(frozen=True)
class Function:
    """`symbol` spells out the signature, and `title` is what a message calls the function."""

    title: str
    symbol: str


@dataclass(frozen=True)
class Patch:
    """`hooks` gives the function that each hook stands in for. No other patch has the first.

    `adapter_hooks` stand before the adapter's entry points of the same names, where a wheel has
    them. `calls` are further functions that libmxnet.so must export.
    """

    name: str
    does: str
    hooks: Mapping[str, Function]
    adapter_hooks: tuple[str, ...] = ()
    calls: tuple[Function, ...] = ()
    # The oldest libjpeg-turbo that it works on; None if any libjpeg will do.
    oldest_turbo: str | None = None

    @property
    def functions(self) -> tuple[Function, ...]:
        """Every function that it stands in for or calls."""
        return (*self.hooks.values(), *self.calls)


_ARGUMENTS = "ERKSt6vectorISt4pairISsSsESaIS{}_EE"
_GENERATOR = (
    "St23mersenne_twister_engineImLm32ELm624ELm397ELm31ELm2567483615ELm11ELm4294967295ELm7ELm"
    "2636928640ELm15ELm4022730752ELm18ELm1812433253EE"
)
_TENSORS = "ERKSt6vectorINS_5TBlobESaIS3_EES7_RKS2_INS_9OpReqTypeESaIS8_EEiiiS2_IfSaIfEE"
_PARSER, _AUGMENTER = "_ZN5mxnet2io20ImageRecordIOParser2", "_ZN5mxnet2io21DefaultImageAugmenter"

_PARSER_INITS = {
    f"init_{dtype}": Function(
        f"ImageRecordIOParser2<{dtype}>::Init", f"{_PARSER}I{code}E4Init{_ARGUMENTS.format(5)}"
    )
    for dtype, code in (("float32", "f"), ("uint8", "h"), ("int8", "a"))
}
_AUGMENTER_INIT = Function(
    "DefaultImageAugmenter::Init", f"{_AUGMENTER}4Init{_ARGUMENTS.format(4)}"
)
_PROCESS = Function(
    "DefaultImageAugmenter::Process",
    f"{_AUGMENTER}7ProcessERKN2cv3MatEPSt6vectorIfSaIfEEP{_GENERATOR}",
)
_OUTPUT = Function(
    "ImageRecordIOParser2<float32>::ProcessImage<3>",
    f"{_PARSER}IfE12ProcessImageILi3EEEvRKN2cv3MatEPN7mshadow6TensorINS8_3cpuELi3EfEEbff",
)
_NORMAL = Function(
    "std::normal_distribution<float>",
    f"_ZNSt19normal_distributionIfEclI{_GENERATOR}EEfRT_RKNS0_10param_typeE",
)

# Where two patches hook one function, the earlier one's hook is called, and it calls the other's.
PATCHES = (
    Patch(
        "pca-noise",
        "adds the augmenter's PCA noise in a vector loop",
        {"augment_with_noise": _PROCESS, "augmenter_init": _AUGMENTER_INIT},
        calls=(_NORMAL,),
    ),
    Patch(
        "output-loop",
        "writes ImageRecordIter's float32 output in a vector loop",
        {"output": _OUTPUT, "init_float32": _PARSER_INITS["init_float32"]},
    ),
    Patch(
        "normalize",
        "runs image.normalize and its gradient in vector loops",
        {
            "normalize": Function(
                "NormalizeImpl", f"_ZN5mxnet2op5image13NormalizeImpl{_TENSORS}SE_"
            ),
            "normalize_backward": Function(
                "NormalizeBackwardImpl", f"_ZN5mxnet2op5image21NormalizeBackwardImpl{_TENSORS}"
            ),
        },
    ),
    Patch(
        "decode-threads",
        "lets ImageRecordIter use every processor, unless a run would then stop repeating",
        {"processors": Function("omp_get_num_procs", "omp_get_num_procs"), **_PARSER_INITS},
    ),
    Patch(
        "crop-decode",
        "decodes only the part of a JPEG that ImageRecordIter's crop keeps, and skims the rest",
        {
            "load_record": Function("ImageRecordIO::Load", "_ZN5mxnet2io13ImageRecordIO4LoadEPvm"),
            "augment": _PROCESS,
            "augmenter_init": _AUGMENTER_INIT,
            **_PARSER_INITS,
        },
        adapter_hooks=(
            *("imdecode", "tjDecompress2"),
            *("resize", "warpAffine", "copyMakeBorder", "cvtColor", "convertTo"),
        ),
        oldest_turbo="2.1",
    ),
)
NAMES = tuple(patch.name for patch in PATCHES)


def named(names: Iterable[str]) -> tuple[Patch, ...]:
    """The patches with these names, in the catalog's order. `all` names every one."""
    wanted = set(names)
    return tuple(patch for patch in PATCHES if wanted & {patch.name, ALL})
