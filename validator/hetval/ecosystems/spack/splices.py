"""A package.py's `can_splice` lines, held against the builds that they speak of."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hetval.ecosystems.spack.builds import Build
from hetval.ecosystems.spack.comparisons import Comparer
from hetval.ecosystems.spack.directives import Directive, applies, directives, holds
from hetval.ecosystems.spack.lineage import comparable, likest
from hetval.errors import InputError
from hetval.groups import group
from hetval.model.report import Finding, Place
from hetval.rules.release.ranges import unsound_splice


class Recipe(NamedTuple):
    """A package.py: the one in the repository, or else the one that a build ships."""

    package: str
    text: str
    file: str | None = None

    def directives(self, name: str) -> list[Directive]:
        """Its calls of this name."""
        try:
            return directives(self.text, name)
        except ValueError as error:
            raise InputError(f"{self.package}'s package.py can't be read: {error}") from error

    def place(self, directive: Directive) -> Place:
        """Where to edit it."""
        return Place(self.file, directive.line if self.file else None)


def unsound_splices(
    recipe: Recipe, build: Build, others: Sequence[Build], comparer: Comparer
) -> Iterator[Finding]:
    """Try the build in the place of each version that a line names, and each in its place."""
    lines = [line for line in recipe.directives("can_splice") if line.spec]
    versions = group(comparable(build, others) if lines else (), lambda b: (b.name, b.version))
    for line in lines:
        for same in versions.values():
            for old, new in _admitted(line, build, same):
                if (step := comparer.succession(old, new)).breaking:
                    certain = bool(applies(line, new.node) and holds(line.spec, old.node))
                    yield unsound_splice(step, line.text, recipe.place(line), certain=certain)


def _admitted(line: Directive, build: Build, others: list[Build]) -> Iterator[tuple[Build, Build]]:
    def admits(old: Build, new: Build) -> bool:
        answers = applies(line, new.node), holds(line.spec, old.node)
        return new.name == build.name and False not in answers and _match(line, old, new)

    if replaced := [other for other in others if admits(other, build)]:
        yield likest(build, replaced), build
    if replacing := [other for other in others if admits(build, other)]:
        yield build, likest(build, replacing)


def _match(line: Directive, old: Build, new: Build) -> bool:
    """Whether they agree in its `match_variants`, which takes only those with a single value."""
    was, now = old.node["parameters"], new.node["parameters"]
    names = (name for name in was.keys() & now.keys() if {name, "*"}.intersection(line.matched))
    return all(was[name] == now[name] or isinstance(now[name], list) for name in names)
