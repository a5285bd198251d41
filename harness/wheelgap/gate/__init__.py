"""Fingerprints and measurements to findings: whether a wheel may ship.

Each name here is imported on first use, so that plug-ins can import the light modules.
"""

from typing import TYPE_CHECKING

from wheelgap import lazy_imports

__all__ = ["Checked", "Finding", "Measuring", "NotChecked", "Result", "check", "validate"]

if TYPE_CHECKING:
    from wheelgap.gate.checking import check, validate
    from wheelgap.gate.model import Checked, Finding, NotChecked, Result
    from wheelgap.measure.model import Measuring
else:
    __getattr__ = lazy_imports.as_typed(__file__)
