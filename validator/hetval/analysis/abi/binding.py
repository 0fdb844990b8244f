"""Which symbol of the new release the loader gives a program that asks for an old one."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from operator import attrgetter

from hetval.analysis.abi import names
from hetval.groups import reachable
from hetval.model.abi import Export, Library, Snapshot, by_name


class Offer:
    """What a library defines, and what the loader finds through it in its own release."""

    def __init__(self, library: Library, release: Snapshot):
        self._library, self._release = library, release
        self._versions, self._own = set(library.versions_defined), by_name(library.exports)
        self._with_older = release.with_older_versions

    @cached_property
    def libraries(self) -> list[Library]:
        """The library, then those of its release that are searched after it."""
        return list(filter(None, map(self._sibling, self._searched)))

    @cached_property
    def unseen(self) -> set[str]:
        """Mach-O libraries that it re-exports and that are not in the release."""
        if self._library.reexports is None:
            return set()
        return {name for name in self._searched if not self._sibling(name)}

    def has(self, name: str) -> bool:
        """Whether any version of a symbol is there."""
        return name in self._own or any(name in table for table in self._others)

    def successor(self, export: Export) -> Export | None:
        """The definition that an old reference binds to."""
        name, version = export.name, export.version
        own = self._own.get(name, ())
        if not version:  # it binds to the oldest version
            if own and name not in self._with_older:
                return own[0]
            return min(self._definitions(name), key=attrgetter("default"), default=None)
        # ld.so first looks for the version in the library that the program named, if that has any.
        if self._versions and version not in self._versions:
            return None
        if self._versions and own and own[0].version == version:
            return own[0]
        found = next((x for x in self._definitions(name) if x.version in (version, "")), None)
        has_table = self._versions or self._library.versions_needed  # or ld.so aborts
        return found if has_table or found not in own else None

    def _definitions(self, name: str) -> Iterator[Export]:
        """In the loader's order. Most symbols stay where they were, and need no other library."""
        yield from self._own.get(name, ())
        for table in self._others:
            yield from table.get(name, ())

    @cached_property
    def _others(self) -> list[Mapping[str, Sequence[Export]]]:
        found = filter(self._sibling, self._searched[1:])
        return [self._release.exports_of[self._library.machine, name] for name in found]

    def _sibling(self, name: str) -> Library | None:
        library = self._library
        return library if name == library.name else self._release.named.get((library.machine, name))

    @cached_property
    def _searched(self) -> list[str]:
        def following(name: str) -> tuple[str, ...]:
            return _searched(library) if (library := self._sibling(name)) else ()

        return reachable([self._library.name], following)


def type_pairs(old: Export, new: Export) -> list[tuple[int, int]]:
    """Like is compared with like where both releases have it."""
    before, after = old.debug_type or old.header_type, new.debug_type or new.header_type
    if not (before and after):
        return []
    if not (old.header_type or new.header_type):
        return [(before, after)]
    alike = [(old.debug_type, new.debug_type), (old.header_type, new.header_type)]
    pairs = [(a, b) for a, b in alike if a and b]
    if len(pairs) == 2 and names.is_fortran(old.name):
        return pairs[1:]  # only the module tells private components from public ones
    # A Fortran module lists no hidden arguments, so it is not compared with DWARF.
    return pairs or ([] if names.is_fortran(old.name) else [(before, after)])


def _searched(library: Library) -> tuple[str, ...]:
    """ld.so searches all that is loaded. dyld asks one library, and those that it re-exports."""
    return library.needed if library.reexports is None else library.reexports
