"""Fingerprints and measurements to findings: whether a wheel may ship.

Each name here is imported on first use, so that `wheelgap.plugins` can import the light modules.
"""

from typing import TYPE_CHECKING

from wheelgap import lazy_imports

__all__ = ["Checked", "Finding", "Measuring", "NotChecked", "Result", "check", "validate"]

if TYPE_CHECKING:
    from wheelgap.gate.checking import check, validate
    from wheelgap.gate.model import Checked, Finding, NotChecked, Result
    from wheelgap.measure.model import Measuring
else:
    _HOMES = {
        "check": "gate.checking",
        "validate": "gate.checking",
        "Checked": "gate.model",
        "Finding": "gate.model",
        "NotChecked": "gate.model",
        "Result": "gate.model",
        "Measuring": "measure.model",
    }
    __getattr__ = lazy_imports.getter(_HOMES)
