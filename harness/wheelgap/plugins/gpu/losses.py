"""The GPUs that a baseline runs on, and its target does not."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from wheelgap.gate.rule import FAILS, Loss
from wheelgap.introspect.model import Fingerprint
from wheelgap.plugins.gpu.rules import generations, named

if TYPE_CHECKING:
    pass

_RUNS = ("runs", "compiles")


def _gpus(old: Fingerprint, new: Fingerprint) -> Iterator[str]:
    before = [each for each in generations(old) if each.support in _RUNS]
    after = {
        each.sm for each in (new.cuda.generations if new.cuda else ()) if each.support in _RUNS
    }
    if lost := [each for each in before if each.sm not in after]:
        yield f"support for {named(lost)}"


LOSSES = (Loss(FAILS, _gpus, 20),)
