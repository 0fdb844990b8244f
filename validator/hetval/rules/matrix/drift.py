"""The conda and the Spack matrix of one set of packages, held against each other."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from hetval.groups import group
from hetval.knowledge.nvidia import parse_archs
from hetval.model.report import Finding, Place, Unchecked
from hetval.model.rule import Rule

MATRIX_DRIFT = Rule(
    "matrix-drift",
    "matrix",
    "The conda and the Spack pins disagree",
    "Where a folder has both conda recipes and a spack.yaml, they must name the same package "
    "versions, CUDA versions, compilers, MPIs and GPU architectures, or one group of users gets a "
    "build that the other's matrix never checked. `14` and `14.2` disagree. What one side doesn't "
    "pin is not compared, and what depends on a selector, a `when:` or an `exclude:` is reported "
    "as unchecked. It reads the files, and needs neither conda-build nor Spack.",
    "Make the same change in conda_build_config.yaml and spack.yaml, or in meta.yaml and "
    "package.py.",
)


CUDA, COMPILERS, MPIS = "CUDA versions", "compilers", "MPIs"

# A topic, one of its values (None if that is conditional), and the line that gives it.
Pinned = tuple[str, str | None, Place]


class _Pin(NamedTuple):
    """What one side builds for one topic. No values: it depends on something not known here."""

    side: str
    values: frozenset[str]
    place: Place


def pinned_architectures(cuda: str | None, archs: str | None, place: Place) -> Iterator[Pinned]:
    """Spack's `cuda_arch` can't tell machine code from PTX, so only the numbers are compared."""
    numbers = [None] if archs is None else [str(arch.number) for arch in parse_archs(archs)]
    yield from ((f"GPU architectures for CUDA {cuda}", value, place) for value in numbers)


def check_drift(sides: Mapping[str, Iterable[Pinned]]) -> Iterator[Finding | Unchecked]:
    """Compare the topics, such as `CUDA versions`, that two ecosystems both pin."""
    earlier: list[dict[str, _Pin]] = []
    for side, pinned in sides.items() if len(sides) > 1 else ():
        own = _by_topic(side, pinned)
        for other in earlier:
            for topic in (topic for topic in other if topic in own):
                yield from _compare(topic, other[topic], own[topic])
        earlier.append(own)


def _by_topic(side: str, pinned: Iterable[Pinned]) -> dict[str, _Pin]:
    pins = {}
    for topic, same in group(pinned, lambda item: item[0]).items():
        values = {value for _, value, _ in same}
        pins[topic] = _Pin(side, frozenset(() if None in values else map(str, values)), same[0][2])
    return pins


def _compare(topic: str, ours: _Pin, theirs: _Pin) -> Iterator[Finding | Unchecked]:
    if not (ours.values and theirs.values):
        why = f"{(theirs if ours.values else ours).place.file} leaves them open or conditional"
        yield Unchecked("matrix", f"drift in the {topic}", why)
    elif ours.values != theirs.values:
        extras = {a.side: a.values - b.values for a, b in ((ours, theirs), (theirs, ours))}
        only = "; ".join(f"only {side} has {_listed(own)}" for side, own in extras.items() if own)
        yield MATRIX_DRIFT.finding(
            "matrix",
            f"{ours.side} and {theirs.side} disagree on the {topic}: {only}",
            evidence=[f"{_where(pin.place)}: {_listed(pin.values)}" for pin in (ours, theirs)],
            fix=f"Give {_where(ours.place)} and {_where(theirs.place)} the same {topic}.",
            place=theirs.place,
        )


def _listed(values: frozenset[str]) -> str:
    return ", ".join(sorted(values))


def _where(place: Place) -> str:
    return f"{place.file}:{place.line}" if place.line else str(place.file)
