"""The patches, and the functions that each takes over."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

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
    """`hooks` gives the function that each hook stands in for.

    `adapter_hooks` gives the adapter's entry point that each stands before, where a wheel has it.
    No other patch has the first of all these hooks. `calls` are further functions that libmxnet.so
    must export.
    """

    name: str
    does: str
    hooks: Mapping[str, Function] = field(default_factory=dict)
    adapter_hooks: Mapping[str, str] = field(default_factory=dict)
    calls: tuple[Function, ...] = ()
    # The oldest libjpeg-turbo that it works on; None if any libjpeg will do.
    oldest_turbo: str | None = None
    needs_avx2: bool = False  # without it, it leaves every call to the original

    @property
    def own_hook(self) -> str:
        """The symbol by which a library shows that it has this patch."""
        return PREFIX + next(iter({**self.hooks, **self.adapter_hooks}))

    @property
    def functions(self) -> tuple[Function, ...]:
        """Every function that it stands in for or calls."""
        return (*self.hooks.values(), *self.calls)


_ARGUMENTS = "ERKSt6vectorISt4pairISsSsESaIS{}_EE"
_GENERATOR = (
    "St23mersenne_twister_engineImLm32ELm624ELm397ELm31ELm2567483615ELm11ELm4294967295ELm7ELm"
    "2636928640ELm15ELm4022730752ELm18ELm1812433253EE"
)
_BLOBS = "ERKSt6vectorINS_5TBlobESaIS3_EES7_RKS2_INS_9OpReqTypeESaIS8_EE"
_TENSORS = f"{_BLOBS}iiiS2_IfSaIfEE"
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
_IMAGE = "_ZN5mxnet2op5image"
_COLOURING = "RKNS_9OpContextERKSt6vectorINS_5TBlobESaIS{}_EERKS{}_INS_9OpReqTypeESaIS{}_EES{}_"
_SLICE = Function(
    "slice_forward<3> on uint8",
    "_ZN5mxnet2op8mxnet_op6KernelINS0_13slice_forwardILi3ELi1EN7mshadow3cpuEEES5_E6LaunchIIPhS9_"
    "NS4_5ShapeILi3EEESB_NS_6common11StaticArrayIiLi3EEESE_EEEbPNS4_6StreamIS5_EEmDpT_",
)
# A patch that hooks only the adapter asks for this too. Releases that do not export it are too old
# for the cases that prove a patch.
_PROVABLE = (_AUGMENTER_INIT,)
# Older libjpeg-turbos have faults in skipping rows, and other libjpegs give other pixels.
_CROPPING_TURBO = "2.1"


def _operator(name: str, signature: str) -> Function:
    return Function(name, f"{_IMAGE}{len(name)}{name}{signature}")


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
            "normalize": _operator("NormalizeImpl", f"{_TENSORS}SE_"),
            "normalize_backward": _operator("NormalizeBackwardImpl", _TENSORS),
        },
    ),
    Patch(
        "decode-threads",
        "lets ImageRecordIter use every processor, unless a run would then stop repeating",
        {"processors": Function("omp_get_num_procs", "omp_get_num_procs"), **_PARSER_INITS},
    ),
    Patch(
        "imdecode",
        "decodes whole JPEGs, as image.imdecode does, with a faster reader",
        adapter_hooks={"decode_into": "imdecode_into", "decode": "imdecode"},
        calls=_PROVABLE,
        needs_avx2=True,
        oldest_turbo=_CROPPING_TURBO,
    ),
    Patch(
        "resize",
        "does bilinear resizes in vector loops, and with crop-decode only the part that is kept",
        adapter_hooks={"bilinear": "resize"},
        calls=_PROVABLE,
        needs_avx2=True,
    ),
    Patch(
        "jitter",
        "runs the augmenter's brightness, contrast and saturation in faster vector loops",
        adapter_hooks={"scale": "convertTo", "blend": "addWeighted", "grey": "cvtColor"},
        calls=_PROVABLE,
        needs_avx2=True,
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
        adapter_hooks={
            name: name
            for name in (
                *("imdecode", "tjDecompress2"),
                *("resize", "warpAffine", "copyMakeBorder", "cvtColor", "convertTo"),
            )
        },
        oldest_turbo=_CROPPING_TURBO,
    ),
    Patch(
        "colour",
        "runs Gluon's brightness, contrast, saturation and lighting in vector loops",
        {
            **{
                name.lower(): _operator(f"Adjust{name}Impl", "ERKf" + _COLOURING.format(*"87DC"))
                for name in ("Brightness", "Contrast", "Saturation")
            },
            "lighting": _operator(
                "AdjustLightingImpl", "ERKNS_5TupleIfEE" + _COLOURING.format(*"A9FE")
            ),
        },
        needs_avx2=True,
    ),
    Patch(
        "to-tensor",
        "runs image.to_tensor in a vector loop",
        {"to_tensor": _operator("ToTensorImpl", f"{_BLOBS}iifi")},
        needs_avx2=True,
    ),
    Patch("slice", "crops an image of bytes by copying whole rows", {"slice": _SLICE}),
    Patch(
        "flip",
        "mirrors an image of bytes in a vector loop",
        {"flip_image": _operator("FlipImpl", "IhLi1EEEvRKNS_6TShapeEPT_S7_")},
        needs_avx2=True,
    ),
)
# The adapter's entry point that each hook stands before.
ENTRIES = {PREFIX + hook: entry for each in PATCHES for hook, entry in each.adapter_hooks.items()}
NAMES = tuple(patch.name for patch in PATCHES)


def named(names: Iterable[str]) -> tuple[Patch, ...]:
    """The patches with these names, in the catalog's order. `all` names every one."""
    wanted = set(names)
    return tuple(patch for patch in PATCHES if wanted & {patch.name, ALL})
