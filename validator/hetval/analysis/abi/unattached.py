"""The types of a library's headers that count whether or not a symbol leads to them."""

from collections.abc import Iterator

from hetval.groups import reachable
from hetval.model.abi import Library, Snapshot
from hetval.model.types import Type

_Key = tuple[bool, str, str]


def unattached_pairs(
    old: Library, new: Library, releases: tuple[Snapshot, Snapshot]
) -> Iterator[tuple[int, int]]:
    """Each one's old and new row. C and C++ may read one definition differently."""
    was, now = (release.types for release in releases)
    holders: dict[_Key, dict[str | None, int]] = {}
    for row in _rows(new):
        for known in _keys(now[row]):
            holders.setdefault(known, {})[now[row].language] = row
    read = {(key, was[row].language) for row in _rows(old) for key in _keys(was[row])}
    elsewhere = _taken_by_siblings(old, releases[0]) if old.loose_types else set()
    promised = set(old.enums)
    for row in _rows(old):
        key = next((key for key in _keys(was[row]) if key in holders), None)
        if not key or (key in elsewhere and row not in promised):
            continue
        if was[row].language in holders[key]:
            yield row, holders[key][was[row].language]
        elif not any((key, language) in read for language in holders[key]):
            other = next(iter(holders[key].values()))
            # An empty struct has no bytes in C, and one in C++.
            if was[row].members or now[other].members or was[row].kind == "enum":
                yield row, other


def _taken_by_siblings(library: Library, release: Snapshot) -> set[_Key]:
    """What the public symbols of its package's other libraries lead to, and so is theirs."""
    types = release.types
    siblings = (
        item
        for item in release.libraries
        if item.path != library.path and item.shipped == library.shipped and not item.plugin
    )
    exports = (export for item in siblings for export in item.exports)
    roots = [item.header_type for item in exports if item.declared == "declared"]

    def parts(index: int) -> list[int]:
        row = types[index]
        return [row.target, *(member.type for member in row.members if member.role == "plain")]

    return {key for row in reachable(filter(None, roots), parts) for key in _keys(types[row])}


def _rows(library: Library) -> tuple[int, ...]:
    return library.enums + library.parameter_enums + library.loose_types


def _keys(row: Type) -> list[_Key]:
    """An enum without a name is known by any of its enumerators."""
    values = [""] if row.name else [name for name, _ in row.enumerators]
    return [(row.kind == "enum", row.name, value) for value in values]
