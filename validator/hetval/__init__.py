"""Check CUDA, MPI and Fortran packages before they are published.

The names in `__all__` are the public API, and keep working in later releases. The modules below
this one are internal. Each function is the command of its name, and returns that command's
`Report`; what the command answers with exit 2 is raised as `InputError`.
"""

import importlib
from typing import TYPE_CHECKING

from hetval.errors import InputError
from hetval.model.report import Excused, Finding, Report, Unchecked
from hetval.model.variant import Artifact, Variant

if TYPE_CHECKING:
    from hetval.commands.check import check
    from hetval.commands.diff import diff
    from hetval.commands.explain import explain
    from hetval.commands.impact import impact
    from hetval.commands.machine import machine
    from hetval.commands.matrix import matrix
    from hetval.commands.merge import merge
    from hetval.commands.pin import pin
    from hetval.commands.publish import publish
    from hetval.commands.snapshot import snapshot
    from hetval.commands.validate import validate

__all__ = ["Artifact", "Excused", "Finding", "InputError", "Report", "Unchecked", "Variant"]
__all__ += ["check", "diff", "explain", "matrix", "merge", "pin", "publish", "snapshot", "validate"]
__all__ += ["impact", "machine"]


def __getattr__(name: str) -> object:
    """A command is imported on first use, so that each starts without the others' libraries."""
    if name not in __all__:
        raise AttributeError(f"module 'hetval' has no attribute {name!r}")
    return getattr(importlib.import_module(f"hetval.commands.{name}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
