"""A symbol is exported, but not for programs."""

import re

from hetval import patterns
from hetval.analysis.abi import names
from hetval.analysis.excuses.inline_copy import Copies
from hetval.analysis.excuses.private_type import PrivateTypes
from hetval.model.abi import Export, Library
from hetval.model.rule import Excuse
from hetval.model.types import Types

PRIVATE_SYMBOL = Excuse(
    "private-symbol",
    "No public header or module mentions the symbol. That is proof, unless the headers account for "
    "little of the library or their macros could make the name. It is a guess for a method of a "
    "private class, a version named `PRIVATE`, `INTERNAL`, `EXPERIMENTAL` or `_PLUGIN`, and the "
    "C++ library's debug mode. Its type may change. Its removal remains a warning.",
    "Symbols that seem to be private are gone or changed. Programs that use them break.",
    "Make sure that no other package uses them, and hide the rest of their kind with "
    "-fvisibility=hidden or a version script.",
)

_UNPROMISED_VERSION = patterns.lazy("(private|internal|experimental)(?![a-z])", re.IGNORECASE)
_PLUGINS_VERSION = patterns.lazy("_plugin(?![a-z])", re.IGNORECASE)  # for a library's own plugins


class Privacy:
    """Judges the old release, since that is what programs were built against."""

    def __init__(self, library: Library, types: Types):
        self.copies = Copies(library)
        self.types = PrivateTypes(library, types, self.copies)

    def why_doubted(self, export: Export) -> str:
        """The ground for a guess that it is exported, but not for programs to use."""
        if export.declared == "absent":
            return ""
        if export.declared == "unmentioned":
            return "the headers don't seem to declare it"
        if version := export.version:
            for_plugins = export.declared != "declared" and _PLUGINS_VERSION.search(version)
            if for_plugins or _UNPROMISED_VERSION.search(version):
                return f"it is in version {version}"
        if names.is_type_helper(export.name):  # gfortran exports them for private types too
            unsure = export.declared == "unknown" and export.debug_type is not None
            return "gfortran made it for a type that may be private" if unsure else ""
        return self._why_scope_is_private(export.name) if names.is_mangled(export.name) else ""

    def matters(self, export: Export) -> bool:
        """Whether a change to the symbol's type can reach a program."""
        return export.declared != "absent" and not self.copies.is_borrowed(export)

    def _why_scope_is_private(self, symbol: str) -> str:
        name = names.parse(symbol)
        if self.copies.is_cxx_runtime:
            return "it serves the debug mode" if name.parts[:1] == ("__gnu_debug",) else ""
        return (
            "its class seems private" if any(map(self.types.is_private_class, name.scopes)) else ""
        )
