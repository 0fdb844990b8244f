"""`hetval pin`: a package's versions in stores and build caches, and the ranges that they earn."""

import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise

from hetval.ecosystems.spack.builds import Build
from hetval.ecosystems.spack.comparisons import Comparer
from hetval.ecosystems.spack.directives import holds, named
from hetval.ecosystems.spack.lineage import comparable, likest
from hetval.ecosystems.spack.names import own_stores
from hetval.ecosystems.spack.places import published_in
from hetval.ecosystems.spack.splices import Recipe, unsound_splices
from hetval.ecosystems.spack.versions import is_branch
from hetval.errors import InputError, UnavailableError
from hetval.groups import distinct, group
from hetval.model.release import Succession
from hetval.model.report import Report, Unchecked
from hetval.rules.release.pin_history import admitted_guesses
from hetval.rules.release.ranges import is_proven_alike, splice_line


def walk(spec: str, places: Sequence[str], releases: int) -> tuple[list[Succession], Report]:
    """The steps between the last versions in one variant, and what their recipe gets wrong."""
    places = places or own_stores()
    builds = [b for place in places for b in published_in(place)]
    chosen, report = _one_variant(_matching(spec, builds, places), releases)
    steps, comparer = [], Comparer(builds)
    for old, new in pairwise(chosen):
        label = f"{new.name} {old.version} to {new.version}"
        print(f"Comparing {label}", file=sys.stderr)
        try:
            steps.append(comparer.succession(old, new))
        except (InputError, UnavailableError) as error:
            report += Report.incomplete(label, "its ABI", error)
    if len(steps) == len(chosen) - 1:
        recipe = Recipe(chosen[-1].name, chosen[-1].recipe)
        found = (f for b in chosen for f in unsound_splices(recipe, b, chosen, comparer))
        report += Report.of(distinct(found))
    return steps, report


def advise(history: Sequence[Succession], parts: int) -> Report:
    """The lines for dependants' recipes, and for the package's own."""
    newest = history[-1].new
    advice, splices = newest.repinned(parts), list(_splices(history))
    broke = [step.new.version for step in history if step.breaking]
    conflicts = [f'conflicts("^{newest.package}@{version}:")' for version in broke[-1:]]
    summary = [f"Recommended for what is built against {newest.version}: {advice.entry}"]
    summary += [f"For what works only before the last break: {line}" for line in conflicts]
    if splices:
        summary.append(f"Their symbols and types allow these in {newest.package}'s package.py:")
    guessed = admitted_guesses(history, parts, lambda stricter: f"have `{stricter.entry}`")
    return Report(
        findings=(guessed,) if guessed else (),
        summary=(*summary, *(f"  {line}" for line in splices)),
        details={
            "recipe": advice.recipe,
            "depends_on": advice.entry,
            "conflicts": conflicts,
            "can_splice": splices,
        },
    )


def _matching(spec: str, builds: Sequence[Build], places: Sequence[str]) -> list[Build]:
    answers = {build: holds(spec, build.node) for build in builds if build.name == named(spec)}
    if None in answers.values():
        raise InputError(f"{spec!r}: narrow it by version and variants only, as in 'mesh@1: +mpi'")
    if not any(answers.values()):
        raise InputError(f"there is no build of {spec!r} in {', '.join(places)}")
    return [build for build, matches in answers.items() if matches]


def _one_variant(builds: Sequence[Build], releases: int) -> tuple[list[Build], Report]:
    """Oldest first: the newest release's build, and the likest to it of each version before."""
    builds = [build for build in builds if not is_branch(build.version)] or builds
    newest, *rest = sorted(builds, key=lambda build: build.age, reverse=True)
    chosen, gaps = [newest], []
    for version, same in group(rest, lambda build: build.version).items():
        if version == newest.version or len(chosen) == releases:
            continue
        if alike := comparable(newest, same):
            chosen.append(likest(chosen[-1], alike))
        else:
            why = f"no build of it has the compiler, MPI, CUDA and processors of {newest.version}"
            gaps.append(Unchecked(f"{newest.name} {version}", "its ABI", why))
    return chosen[::-1], Report.of(gaps)


def _splices(history: Sequence[Succession]) -> Iterator[str]:
    """Each version may stand in for those that an unbroken chain of proven steps leads from."""
    behind: dict[str, list[str]] = {}
    for step in filter(is_proven_alike, history):
        older = behind[step.new.version] = [*behind.get(step.old.version, ()), step.old.version]
        yield splice_line(step.new.package, older, step.new.version)
