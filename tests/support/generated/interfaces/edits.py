"""What the languages' edits have in common."""

from collections.abc import Callable
from typing import NamedTuple

RISKY = "risky"  # may break the old program; the run says whether it did
SAFE = "safe"  # compatible, by what the two releases show
CUSTOMARY = "customary"  # compatible, by a custom that only names show


class Edit(NamedTuple):
    kind: str
    targets: Callable  # of an interface, the things that it can change
    apply: Callable  # changes one, given the interface and a `Draw`


class Edits(list):
    def __call__(self, kind, targets):
        """Add the decorated function."""
        return lambda apply: self.append(Edit(kind, targets, apply))

    def of(self, kinds):
        return [edit for edit in self if edit.kind in kinds]


def make_one(edits, api, draw, done):
    """Make one edit, to something that none has touched. Say which, and note it in `done`."""
    for edit in shuffled(edits, draw.rng):
        if targets := [item for item in edit.targets(api) if item.key not in done]:
            target = draw.rng.choice(targets)
            done.add(target.key)
            said = f"{edit.apply.__name__} {target.name}"
            edit.apply(target, api, draw)
            return said
    return None


def shuffled(items, rng):
    return rng.sample(items, len(items))


def swap(items, rng):
    first, second = rng.sample(range(len(items)), 2)
    items[first], items[second] = items[second], items[first]


def insert(items, item, rng):
    items.insert(rng.randint(0, len(items)), item)


def by_key(items):
    """In an order that no edit changes."""
    return sorted(items, key=lambda item: item.key)
