"""Spack's order of versions, and its ranges. A test holds both against Spack itself."""

import re
from typing import NamedTuple

_BRANCHES = ("stable", "nightly", "trunk", "head", "master", "main", "develop")  # above any number
_STAGES = ("alpha", "beta", "rc", "final")
_FINAL = (_STAGES.index("final"),)


class Version(NamedTuple):
    """Sorts as Spack does."""

    release: tuple[tuple[int, int, str], ...]
    stage: tuple[int, ...]


def parse(text: str) -> Version:
    """A git version, `git.REF=1.2`, counts as the version after its `=`."""
    words = re.findall(r"[0-9]+|[a-zA-Z]+", text.rpartition("=")[2])
    for place in (len(words) - 2, len(words) - 1):
        if place > 0 and words[place] in _STAGES and all(map(str.isdigit, words[place + 1 :])):
            stage = (_STAGES.index(words[place]), *map(int, words[place + 1 :]))
            return Version(tuple(map(_component, words[:place])), stage)
    return Version(tuple(map(_component, words)), _FINAL)


def is_branch(text: str) -> bool:
    """Whether it is `develop`, `main` or the like, whose next build may be of other source."""
    return any(word in _BRANCHES for word in re.findall(r"[a-zA-Z]+", text))


def admits(ranges: str, version: str) -> bool:
    """Whether a version satisfies what follows an `@`, such as `1.2:1.4,=2.0`."""
    return any(_within(one.strip(), parse(version)) for one in ranges.split(","))


def _component(word: str) -> tuple[int, int, str]:
    if word.isdigit():
        return 1, int(word), ""
    return (2, _BRANCHES.index(word), "") if word in _BRANCHES else (0, 0, word)


def _within(text: str, version: Version) -> bool:
    if "=" in text:
        return version == parse(text)
    low, colon, high = text.partition(":")
    if low and version < parse(low):
        return False
    top = parse(high if colon else low)
    if not top.release:
        return True
    # `:1.2` ends just before 1.3, so it takes in 1.2.9 and even 1.3rc1.
    if top.stage != _FINAL:
        return version < top._replace(stage=(top.stage[0], sum(top.stage[1:], len(top.stage) - 1)))
    kind, number, word = top.release[-1]
    after = (kind, number + 1, "") if kind else (0, 0, f"{word}\0")
    return version < Version((*top.release[:-1], after), _FINAL)
