"""`cpu-baseline`: a binary needs instructions that the processor, or its metadata, lacks."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from hetval.analysis.excuses.per_cpu_build import PER_CPU_BUILD
from hetval.groups import distinct, group
from hetval.knowledge import x86
from hetval.model.binary import Binary, CorruptBinaryError
from hetval.model.report import Unchecked
from hetval.model.rule import Fault, Result, Rule
from hetval.model.scene import Scene
from hetval.model.target import Package

if TYPE_CHECKING:
    from hetval.analysis.cpu.judge import Judge, Misfit

CPU_BASELINE = Rule(
    "cpu-baseline",
    "package",
    "It needs instructions that the machine, or its package's metadata, doesn't promise",
    "On an older processor it stops with `Illegal instruction`, or the loader says `CPU ISA level "
    "is lower than required`. An x86-64 program or library is judged by its GNU property note, by "
    "the compiler options that it records, and by its decoded code. Code that it chooses after "
    "asking the processor is not reported. It is held against each machine of `--on`, and against "
    "the microarchitecture that its package declares. A conda package that declares none is "
    "installed on any processor, so it may not need AVX or anything later.",
    "Build with -march set to the oldest processor that must run it, such as x86-64-v2. Look for "
    "-march=native, -xHost or -mavx2 in the build's own flags. To keep faster code for newer "
    "processors, choose it at run time, as `target_clones` does.",
)
_UNASKED = 1 << 20  # the bytes that are decoded of a package that declares nothing


def check(scene: Scene) -> Iterator[Result]:
    """Hold each package against the processor that it declares. Machines have their own rule."""
    packager = scene.target.packager
    declared = {p: found for p in scene.target.packages if (found := packager.declared_cpu(p))}
    own, is_told = scene.target.package, any(x.features for x in scene.target.machines)
    if own and own not in declared and packager.declares_cpu and not is_told:
        yield from _undeclared(scene, own)
    owned = group(scene.binaries, scene.owner) if declared else {}
    if not (packages := [package for package in declared if package in owned]):
        return
    from hetval.analysis.cpu.judge import Judge  # late: it loads the decoder

    judge = Judge(scene, frozenset().union(*(x86.lacking(declared[p][1]) for p in packages)))
    for package in packages:
        spec, lacking = declared[package][0], x86.lacking(declared[package][1])
        for binary in owned[package]:
            try:
                misfit = judge.misfit(binary, lacking)
            except CorruptBinaryError as error:
                yield Unchecked(scene.subject(binary), "instruction sets", str(error), True)
                continue
            if misfit:
                yield _unpromised(scene, binary, misfit, f"`{spec}`")
    yield from sampled(judge)


def _undeclared(scene: Scene, package: Package) -> Iterator[Result]:
    """Nobody asked, so only what looks suspect is decoded, and only what surely runs is told."""
    from hetval.analysis.cpu.glance import may_exceed_v2

    lacking, judge = x86.lacking(x86.LEVELS[2]) - x86.BY_HAND, None
    for binary in scene.binaries:
        try:
            if not may_exceed_v2(binary):
                continue
            from hetval.analysis.cpu.judge import Judge  # late: it loads the decoder

            judge = judge or Judge(scene, lacking, _UNASKED)
            misfit, needs = judge.misfit(binary, lacking), judge.needs(binary)
        except CorruptBinaryError as error:
            yield Unchecked(scene.subject(binary), "instruction sets", str(error), True)
            continue
        if misfit and (needs.certain or needs.noted):
            if not misfit.excuse and (named := x86.TUNED.search(f"{package.name} {package.build}")):
                why = f"its package is named for {named[0]}, so its users may choose it"
                misfit = misfit._replace(excuse=PER_CPU_BUILD, why=why)
            yield _unpromised(scene, binary, misfit, "its package's metadata")


def _unpromised(scene: Scene, binary: Binary, misfit: "Misfit", promise: str) -> Result:
    level = x86.level_of(misfit.sets)
    more = scene.target.packager.also("raise-cpu", level=level) if level else ""
    return result(scene, binary, misfit, f"{promise} doesn't promise", more)


def result(
    scene: Scene, root: Binary, misfit: "Misfit", lacks: str, more: str = "", who: str = "it"
) -> Result:
    """What is said of `root`. `who` is the binary that misfits, and `more` follows the fix."""
    subject, excuse = scene.subject(root), misfit.excuse
    excused = excuse and excuse.grant(subject, CPU_BASELINE.name, misfit.why, proven=misfit.proven)
    if excused and misfit.proven:
        return excused
    level = x86.level_of(misfit.sets)
    names = ", ".join(misfit.sets) + (f" (x86-64-v{level})" if level else "")
    finding = CPU_BASELINE.finding(
        subject,
        f"{who} {'may need' if excused else 'needs'} instructions that {lacks}: {names}",
        evidence=[f"{subject}: {line}" for line in _evidence(misfit.sets)],
        fix=CPU_BASELINE.remedy + more,
    )
    if excused:
        finding = replace(finding, evidence=(*finding.evidence, misfit.why))
    return Fault(finding, (scene.owner(root), lacks, level, who), excused)


def sampled(judge: "Judge") -> Iterator[Unchecked]:
    """Say so, if some binaries were too large to be decoded whole."""
    if count := len(judge.sampled):
        size = f"{judge.most >> 10:,} KiB"
        why = f"of {count} large {'binaries' if count > 1 else 'binary'}, {size} each were decoded"
        yield Unchecked(judge.scene.target.label, "rare instructions", why)


def _evidence(sets: Mapping[str, str]) -> Iterable[str]:
    by_reason = group(sets, sets.__getitem__)
    return distinct(f"{', '.join(names)}: {why}" for why, names in by_reason.items())
