"""Wheel to fingerprint: ELF files, ldd, auditwheel, embedded components and device code.

Each name here is imported on first use, so that plug-ins can import the light modules.
"""

from typing import TYPE_CHECKING

from wheelgap import lazy_imports

__all__ = ["Change", "Component", "Fingerprint", "analyse", "diff", "fingerprint"]

if TYPE_CHECKING:
    from wheelgap.introspect.changes import diff
    from wheelgap.introspect.inspection import analyse, fingerprint
    from wheelgap.introspect.model import Change, Component, Fingerprint
else:
    __getattr__ = lazy_imports.as_typed(__file__)
