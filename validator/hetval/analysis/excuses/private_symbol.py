"""A symbol is exported, but not for programs."""

import re
from collections.abc import Iterable, Iterator

from hetval.analysis.abi import names
from hetval.analysis.excuses.inline_copy import Copies
from hetval.analysis.excuses.private_type import PrivateTypes
from hetval.analysis.symbols.names import listed
from hetval.groups import group
from hetval.model.abi import Export, Library
from hetval.model.report import Excused, Severity
from hetval.model.rule import Excuse
from hetval.model.types import Types

PRIVATE_SYMBOL = Excuse(
    "private-symbol",
    "No public header or module mentions the symbol, which is proven; or it is a method of a "
    "private class, or in a version named `PRIVATE`, `INTERNAL`, `EXPERIMENTAL` or `_PLUGIN`, or "
    "of the C++ library's debug mode. Its type may change. Its removal remains a warning.",
)

_UNPROMISED_VERSION = re.compile("(private|internal|experimental)(?![a-z])", re.IGNORECASE)
_PLUGINS_VERSION = re.compile("_plugin(?![a-z])", re.IGNORECASE)  # for a library's own plugins


class Privacy:
    """Judges the old release, since that is what programs were built against."""

    def __init__(self, library: Library, types: Types):
        self.copies = Copies(library)
        self.types = PrivateTypes(library, types, self.copies)

    def is_internal(self, export: Export) -> bool:
        """Whether it is exported, but not for programs to use."""
        if export.declared == "absent":
            return True
        if names.is_type_helper(export.name):  # gfortran exports them for private types too
            return export.declared == "unknown" and export.debug_type is not None
        if not names.is_mangled(export.name) or self.copies.is_cxx_runtime:
            return False
        return any(map(self.types.is_private_class, names.parse(export.name).scopes))

    def is_unpromised(self, export: Export) -> bool:
        """Whether its version marks it as not for programs, or it serves the C++ debug mode."""
        if version := export.version:
            for_plugins = export.declared != "declared" and _PLUGINS_VERSION.search(version)
            if for_plugins or _UNPROMISED_VERSION.search(version):
                return True
        return self.copies.is_cxx_runtime and names.parse(export.name).parts[:1] == ("__gnu_debug",)

    def matters(self, export: Export) -> bool:
        """Whether a change to the symbol's type can reach a program."""
        return not self.copies.is_borrowed(export) and not self.is_internal(export)


def private_symbols(
    subject: str, exports: Iterable[Export], fate: str, leaves: Severity | None = None
) -> Iterator[Excused]:
    """The excuse for what befell these symbols."""
    for proven, same in group(exports, lambda export: export.declared == "absent").items():
        why = "in no public header" if proven else "private by class or version"
        line = f"{fate}, but {why}: {listed([export.name for export in same])}"
        yield PRIVATE_SYMBOL.grant(subject, "abi-break", line, proven=proven, leaves=leaves)
