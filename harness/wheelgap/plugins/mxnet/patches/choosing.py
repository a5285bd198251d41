"""The `patches` key, and which of those that it names fit a cell's libjpeg and published wheel."""

from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from wheelgap.plugin import BuildFailed, Cell, SubsetAxis, did_you_mean
from wheelgap.plugins.mxnet.patches import catalog
from wheelgap.plugins.mxnet.patches.catalog import ALL, NAMES, Patch


@dataclass(frozen=True)
class Choice:
    """`left_out` gives the reason for each patch that `all` passed over."""

    applied: tuple[str, ...] = ()
    left_out: dict[str, str] = field(default_factory=dict)


def _name(text: str) -> str:
    if text not in (ALL, *NAMES):
        raise ValueError(f"There is no patch '{text}'. {did_you_mean(text, (ALL, *NAMES))}")
    return text


AXIS = SubsetAxis(
    "patches",
    f"Faster versions of MXNet's own loops: `all` that fit, or any of {', '.join(NAMES)}.",
    _name,
    pattern="|".join((ALL, "none", *NAMES)),
    id_part=lambda names: "-".join(["patched", *(name for name in names if name != ALL)]),
    example=ALL,
)


def check(cell: Cell) -> None:
    """Raise `BadInput` for a patch that is named and cannot work on the cell's libjpeg."""
    for patch in catalog.named(set(cell.patches) - {ALL}):
        if reason := _libjpeg_misfit(patch, cell):
            raise cell.refused("patches", _refusal(patch, f"libjpeg {cell.libjpeg}", reason))


def choose(cell: Cell, library: Path) -> Choice:
    """Raises `BuildFailed` for a patch that is named and does not fit the published `library`."""
    # These load NumPy, which reading a matrix has no need of.
    from wheelgap.plugin import open_elf
    from wheelgap.plugins.mxnet.patches import hooks

    applied, left_out = [], {}
    with open_elf(library) as elf:
        for patch in catalog.named(cell.patches):
            if not (reason := _libjpeg_misfit(patch, cell) or hooks.misfit(patch, elf)):
                applied.append(patch.name)
            elif patch.name in cell.patches:
                raise BuildFailed(_refusal(patch, f"MXNet {cell.mxnet}", reason))
            else:
                left_out[patch.name] = reason
    return Choice(tuple(applied), left_out)


def _libjpeg_misfit(patch: Patch, cell: Cell) -> str | None:
    oldest, libjpeg = patch.oldest_turbo, cell.libjpeg
    if oldest and not (libjpeg.flavour == "turbo" and Version(libjpeg.version) >= Version(oldest)):
        return f"it needs libjpeg-turbo {oldest} or later"
    return None


def _refusal(patch: Patch, what: str, reason: str) -> str:
    return (
        f"The patch {patch.name} does not fit {what}: {reason}. "
        "Remove it, or write `patches: all` to take those that fit."
    )
