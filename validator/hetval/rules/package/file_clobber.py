"""`file-clobber`: two packages wrote one file."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from hetval import patterns
from hetval.analysis.loading.specs import spec_name
from hetval.binary.read import LIBRARY_NAME
from hetval.groups import distinct
from hetval.model.report import Severity
from hetval.model.rule import Fault, Rule
from hetval.model.scene import Scene
from hetval.model.target import Clobber, Package

FILE_CLOBBER = Rule(
    "file-clobber",
    "package",
    "Two packages wrote one file",
    "pip and uv let one wheel overwrite another's file, as NCCL's wheels for two CUDA majors do. "
    "Whoever needs the first then gets the second, and uninstalling either breaks both. Each "
    "wheel's RECORD tells what it wrote. A library or an extension with two contents is an error. "
    "A Python module is a warning, and so is a library that pip wrote over conda's, or that RECORD "
    "lists and that is gone. Equal files, tests and documents are not reported. A wheel that is "
    "checked by itself is blamed for its own files, and for the libraries that it loads.",
    "Uninstall both, and install only the one that you need.",
)

_NOT_USED = patterns.lazy(r"(^|/)(tests?|docs?|examples?|benchmarks?|scripts)/")


def check(scene: Scene) -> Iterator[Fault]:
    """One cause for each set of packages."""
    if not scene.target.packager.for_python or scene.doubts.keys() & {
        b.path for b in scene.binaries
    }:
        return
    own = scene.target.package
    for clobber in scene.target.clobbers:
        subject, severity = scene.subject(clobber.path), _severity(scene, clobber)
        if own and own not in clobber.writers:
            users = (p for p in scene.processes if any(b.path == clobber.path for b in p.loaded))
            subject = next((scene.subject(process.root) for process in users), "")
        if not (subject and severity):
            continue
        names = " and ".join(f"{one.name} {one.version}" for one in clobber.writers)
        message = f"{names} wrote the same file, with different contents"
        finding = FILE_CLOBBER.finding(
            subject,
            f"{names} installed it, and it is gone" if clobber.is_gone else message,
            evidence=[
                f"{scene.subject(clobber.path)} is now {k.name}'s"
                for k in clobber.kept[:1]
                if not own
            ],
            fix=_for_packager(own, clobber) if own else repair(scene, clobber),
            severity=severity,
            names=[clobber.path.name],
        )
        yield Fault(finding, (clobber.writers, clobber.is_gone))


def _severity(scene: Scene, clobber: Clobber) -> Severity | None:
    if _NOT_USED.search(scene.subject(clobber.path)):
        return None
    if LIBRARY_NAME.search(str(clobber.path)):
        is_sure = not clobber.is_gone and all(writer.site for writer in clobber.writers)
        return "error" if is_sure else "warning"
    is_namespace = clobber.path.name == "__init__.py" and not _has_more(clobber)
    return "warning" if clobber.path.suffix == ".py" and not is_namespace else None


def _has_more(clobber: Clobber) -> bool:
    """Whether the folder of an `__init__.py` is more than a namespace that the packages share."""
    folder = f"{clobber.path.parent}/"
    beside = (
        [name for name in one.files if f"{one.root}/{name}".rpartition("/")[0] + "/" == folder]
        for one in clobber.writers
    )
    return any(names[1:] for names in beside)


def _for_packager(own: Package, clobber: Clobber) -> str:
    others = " and ".join(f'"{one.name}"' for one in clobber.writers if one is not own)
    if own in clobber.writers:
        return f"Move the file into a folder of {own.name}'s own, or leave it to {others}."
    return f"In pyproject.toml, require wheels that bring only one of {others}."


def repair(scene: Scene, clobber: Clobber) -> str:
    """The commands for an environment. The wheel to keep is the one that the most require."""
    wheels = [one for one in clobber.writers if one.site]
    if clobber.is_gone:
        return f"Run `pip install --force-reinstall --no-deps {_pinned(wheels[:1])}`."
    remove = f"Run `pip uninstall {shlex.join(distinct(one.name for one in wheels))}`"
    if hosts := [one.name for one in clobber.writers if not one.site]:
        return f"{remove}, then install {hosts[0]} again with its own package manager."
    required = Counter(spec_name(spec) for one in scene.target.packages for spec in one.depends)
    wanted = _pinned([max(wheels, key=lambda one: (required[one.name], one in clobber.kept))])
    return f"{remove}, then install only the one that you need, as with `pip install {wanted}`."


def _pinned(packages: Sequence[Package]) -> str:
    return shlex.join(f"{one.name}=={one.version}" for one in packages)
