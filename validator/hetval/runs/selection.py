"""Choose parts of a matrix. Each function keeps the matrix's order."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from hetval.errors import InputError, suggestion
from hetval.groups import group
from hetval.model.variant import AXES, JOB_KEYS, Variant

_GREEDY_EFFORT = 2000  # starts times variants: a small matrix is tried from every variant


def select(variants: Sequence[Variant], conditions: Iterable[tuple[str, str]]) -> list[Variant]:
    """The variants that have, for every key named, one of the values given for it."""
    keys = {key.lower(): key for variant in variants for key in variant.keys}
    keys |= {key: key for key in (*AXES, "id")}
    keys |= {key: key for key in JOB_KEYS if any(variant.value(key) for variant in variants)}
    wanted: dict[str, list[str]] = defaultdict(list)
    for typed, value in conditions:
        key = keys.get(typed.lower()) or keys.get(typed.lower().replace("-", "_"))
        if key is None:
            raise InputError(f"--select: there is no key {typed!r}; {suggestion(typed, keys)}")
        if not any(_has(variant, key, value) for variant in variants):
            known = sorted({_value(variant, key) for variant in variants} - {""})
            raise InputError(f"--select: no variant has {key}={value}; it takes {', '.join(known)}")
        wanted[key].append(value)
    chosen = [
        variant
        for variant in variants
        if all(any(_has(variant, key, value) for value in values) for key, values in wanted.items())
    ]
    if not chosen:
        raise InputError("--select: no variant has all of these values together")
    return chosen


def with_dependants(variants: Sequence[Variant], ids: Collection[str]) -> set[str]:
    """The ids of these variants and of all that need them."""
    wanted = set(ids)
    for variant in variants:
        if wanted.intersection(variant.needs):
            wanted.add(variant.id)
    return wanted


def cover_pairs(variants: Sequence[Variant]) -> list[Variant]:
    """A small set in which every two values that meet in a variant still meet."""
    own = {key for variant in variants for key in variant.keys}
    keys = [*AXES, *sorted((own | {"platform"}) - set(AXES))]
    keys = [key for key in keys if len({variant.value(key) for variant in variants}) > 1]
    pairs: dict[str, set[object]] = {}
    brings: dict[str, set[str]] = {}
    for variant in variants:
        values = [(key, value) for key in keys if (value := variant.value(key)) is not None]
        pairs[variant.id] = set(itertools.combinations_with_replacement(values, 2)) or {None}
        brings[variant.id] = {variant.id}
        for need in pairs.keys() & variant.needs:
            pairs[variant.id] |= pairs[need]
            brings[variant.id] |= brings[need]

    def greedy(first: str) -> set[str]:
        chosen, left = set(brings[first]), set().union(*pairs.values()) - pairs[first]
        while left:
            best = max(pairs, key=lambda name: len(pairs[name] & left))
            chosen, left = chosen | brings[best], left - pairs[best]
        return chosen

    starts = list(pairs)[-(_GREEDY_EFFORT // (len(pairs) + 1) + 1) :]
    smallest = min(map(greedy, starts), key=len, default=set())
    return [variant for variant in variants if variant.id in smallest]


def families(variants: Sequence[Variant]) -> list[list[Variant]]:
    """The groups that must be built together, because their members need each other."""
    family: dict[str, set[str]] = {}
    for variant in variants:
        joined = {variant.id}.union(*(family[need] for need in variant.needs))
        family.update(dict.fromkeys(joined, joined))
    return list(group(variants, lambda variant: id(family[variant.id])).values())


def shard(variants: Sequence[Variant], index: int, count: int) -> list[Variant]:
    """Part `index` of `count`, from 1. The same variants give the same parts on any machine."""
    groups = sorted(families(variants), key=lambda family: (-len(family), family[0].id))
    parts: list[set[str]] = [set() for _ in range(min(count, len(groups)))]
    for family in groups:
        min(parts, key=len).update(variant.id for variant in family)
    mine = parts[index - 1] if index <= len(parts) else set()
    return [variant for variant in variants if variant.id in mine]


def _value(variant: Variant, key: str) -> str:
    return variant.id if key == "id" else variant.value(key) or ""


def _has(variant: Variant, key: str, typed: str) -> bool:
    value, wanted = _value(variant, key).lower(), typed.lower()
    if key == "mpi" and wanted == "nompi":
        wanted = "none"
    if key in ("id", "config"):
        return value in (wanted, wanted.removesuffix(".yaml"))
    # One config may build several values, and `3.12.* *_cpython` is Python 3.12.
    versions = (re.sub(r"(\.?\*)?( .*)?$", "", one) for one in value.split(","))
    by_prefix = key == "cuda" or (key == "python" and "." in wanted)
    wanted_version = wanted.removesuffix(".*")
    return wanted in (value, *value.split(",")) or any(
        one == wanted_version or (by_prefix and one.startswith(f"{wanted}.")) for one in versions
    )
