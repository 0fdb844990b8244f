"""One build cache's view of a release."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from pathlib import Path

from hetval.ecosystems.base import LAST_ABI
from hetval.ecosystems.spack import directives, versions
from hetval.ecosystems.spack.builds import Build, folder_names
from hetval.ecosystems.spack.comparisons import Comparer
from hetval.ecosystems.spack.lineage import Predecessor, predecessor, telling_options
from hetval.ecosystems.spack.prefix import spec_name
from hetval.ecosystems.spack.splices import Recipe, unsound_splices
from hetval.errors import InputError, UnavailableError
from hetval.findings.ledger import settle
from hetval.groups import distinct, group
from hetval.model.abi import Snapshot
from hetval.model.release import Succession
from hetval.model.report import Finding, Place, Report, Unchecked
from hetval.model.variant import Variant
from hetval.rules.release import gate as rules
from hetval.rules.release.ranges import is_proven_alike, splice_line, untried_dependant

_NEW_VARIANT = "this variant is new, so it was held against the likest published one"
_FOREIGN = "comes from another repository, and its dependants are held to it by hash"


class Gate:
    """`built` has each variant's own build, and then the dependencies that come with it."""

    def __init__(
        self,
        published: Sequence[Build],
        built: Mapping[str, Sequence[Build]],
        matrix: Sequence[Variant],
    ):
        self._built, self._matrix = built, matrix
        self._published = {build.hash: build for build in published}
        self._own = {build.hash: build for builds in built.values() for build in builds}
        self._named = group((self._own | self._published).values(), lambda build: build.name)
        self._comparer = Comparer([*published, *self._own.values()])
        self._steps: dict[str, Succession] = {}  # by the new build's hash, within a variant

    def check(self, variants: Sequence[Variant]) -> Report:
        """Each variant's spec, and each dependency that would be published with it."""
        report, roots = Report(), {builds[0].hash for builds in self._built.values()}
        for variant in variants:
            root, *below = self._built[variant.id]
            for build in (
                root,
                *(b for b in below if b.hash not in roots | self._published.keys()),
            ):
                try:
                    found = (
                        self._root(variant, root) if build is root else self._below(variant, build)
                    )
                except (UnavailableError, InputError) as error:
                    found = Report.incomplete(build.name, LAST_ABI, error)
                report += found.in_variant(variant.id)
        for same in group(variants, lambda v: (v.package, v.version)).values():
            report += self._account(same)
        return report

    def snapshots(
        self, variants: Sequence[Variant]
    ) -> Iterator[tuple[Variant, Snapshot, Snapshot]]:
        """The two sides of each variant's own comparison."""
        for variant in variants:
            new = self._built[variant.id][0]
            if last := self._predecessor(new, telling_options(variant, self._matrix)):
                yield variant, self._comparer.snapshot(last.build), self._comparer.snapshot(new)

    def _root(self, variant: Variant, new: Build) -> Report:
        if last := self._predecessor(new, telling_options(variant, self._matrix)):
            found = self._judge(variant, last, new)
            return found if last.same_variant else _as_risks(found, _NEW_VARIANT)
        subject = variant.id if self._published.keys() & self._hashes(new.name) else new.name
        gap = Unchecked(subject, LAST_ABI, "the build cache has no earlier build of it")
        return Report.of([*self._splices(variant, new), gap])

    def _below(self, variant: Variant, new: Build) -> Report:
        """No spec says which variant a dependency is, so each of its switches does."""
        switches = {key for key, value in new.node["parameters"].items() if isinstance(value, bool)}
        last = self._predecessor(new, switches)
        if not last or directives.is_runtime(new.recipe):  # that follows the compiler's releases
            return Report()
        found = self._judge(variant, last, new)
        if new.node["namespace"] != self._built[variant.id][0].node["namespace"]:
            return _as_risks(found, f"{spec_name(new.node)} {_FOREIGN}")
        return found if last.same_variant else _as_risks(found, _NEW_VARIANT)

    def _hashes(self, name: str) -> set[str]:
        return {build.hash for build in self._named[name]}

    def _predecessor(self, new: Build, telling: Set[str]) -> Predecessor | None:
        """One that is out already is held against the version before it. A run may bring that."""

        def counts(old: Build) -> bool:
            return old.age[0] < new.age[0] or not (
                new.hash in self._published or old.hash in self._own
            )

        return predecessor(new, filter(counts, self._named[new.name]), telling)

    def _judge(self, variant: Variant, last: Predecessor, new: Build) -> Report:
        step = self._comparer.succession(last.build, new, Place(_recipe(variant, new).file))
        if last.same_variant:
            self._steps[new.hash] = step
        loose = [*self._splices(variant, new), *self._dependants(variant, step, new)]
        results = rules.judge(step, lambda _: (f for f in loose if isinstance(f, Finding)))
        gaps = [gap for gap in loose if isinstance(gap, Unchecked)]
        return Report(excused=step.comparison.excused) + settle([*results, *gaps])

    def _splices(self, variant: Variant, new: Build) -> Iterator[Finding | Unchecked]:
        recipe = _recipe(variant, new)
        lines = recipe.directives("can_splice")
        names = distinct(directives.named(line.spec) for line in lines if line.spec)
        others = [build for name in names for build in self._named.get(name, ())]
        yield from unsound_splices(recipe, new, others, self._comparer)
        for line in (line for line in lines if not line.spec):
            yield Unchecked(new.name, line.text, "its spec is computed, and the recipe is not run")

    def _dependants(self, variant: Variant, step: Succession, new: Build) -> Iterator[Finding]:
        """The published packages that link the old release, and that nobody built with the new."""
        if not step.breaking or step.old.version == step.new.version:
            return
        everything = (self._published | self._own).values()
        users = group(everything, lambda build: _linked_version(build, new.name))
        tried = {build.name for build in users.get(new.version, ())}
        for name, builds in group(users.get(step.old.version, ()), lambda b: b.name).items():
            if name not in tried:
                user = max(builds, key=lambda build: build.age)
                recipe = _recipe(variant, user)
                if line := _admitting(recipe, user, new):
                    yield untried_dependant(step, name, line.text, recipe.place(line))

    def _account(self, variants: Sequence[Variant]) -> Report:
        """What one release was compared with, and the `can_splice` that all its variants earn."""
        name, version = variants[0].package, variants[0].version
        steps = [s for v in variants if (s := self._steps.get(self._built[v.id][0].hash))]
        lines = [
            f"Compared {len(same)} of {len(variants)} builds of {name} with {old}."
            for old, same in group(steps, lambda step: step.old.version).items()
        ]
        proven = (
            len(lines) == 1 and len(steps) == len(variants) and all(map(is_proven_alike, steps))
        )
        if proven and steps[0].old.version != version and not versions.is_branch(version):
            line = splice_line(name, [steps[0].old.version], version)
            lines.append(f"Their symbols and types allow this in package.py: {line}")
        why = "with Spack, only the libraries' ABI is held against the last release"
        gaps = [Unchecked(name, "lost files and variants", why)] if steps else []
        return Report(unchecked=tuple(gaps), summary=tuple(lines))


def _recipe(variant: Variant, build: Build) -> Recipe:
    """The concretizer reads today's recipe, so the repository's goes before the shipped one."""
    own = Path(variant.recipe)
    for file in (own.parent.parent / folder / own.name for folder in folder_names(build.name)):
        if file.is_file():
            return Recipe(build.name, file.read_text("utf-8", "replace"), str(file))
    return Recipe(build.name, build.recipe)


def _linked_version(build: Build, name: str) -> str:
    edges = (edge for edge in build.node.get("dependencies", ()) if edge["name"] == name)
    linked = (e for e in edges if "link" in (e.get("type") or e["parameters"]["deptypes"]))
    return next((str(build.spec.nodes[edge["hash"]]["version"]) for edge in linked), "")


def _admitting(recipe: Recipe, user: Build, new: Build) -> directives.Directive | None:
    """The user's `depends_on` for the new build, unless that or a `conflicts` keeps it out."""

    def lines(name: str) -> list[directives.Directive]:
        found = (
            x for x in recipe.directives(name) if directives.applies(x, user.node) is not False
        )
        return [x for x in found if directives.named((x.spec or "").lstrip("^")) == new.name]

    needs = lines("depends_on")
    barred = any(directives.holds(line.spec, new.node) is False for line in needs) or any(
        directives.holds(str(line.spec).lstrip("^"), new.node) for line in lines("conflicts")
    )
    return None if barred or not needs else needs[0]


def _as_risks(report: Report, why: str) -> Report:
    findings = (
        replace(f, severity="warning", evidence=(*f.evidence, why)) if f.severity == "error" else f
        for f in report.findings
    )
    return replace(report, findings=tuple(findings))
