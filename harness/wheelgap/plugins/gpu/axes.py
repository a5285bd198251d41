"""The `cuda` key of a build."""

import re

from wheelgap.matrix.axes import Axis


def _release(text: str) -> str:
    if re.fullmatch(r"[1-9]\d?\.\d", text):
        return text
    advice = "Write MAJOR.MINOR, such as 11.7, or none."
    if found := re.fullmatch(r"(?:cu)?(1\d|[7-9])\.?(\d)?(?:\.\d+)?", text):
        advice = f"Did you mean '{found[1]}.{found[2] or 0}'?"
    raise ValueError(f"'{text}' is not a CUDA version. {advice}")


AXIS = Axis(
    "cuda",
    "A CUDA release, such as 11.7, or none.",
    _release,
    pattern=r"[1-9]\d?\.\d",
    id_part=lambda release: f"cu{release.replace('.', '')}",
    example="11.7",
    chosen_by_device=True,
)
AXES = (AXIS,)
