"""The conda and the Spack matrix of one set of packages, held against each other."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from hetval.model.recipe import Place
from hetval.model.report import Finding, Unchecked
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


@dataclass(frozen=True)
class Pin:
    """What one side builds for one topic. No values: it depends on something not known here."""

    values: frozenset[str]
    place: Place


def check_drift(
    conda: Mapping[str, Pin], spack: Mapping[str, Pin]
) -> Iterator[Finding | Unchecked]:
    """Compare the topics, such as `CUDA versions`, that both sides pin."""
    for topic in (topic for topic in conda if topic in spack):
        ours, theirs = conda[topic], spack[topic]
        if not (ours.values and theirs.values):
            where = (theirs if ours.values else ours).place.file
            yield Unchecked(
                "matrix", f"drift in the {topic}", f"{where} leaves them open or conditional"
            )
        elif ours.values != theirs.values:
            sides = (("conda", ours.values - theirs.values), ("Spack", theirs.values - ours.values))
            only = "; ".join(f"only {side} has {_listed(extra)}" for side, extra in sides if extra)
            yield MATRIX_DRIFT.finding(
                "matrix",
                f"conda and Spack disagree on the {topic}: {only}",
                evidence=[f"{_where(pin.place)}: {_listed(pin.values)}" for pin in (ours, theirs)],
                fix=f"Give {_where(ours.place)} and {_where(theirs.place)} the same {topic}.",
                file=theirs.place.file,
                line=theirs.place.line,
            )


def _listed(values: frozenset[str]) -> str:
    return ", ".join(sorted(values))


def _where(place: Place) -> str:
    return f"{place.file}:{place.line}" if place.line else str(place.file)
