"""`--changed-since`: the base of a branch, and the variants that differ from it."""

import functools
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hetval import ecosystems
from hetval.cache import cache_dir
from hetval.ecosystems.backend import Backend
from hetval.errors import InputError
from hetval.files import is_own_output
from hetval.findings.waivers import unwaived
from hetval.groups import group
from hetval.model.report import Finding, Part, Report
from hetval.model.request import Request
from hetval.model.variant import AXES, Variant, labels_of
from hetval.rules.release.variant_lost import lost_from_base

_DOC_SUFFIXES = (".md", ".rst", ".adoc")
_DOC_IMAGES = (".png", ".jpg", ".svg", ".gif", ".pdf")


@dataclass(frozen=True)
class Base:
    """The recipes as they were where the branch began."""

    ref: str
    root: Path  # of the working tree
    request: Request  # for a copy of the base's files
    backend: Backend | None  # none if it had no recipes that can be read
    listing: Report
    changed_files: Sequence[Path]


@contextmanager
def open_base(request: Request, ref: str) -> Iterator[Base]:
    """Copy out the merge base of `ref` and HEAD. The repository itself is left alone."""
    recipes = request.recipes.resolve()
    root = Path(
        _git(recipes if recipes.is_dir() else recipes.parent, "rev-parse", "--show-toplevel")
    )
    commit = _git(root, "merge-base", "--end-of-options", ref, "HEAD")
    names = _git(root, "diff", "--name-only", "--no-renames", "-z", commit).split("\0")
    names += _git(root, "ls-files", "--others", "--exclude-standard", "-z").split("\0")
    with TemporaryDirectory(prefix="base-", dir=cache_dir("work")) as scratch:
        copy, index = Path(scratch, "tree").resolve(), Path(scratch, "index")
        _git(root, "read-tree", commit, index=index)
        _git(root, "checkout-index", "--all", f"--prefix={copy}/", index=index)
        backend, listing = None, Report()
        old = replace(request, recipes=copy / recipes.relative_to(root), built=None)
        with suppress(InputError):  # new or unreadable at the base: then everything has changed
            backend = ecosystems.named(old.backend).backend(old)
            listing = backend.list_variants()
        yield Base(ref, root, old, backend, listing, [root / name for name in names if name])


def changed(base: Base, backend: Backend, variants: Sequence[Variant]) -> set[str]:
    """The ids of the variants that are new, or whose files or pins differ."""
    before = {variant.id: variant for variant in base.listing.variants}
    files = [file for file in base.changed_files if _affects_builds(file, base.root)]
    touched = {path for file in files for path in (file, *file.parents)}

    @functools.cache
    def is_touched(path: Path) -> bool:
        """A file in it changed, or one that it links to, or the submodule that holds it."""
        places = {
            path.resolve(),
            *(link.resolve() for link in path.rglob("*") if link.is_symlink()),
        }
        above = {parent for place in places for parent in place.parents}
        return bool(touched & places or above.intersection(files))

    found = set()
    for variant in variants:
        inputs, old = backend.inputs(variant), before.get(variant.id)
        if (
            not (old and base.backend)
            or base.backend.inputs(old).pins != inputs.pins
            or any(map(is_touched, inputs.paths))
        ):
            found.add(variant.id)
    return found


def gained_and_lost(base: Base, variants: Sequence[Variant]) -> Report:
    """The variants that the branch adds, and a finding for each package that loses some."""
    before = base.listing.variants
    gained, lost = _without_match(variants, before), _without_match(before, variants)
    stayed = (variant for variant in before if variant.id not in lost)
    kept = {label for variant in (*stayed, *variants) for label in variant.labels}
    findings = [
        lost_from_base(package, base.ref, {variant.id: lost[variant.id] for variant in same}, kept)
        for package, same in group((v for v in before if v.id in lost), lambda v: v.package).items()
    ]
    ids = {"gained": list(gained), "lost": list(lost)}
    summary = [f"Variants {word}: {', '.join(names)}." for word, names in ids.items() if names]
    return Report(findings=tuple(findings), summary=tuple(summary), details=ids)


def mark_old(report: Report, base: Report) -> Report:
    """Say of each finding whether the base had it, in every variant that has it now.

    It stays unsaid where the base's variant could not be judged.
    """
    had = {(*_cause(f), name) for f in base.findings for name in f.variants or ("",)}
    unknown = {v.id for v in base.variants if v.status in ("incomplete", "blocked")}

    def marked(finding: Finding) -> Finding:
        new_in = {name for name in finding.variants or ("",) if (*_cause(finding), name) not in had}
        return replace(finding, in_base=None if new_in and new_in <= unknown else not new_in)

    return replace(report, findings=tuple(map(marked, report.findings)))


def _cause(finding: Finding) -> tuple[str, ...]:
    """The base lies in another folder, so a subject counts by its last part."""
    return (finding.rule, Path(finding.subject).name, unwaived(finding.message))


def _without_match(these: Sequence[Variant], others: Sequence[Variant]) -> dict[str, Part]:
    """A variant is known by its axes, and by the keys that tell it from its siblings.

    So moving every variant to a newer compiler loses none.
    """

    def axes(variant: Variant) -> tuple[str | None, ...]:
        return tuple(map(variant.value, AXES))

    theirs, unmatched = group(others, axes), {}
    for cell, same in group(these, axes).items():
        keys = [key for key in same[0].keys if len({v.keys.get(key) for v in same}) > 1]
        offered = {tuple(map(other.keys.get, keys)) for other in theirs.get(cell, ())}
        for variant in (v for v in same if tuple(map(v.keys.get, keys)) not in offered):
            named = {key: value for key in (*keys, *AXES[1:]) if (value := variant.value(key))}
            unmatched[variant.id] = Part(variant=" ".join(labels_of(named)), labels=variant.labels)
    return unmatched


def _affects_builds(file: Path, root: Path) -> bool:
    in_docs = {"doc", "docs"}.intersection(file.relative_to(root).parts)
    is_doc = file.suffix.lower() in _DOC_SUFFIXES + (_DOC_IMAGES if in_docs else ())
    own = any(is_own_output(root / folder) for folder in file.relative_to(root).parents)
    is_matrix = any(file.name in ecosystem.matrix_files for ecosystem in ecosystems.every())
    return not (is_doc or own or is_matrix)


def _git(folder: Path, *arguments: str, index: Path | None = None) -> str:
    env = {**os.environ, **({"GIT_INDEX_FILE": str(index)} if index else {})}
    result = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, env=env)
    if result.returncode:
        reason = result.stderr.decode(errors="replace").strip() or "it shares no history with HEAD"
        raise InputError(f"--changed-since: {reason} (a shallow clone needs the base fetched)")
    return os.fsdecode(result.stdout).removesuffix("\n")
