"""Three ways to gather items, each in the order of their first appearance."""

from collections.abc import Callable, Hashable, Iterable
from itertools import chain
from typing import TypeVar

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def distinct(*parts: Iterable[Key]) -> tuple[Key, ...]:
    """Each item once."""
    return tuple(dict.fromkeys(chain(*parts)))


def group(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The items by key."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def reachable(starts: Iterable[Key], following: Callable[[Key], Iterable[Key]]) -> list[Key]:
    """The starts and all that they lead to, breadth first."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for item in found:
        for other in following(item):
            if other not in seen:
                seen.add(other)
                found.append(other)
    return found
