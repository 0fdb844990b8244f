"""The little that rules need from a dependency's spec, without the cost of importing a solver."""

import functools
import operator
import re

from hetval import patterns

Release = tuple[int, ...]

_SPEC = patterns.lazy(r"\s*(?:\S*::)?([\w.+-]*)\s*(.*)", re.DOTALL)
_KEYED_VERSION = patterns.lazy(r"""[\[,]\s*version\s*=\s*(["']?)([^"'\]]*?)\1\s*[,\]]""")
_TERM = patterns.lazy(r"([<>=!]=|[<>=])?(\d{1,9}(?:\.\d{1,9}){0,3})(?:(\.?\*)|(a0))?")
_COMPARISONS = {
    "<": operator.lt, "<=": operator.le, "==": operator.eq,
    ">": operator.gt, ">=": operator.ge, "!=": operator.ne,
}  # fmt: skip
_LOWER = patterns.lazy(r"(?:>=|>|==|=|~=)?(\d{1,9}(?:\.\d{1,9})*)")


@functools.cache
def spec_name(spec: str) -> str:
    """`libgcc` for `libgcc >=14`."""
    return _parts(spec)[0].lower()


@functools.cache
def lower_bound(spec: str) -> Release:
    """The oldest release that a spec admits; empty if it admits all."""
    return min(max(map(_release, terms)) for terms in _choices(spec))


def admits(spec: str, release: Release) -> bool:
    """Whether a release meets a spec. A term that is not plain numbers shuts none out."""
    return any(all(_meets(release, term) for term in terms) for terms in _choices(spec))


def is_exact(spec: str) -> bool:
    """Whether it names one version, as the outputs of one recipe do for each other."""
    return bool(re.fullmatch(r"(==)?\d[\w.+]*( \S+)?", _parts(spec)[1].strip()))


def dotted(release: Release) -> str:
    """`2.17` for (2, 17)."""
    return ".".join(map(str, release))


def _choices(spec: str) -> list[list[str]]:
    constraint = re.sub(r"(?<=[<>=,|~])\s+|\s+(?=[,|])", "", _parts(spec)[1]).partition(" ")[0]
    return [choice.split(",") for choice in constraint.split("|")]


def _meets(release: Release, term: str) -> bool:
    if not (match := _TERM.fullmatch(term)):
        return True
    how, bound = match[1] or "==", _release(match[2])
    if how == "=" or (match[3] and how in ("==", "!=")):
        return ((*release, 0, 0)[: len(bound)] == bound) != (how == "!=")
    # `9.0a0` comes just before 9.0.
    ours, theirs = ((*numbers, 0, 0, 0)[:4] for numbers in (release, bound))
    return bool(_COMPARISONS[how]((*ours, 0), (*theirs, -bool(match[4]))))


def _release(term: str) -> Release:
    match = _LOWER.match(term)
    return tuple(map(int, match[1].split("."))) if match else ()


def _parts(spec: str) -> tuple[str, str]:
    match = _SPEC.match(spec)
    assert match  # every part of the pattern is optional
    keyed = _KEYED_VERSION.search(match[2])
    return match[1], keyed[2] if keyed else match[2]
