"""Tell which file of the new release succeeds which of the old."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from hetval import patterns
from hetval.model.abi import Library, Snapshot

Item = TypeVar("Item")

_SUFFIX = patterns.lazy(r"(\.so(\..*)?|(\.\d+)*\.dylib)$")
_VERSION = patterns.lazy(r"[-_.]r?\d[\d.]*|\d+\.[\d.]+")


def stem(path: str) -> str:
    """`libfoo` for `lib/libfoo.so.1.2`."""
    return _SUFFIX.sub("", posixpath.basename(path))


_KEYS: tuple[Callable[[str, str], object], ...] = (
    lambda path, name: (posixpath.dirname(path), name),
    lambda path, name: name,
    lambda path, name: (posixpath.dirname(path), stem(name)),
    lambda path, name: stem(name),
    lambda path, name: stem(path),
    lambda path, name: _VERSION.sub("", stem(name)),
)


def pair_by_name(
    old: Sequence[Item], new: Sequence[Item], identify: Callable[[Item], tuple[str, str]]
) -> list[tuple[Item | None, Item | None]]:
    """Pair by ever looser likeness of path and name, which `identify` gives."""
    if len(old) == len(new) == 1:
        return [(old[0], new[0])]
    pairs: list[tuple[Item | None, Item | None]] = []
    for key in _KEYS:
        waiting, unpaired = defaultdict(list), []
        for item in new:
            waiting[key(*identify(item))].append(item)
        for item in old:
            if candidates := waiting.get(key(*identify(item))):
                pairs.append((item, candidates.pop(0)))
            else:
                unpaired.append(item)
        old, new = unpaired, [item for items in waiting.values() for item in items]
    return [*pairs, *((item, None) for item in old), *((None, item) for item in new)]


def library_pairs(old: Snapshot, new: Snapshot) -> Iterator[tuple[Library | None, Library | None]]:
    """Each library with its successor. A fat file has a library for each machine."""
    machines = sorted({library.machine for library in old.libraries + new.libraries})
    shared = {item.machine for item in old.libraries} & {item.machine for item in new.libraries}
    # A library may have been folded into another, which keeps its name as a link.
    heirs = {name: item for item in reversed(new.libraries) for name in item.aliases}
    for group in [[machine] for machine in machines] if shared else [machines]:
        sides = ([item for item in side.libraries if item.machine in group] for side in (old, new))
        for before, after in pair_by_name(next(sides), next(sides), lambda x: (x.path, x.name)):
            yield before, after or (heirs.get(before.name) if before else None)
