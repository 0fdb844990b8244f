"""Gather what `package-regression` judges, and hold a build's numbers against the channel's."""

import contextlib
from collections.abc import Iterator, Sequence

from hetval.analysis.loading.specs import spec_name
from hetval.ecosystems.conda.contents import contents_of
from hetval.ecosystems.conda.lineage import Lineage
from hetval.ecosystems.conda.published import OFFSET, Build
from hetval.ecosystems.conda.solver import Solver
from hetval.errors import UnavailableError
from hetval.groups import distinct, group, reachable
from hetval.model.release import Repackaging
from hetval.model.report import Finding
from hetval.rules.release.lost_files import unversioned
from hetval.rules.release.numbering import lower_build_number, lower_version, name_taken


def numbering(line: Lineage) -> Iterator[Finding]:
    """Whether users would get this build if it were published."""
    new, name = line.new.record, line.new.name
    if line.is_out:
        return
    if later := distinct(
        str(b.record.version) for b in line.published if b.record.version > new.version
    ):
        rebuild = any(old.record.version == new.version for old in line.published)
        yield lower_version(name, str(new.version), later, rebuild)
    last = line.predecessor
    if last and last.same_variant and _outranks(last.build, line.new):
        old = last.build.record
        yield lower_build_number(name, old.build_number, new.build_number, old.file_name)
    elif any(
        (b.record.subdir, b.record.file_name) == (new.subdir, new.file_name) for b in line.published
    ):
        yield name_taken(name, f"{new.subdir}/{new.file_name}", new.build_number + 1)


def _outranks(old: Build, new: Build) -> bool:
    """Under another offset, a build with other words in its string may be meant to come first."""
    was, now = old.record.build_number, new.record.build_number
    comparable = old.label == new.label or was // OFFSET == now // OFFSET
    return old.record.version == new.record.version and was > now and comparable


def dependencies_among(build: Build, outputs: Sequence[Build]) -> list[Build]:
    """The outputs that installing it brings."""
    by_name = group(outputs, lambda output: output.name)

    def needs(one: Build) -> list[Build]:
        return [other for spec in one.record.depends for other in by_name.get(spec_name(spec), ())]

    return reachable([build], needs)[1:]


def new_dependencies(old: Build, new: Build, known: Sequence[Build], solver: Solver) -> list[Build]:
    """The newest build of each package that it didn't depend on, if files have left it."""
    if contents_of(old).files <= contents_of(new).files:
        return []
    seen = {*map(spec_name, old.record.depends), *(build.name for build in known)}
    found = []
    for spec in new.record.depends:
        if spec_name(spec) not in seen and not spec.startswith("__"):
            with contextlib.suppress(UnavailableError):  # then the files count as gone
                found += [Build(record) for record in solver.search(spec)[-1:]]
    return found


def repackaging(
    old: Sequence[Build], new: Sequence[Build], brought: Sequence[Build]
) -> Repackaging:
    """Each side is the package, followed by the other outputs of its recipe."""
    (before, *old_outputs), (after, *new_outputs) = map(contents_of, old), map(contents_of, new)
    return Repackaging(
        before, after, tuple(old_outputs), tuple(new_outputs), tuple(map(contents_of, brought))
    )


def holders(change: Repackaging, brought: Sequence[Build]) -> tuple[Build, ...]:
    """The dependencies that now hold libraries or headers which the package had."""
    left = set(map(unversioned, change.old.files - change.new.files))
    left = {file for file in left if file.startswith(("lib/lib", "include/"))}
    pairs = zip(brought, change.brought, strict=True)
    return tuple(build for build, held in pairs if left.intersection(map(unversioned, held.files)))
