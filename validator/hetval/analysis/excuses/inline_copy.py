"""Programs have their own copy of an inline function or a template instance."""

from functools import cached_property

from hetval.analysis.abi import names
from hetval.model.abi import Export, Library
from hetval.model.rule import Excuse

INLINE_COPY = Excuse(
    "inline-copy",
    "A weak C++ symbol, or one that the library took from the standard library's headers, is gone "
    "or changed size. Each program that uses it made its own. That is proven where the headers "
    "hold its body or don't offer it, and for the standard library's weak symbols. An instance "
    "that the headers declare `extern`, or whose body they leave out, is still reported.",
    "Weak C++ symbols are gone or changed. Programs break unless they made their own copies.",
    "Check that the old headers hold their bodies. Give the headers, and hetval checks it.",
)


class Copies:
    """Tells a library's own symbols from those that a compiler left in it."""

    def __init__(self, library: Library):
        self._library = library

    def is_copy(self, export: Export) -> bool:
        """Whether every program that uses the symbol has its own: an inline or a template."""
        if not names.is_mangled(export.name) or export.declared == "instantiated":
            return False
        if self.is_borrowed(export):
            return True
        if export.name.startswith(("_ZTV", "_ZTI")):
            return export.weak and f"_ZN{_class_of(export.name)}D0Ev" not in self._strong
        return export.weak

    def is_proven(self, export: Export) -> bool:
        """Whether the headers, or the language, say so of a copy."""
        return export.weak and (export.declared in ("inline", "absent") or self.is_borrowed(export))

    def is_borrowed(self, export: Export) -> bool:
        """Whether it is the standard library's, and this is another library."""
        return names.of_cxx_runtime(export.name) and not self.is_cxx_runtime

    @cached_property
    def is_cxx_runtime(self) -> bool:
        """Whether namespace std is this library's own, rather than borrowed."""
        mangled = [name for name in self._strong if name[:2] == "_Z"]
        return 2 * sum(map(names.of_cxx_runtime, mangled)) > len(self._strong) > 100

    @cached_property
    def _strong(self) -> set[str]:
        return {item.name for item in self._library.exports if not item.weak}


def _class_of(table: str) -> str:
    name = table[4:]
    return name[1:-1] if name.startswith("N") else name
