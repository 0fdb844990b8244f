"""`fortran-module`: a `.mod` file that its users' compiler can't read."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hetval import patterns
from hetval.groups import group
from hetval.knowledge.fortran_modules import fortran_compiler, gfortran_reads, written_by
from hetval.model.devfiles import FortranModule
from hetval.model.report import Finding, Unchecked
from hetval.model.rule import Rule
from hetval.model.scene import Scene
from hetval.model.target import Target

FORTRAN_MODULE = Rule(
    "fortran-module",
    "package",
    "A `.mod` file that the pinned Fortran compiler can't read",
    "Module files are private to a compiler, and gfortran changes their format between some "
    "releases: 8 to 14 write version 15, and 15 writes version 16, which 14 refuses. A program "
    "that says `use` of such a module doesn't compile. The compiler is the variant's or "
    "`--fortran`'s, else one installed in the environment, else the one that the package's "
    "`libgfortran5` dependency implies. A module is not reported when a readable one of the same "
    "name is there too.",
    "Build the package that holds the module with the pinned compiler, or pin a version of it "
    "that was.",
)

_RUN_EXPORT = patterns.lazy(r"libgfortran5 *>=(\d+)")
_COMPILERS_OWN = patterns.lazy(r"/lib(64)?/(gcc|clang)/.*/(omp_lib|openacc|ieee_|iso_|__)\w*\.mod$")


class _Reader(NamedTuple):
    compiler: str
    release: int  # 0 if not known
    why: str  # how it is known to be the one

    def reads(self, module: FortranModule) -> bool:
        if module.compiler != self.compiler:
            return False
        by_version = self.compiler == "gfortran" and self.release
        return not by_version or gfortran_reads(self.release, module.version)

    def __str__(self) -> str:
        return f"{self.compiler} {self.release or ''}".strip()


def check(scene: Scene) -> Iterator[Finding | Unchecked]:
    """Hold each module file against the Fortran compiler that must read it."""
    target = scene.target
    modules = [m for m in scene.fortran_modules if not _COMPILERS_OWN.search(str(m.path))]
    readers = _readers(target) if modules else []
    if modules and not readers:
        why = "no Fortran compiler is installed or pinned; name one with --fortran"
        yield Unchecked(target.label, "Fortran modules", why)
        return
    readable = {m.path.name for m in modules if any(reader.reads(m) for reader in readers)}
    unread = (module for module in modules if module.path.name not in readable)
    for same in group(unread, lambda m: (scene.owner(m.path), m.compiler, m.version)).values():
        yield _finding(scene, same, readers)


def _finding(scene: Scene, modules: list[FortranModule], readers: list[_Reader]) -> Finding:
    path, compiler, version = modules[0]
    reader = next((r for r in readers if r.compiler == compiler), readers[0])
    writer = written_by(version) if version else compiler
    form = f" (module version {version})" if version else ""
    package = owner.name if (owner := scene.owner(path)) else "it"
    # Unless told which compiler counts, modules for another may be meant for its users.
    certain = compiler == reader.compiler or bool(scene.target.claims.fortran)
    return FORTRAN_MODULE.finding(
        scene.subject(path),
        f"was written by {writer}{form}, and {reader}, {reader.why}, can't read it",
        evidence=[scene.subject(module.path) for module in modules],
        fix=f"Build {package} with {reader} or pin a build that was; "
        f"or move the Fortran compiler's pin to {writer}.",
        severity="error" if certain else "warning",
    )


def _readers(target: Target) -> list[_Reader]:
    """The compilers that consumers have: the one claimed, those installed, or the one implied."""
    if claim := re.match(r"([A-Za-z]+)[\s@=-]*(\d*)", target.claims.fortran or ""):
        compiler = fortran_compiler(claim[1]) or claim[1]
        return [_Reader(compiler, int(claim[2] or 0), "the pinned compiler")]
    found = []
    for package in target.packages:
        if known := target.packager.fortran_compiler(package.name):
            release = int(re.sub(r"\D.*", "", package.version) or 0)
            found.append(_Reader(known[0], release, known[1]))
    for spec in target.package.depends if target.package and not found else ():
        if pinned := _RUN_EXPORT.match(spec):
            found.append(_Reader("gfortran", int(pinned[1]), f"which `{spec}` says is pinned"))
    return found
