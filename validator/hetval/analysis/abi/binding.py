"""Which symbol of the new release the loader gives a program that asks for an old one."""

from collections.abc import Sequence

from hetval.analysis.abi import names
from hetval.groups import group, reachable
from hetval.model.abi import Export, Library


class Offer:
    """What a library defines, and what the loader finds through it in its own release."""

    def __init__(self, library: Library, release: Sequence[Library]):
        self._library = library
        same = [item for item in release if item.machine == library.machine]
        siblings = {name: item for item in same for name in (*item.aliases, item.name)}
        siblings[library.name] = library
        found = reachable([library.name], lambda n: _searched(siblings[n]) if n in siblings else ())
        self.libraries = [siblings[name] for name in found if name in siblings]
        # Mach-O libraries that it re-exports and that are not in the release.
        self.unseen = {n for n in found if n not in siblings and library.reexports is not None}
        exports = (export for item in self.libraries for export in item.exports)
        self.by_name = group(exports, lambda export: export.name)

    def successor(self, export: Export) -> Export | None:
        """The definition that an old reference binds to."""
        candidates = self.by_name.get(export.name, ())
        if not export.version:  # it binds to the oldest version
            return min(candidates, key=lambda item: item.default, default=None)
        # ld.so first looks for the version in the library that the program named, if that has any.
        library = self._library
        if library.versions_defined and export.version not in library.versions_defined:
            return None
        found = next((item for item in candidates if item.version in (export.version, "")), None)
        has_table = library.versions_defined or library.versions_needed  # or ld.so aborts
        return found if has_table or found not in library.exports else None


def type_pairs(old: Export, new: Export) -> list[tuple[int, int]]:
    """Like is compared with like where both releases have it."""
    before, after = old.debug_type or old.header_type, new.debug_type or new.header_type
    alike = [(old.debug_type, new.debug_type), (old.header_type, new.header_type)]
    pairs = [(a, b) for a, b in alike if a and b]
    if len(pairs) == 2 and names.is_fortran(old.name):
        return pairs[1:]  # only the module tells private components from public ones
    # A Fortran module lists no hidden arguments, so it is not compared with DWARF.
    return pairs or (
        [(before, after)] if before and after and not names.is_fortran(old.name) else []
    )


def _searched(library: Library) -> tuple[str, ...]:
    """ld.so searches all that is loaded. dyld asks one library, and those that it re-exports."""
    return library.needed if library.reexports is None else library.reexports
