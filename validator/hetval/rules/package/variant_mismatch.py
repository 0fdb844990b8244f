"""`variant-mismatch`: the binaries are not what their variant claims."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from hetval.analysis.excuses.optional_plugin import OPTIONAL_PLUGIN
from hetval.analysis.excuses.other_language import OTHER_LANGUAGE, other_language
from hetval.analysis.loading import roles
from hetval.analysis.loading.mpi import kind_of
from hetval.analysis.loading.specs import lower_bound, spec_name
from hetval.binary import calls
from hetval.knowledge import mpi
from hetval.knowledge.providers import provider_of_library, provider_of_symbol
from hetval.knowledge.system import cuda_major
from hetval.model.binary import Binary
from hetval.model.report import Finding, Severity, Unchecked
from hetval.model.rule import Result, Rule
from hetval.model.scene import Process, Scene
from hetval.model.target import Claims, Package

VARIANT_MISMATCH = Rule(
    "variant-mismatch",
    "package",
    "A binary is not what its variant claims: compiler, CUDA major or MPI",
    "Users choose a variant by its name, and the solver trusts its dependencies. The claim comes "
    "from the variant that was built, from `--cuda`, `--mpi` and `--compiler`, or from the "
    "package's build string, dependencies or Spack spec. A build string that names CUDA or MPI on "
    "a package that uses neither is a warning, since a recipe's outputs share one.",
    "Make the build use the variant's compiler, CUDA and MPI, rather than the first that it finds.",
)

_MARKS = {"intel": rb"Intel\(R\)", "clang": rb"clang version", "gcc": rb"GCC: "}
_COMPILERS = {"icx": "intel", "oneapi": "intel", "llvm": "clang", "gnu": "gcc"}
_CUDA_OFF = "Turn CUDA off in this variant's build, rather than leaving it to be detected."


class _Claim(NamedTuple):
    value: str
    source: str  # who says so
    unused: Severity | None  # how bad it is if nothing uses it


def check(scene: Scene) -> Iterator[Result]:
    """Hold each package's binaries against what is claimed of them."""
    groups: dict[Package | None, list[Process]] = {}
    for process in scene.processes:
        owner = None if scene.target.claims != Claims() else scene.owner(process.root)
        groups.setdefault(scene.target.package or owner, []).append(process)
    for package, processes in groups.items():
        for axis, judge in (("cuda", _cuda), ("mpi", _mpi), ("compiler", _compiler)):
            if claim := _claim(scene, package, axis):
                yield from judge(scene, claim, processes)
    yield from _unlinked(scene)


def _unlinked(scene: Scene) -> Iterator[Result]:
    """An archive or an object shows that it uses CUDA, but not which libraries it will get."""
    unlinked = [binary for binary in scene.binaries if binary.kind in ("archive", "object")]
    for axis in ("cuda", "mpi", "compiler") if unlinked else ():
        claim = _claim(scene, scene.target.package, axis)
        if claim and (axis, claim.value) == ("cuda", "none"):
            signs = ((b, _sign_of_cuda(member)) for b in unlinked for member in b.members or (b,))
            wrong = {binary: sign for binary, sign in signs if sign}
            yield from _finding(scene, claim, "no CUDA", "it uses CUDA", wrong, _CUDA_OFF)
        elif claim and not scene.processes:
            yield Unchecked(scene.target.label, axis, "it has only archives or objects")


def _claim(scene: Scene, package: Package | None, axis: str) -> _Claim | None:
    if value := getattr(scene.target.claims, axis):
        return _Claim(value, "the variant", None if scene.target.unsolved else "error")
    if package is None:
        return None
    if value := getattr(package.claims, axis):
        source = scene.target.packager.say("claim", package=package.name, build=package.build)
        if scene.target.packager.claims_bind:
            return _Claim(value, source, "error")
        is_whole = scene.target.package and not scene.target.unsolved
        return _Claim(value, source, "warning" if is_whole else None)
    for spec in package.depends:
        name, source = spec_name(spec), f"{package.name}'s dependency `{spec}`"
        if axis == "mpi" and mpi.family_of_package(name):
            return _Claim(name, source, None)
        oldest = lower_bound(spec) if axis == "cuda" and name == "cuda-version" else ()
        if oldest and re.search(rf"<{oldest[0] + 1}(\.0\w*)?$|<{oldest[0]}\.|\.\*", spec):
            return _Claim(str(oldest[0]), source, None)
    return None


def _cuda(scene: Scene, claim: _Claim, processes: Sequence[Process]) -> Iterator[Result]:
    major = claim.value.partition(".")[0]
    fix = "Point CUDACXX and CUDAToolkit_ROOT at the variant's toolkit, in a clean build folder."
    if major == "none":
        wrong = {p.root: sign for p in processes if (sign := _sign_of_cuda(p.root))}
        for plugin in [binary for binary in wrong if roles.is_private(binary, scene.target)]:
            why = f"it {wrong[plugin]}, but is private"
            excused = OPTIONAL_PLUGIN.grant(scene.subject(plugin), VARIANT_MISMATCH.name, why)
            own = {plugin: wrong.pop(plugin)}
            for item in _finding(scene, claim, "no CUDA", "a plugin uses it", own, _CUDA_OFF):
                yield scene.fault(plugin, item, excused)
        yield from _finding(scene, claim, "no CUDA", "it uses CUDA", wrong, _CUDA_OFF)
        return
    uses = ((p.root, *use) for p in processes for use in _majors(scene, p.root, claim))
    others = [(binary, sign, used) for binary, sign, used in uses if used != major]
    if others:
        wrong = {binary: sign for binary, sign, _ in others}
        yield from _finding(
            scene, claim, f"CUDA {major}", f"it uses CUDA {others[0][2]}", wrong, fix
        )
    elif claim.unused and not _uses_cuda(scene, processes):
        finding = _unused(scene, claim, f"CUDA {claim.value}", processes)
        if not any(_names_cuda(process.root) for process in processes):
            yield finding
        elif finding.severity == "error":
            message = f"{finding.message}, unless one opens the CUDA library that it names"
            yield replace(finding, message=message, severity="warning")


def _majors(scene: Scene, binary: Binary, claim: _Claim) -> list[tuple[str, str]]:
    """The CUDA majors that it was built with, and how each shows."""
    linked = [(f"needs {name}", major) for name in binary.needed if (major := cuda_major(name))]
    if linked or not claim.unused:
        return linked
    # With a static cudart, only its kernels tell. Older ones may come from a static library.
    images = (image for unit in scene.fatbins(binary) for image in unit.images)
    majors = [image.cuda[0] for image in images if image.arch.portable and image.cuda[0]]
    if section := binary.section(".nv_fatbin"):
        majors += map(int, re.findall(rb"tools, release (\d\d)\.", section.data[: 1 << 20]))
    newest = max(majors, default=0)
    return [(f"holds GPU code from CUDA {newest}", str(newest))] if newest else []


def _uses_cuda(scene: Scene, processes: Sequence[Process]) -> bool:
    if any(map(_sign_of_cuda, _loaded(scene, processes))):
        return True
    named = (p.root for p in processes if _names_cuda(p.root) and calls.can_read(p.root))
    return any(f.name == "cudaGetLastError" for binary in named for f in calls.functions(binary))


def _names_cuda(binary: Binary) -> bool:
    """A static cudart, like a program that opens CUDA on demand, holds the name of a library."""
    text = binary.section(".rodata")
    return bool(text and re.search(rb"libcuda(rt)?\.so|libnvrtc", text.data))


def _sign_of_cuda(binary: Binary) -> str:
    for name in binary.needed:
        provider = provider_of_library(name)
        if provider and provider.family == "cuda":
            return f"needs {name}"
    if {".nv_fatbin", "__nv_relfatbin"} & set(binary.section_names):
        return "holds GPU code"
    wanted = binary.imported.starting("cu")
    owned = ((name, provider_of_symbol(name)) for name in wanted)  # LAPACK has cunmqr_
    return next(
        (f"calls {name}" for name, by in owned if by and by.family in ("cuda", "cudnn")), ""
    )


def _mpi(scene: Scene, claim: _Claim, processes: Sequence[Process]) -> Iterator[Finding]:
    family = mpi.family_of_package(claim.value)
    if family is None and claim.value not in ("none", "nompi"):
        return
    allowed = (family, "abi") if family else ()  # every MPI has the standard ABI too
    links = ((p.root, x, kind_of(x)) for p in processes for x in p.direct if "blacs" not in x.name)
    others = [(root, x, kind) for root, x, kind in links if kind and kind.family not in allowed]
    if others:
        # Any MPI contradicts `nompi`. Of one that is here, the name only suggests the family; of
        # one that is not, the NEEDED entry proves that the variant's own MPI won't do.
        sure = [item for item in others if item[2].proven or not family or not item[1].found]
        wrong = {root: f"needs {link.name}" for root, link, _ in sure or others}
        actual = f"it uses {mpi.TITLES[(sure or others)[0][2].family]}"
        fix = "Point MPI_HOME or MPI_C_COMPILER at the variant's MPI, or turn MPI off without one."
        for item in _finding(scene, claim, claim.value if family else "no MPI", actual, wrong, fix):
            yield item if sure else replace(item, severity="warning")
    elif family and claim.unused and not any(map(_uses_mpi, _loaded(scene, processes))):
        yield _unused(scene, claim, claim.value, processes)


def _uses_mpi(binary: Binary) -> bool:
    return (
        "PMPI_Init" in binary.export_names
        or any(map(mpi.family_of_library, binary.needed))
        or any(name.lower().startswith(("mpi_", "pmpi_")) for name in binary.imported)
    )


def _compiler(scene: Scene, claim: _Claim, processes: Sequence[Process]) -> Iterator[Result]:
    wanted = _COMPILERS.get(claim.value, claim.value)
    if wanted == "none":
        return
    marks = {p.root: mark for p in processes if (mark := _compiler_of(p.root))}
    if wanted not in _MARKS or not marks:
        why = "no binary says who compiled it" if wanted in _MARKS else f"{wanted} leaves no mark"
        yield Unchecked(scene.target.label, "compiler", why)
        return
    wrong = {binary: mark for binary, mark in marks.items() if mark != wanted}
    for binary, (sign, proven) in [(b, found) for b in wrong if (found := other_language(b))]:
        why = f"it has the mark of {wrong.pop(binary)}, and {sign}"
        yield OTHER_LANGUAGE.grant(scene.subject(binary), VARIANT_MISMATCH.name, why, proven=proven)
    if wanted == "gcc" and len(wrong) < len(marks):
        for binary, mark in wrong.items():
            why = f"it has the mark of {mark}, which a static library may have brought along"
            yield Unchecked(scene.subject(binary), "compiler", why)
        return
    yield from _finding(
        scene,
        claim,
        claim.value,
        f"it was compiled by {next(iter(wrong.values()), '')}",
        {binary: f"has the mark of {mark} in .comment" for binary, mark in wrong.items()},
        "Set CC and CXX in the build script itself: another compiler's activation may have "
        "overwritten them.",
    )


def _compiler_of(binary: Binary) -> str | None:
    """GCC's start files leave its mark on everything, so any other mark comes first."""
    comment = binary.section(".comment")
    if not comment:
        return None
    found = next((name for name, mark in _MARKS.items() if re.search(mark, comment.data)), None)
    providers = map(provider_of_library, binary.needed)
    return "intel" if any(p and p.name.startswith("Intel's") for p in providers) else found


def _loaded(scene: Scene, processes: Sequence[Process]) -> list[Binary]:
    archives = [binary for binary in scene.binaries if binary.kind == "archive"]
    loaded = dict.fromkeys(binary for process in processes for binary in process.loaded)
    return [*loaded, *(member for archive in archives for member in archive.members)]


def _finding(
    scene: Scene, claim: _Claim, claimed: str, actual: str, wrong: dict[Binary, str], fix: str
) -> Iterator[Finding]:
    if wrong:
        yield VARIANT_MISMATCH.finding(
            scene.subject(next(iter(wrong))),
            f"{claim.source} says {claimed}, but {actual}",
            evidence=[f"{scene.subject(binary)} {sign}" for binary, sign in wrong.items()][:50],
            fix=fix,
        ).shown_by(map(scene.subject, wrong))


def _unused(scene: Scene, claim: _Claim, claimed: str, processes: Sequence[Process]) -> Finding:
    return VARIANT_MISMATCH.finding(
        scene.subject(processes[0].root),
        f"{claim.source} says {claimed}, but no binary uses it",
        evidence=[scene.subject(process.root) for process in processes][:20],
        fix="Make the build require it, so that it stops rather than going on without.",
        severity=claim.unused or "note",
    )
