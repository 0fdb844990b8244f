"""`--changed-since`: the base of a branch, and the variants that differ from it."""

import functools
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hetval import ecosystems
from hetval.binary.mapped import holds
from hetval.cache import cache_dir
from hetval.ecosystems.backend import Backend
from hetval.errors import InputError
from hetval.files import is_document, is_own_output, tree_files
from hetval.findings.waivers import unwaived
from hetval.git import ask, git
from hetval.groups import group
from hetval.model.report import Finding, Part, Report, Unchecked
from hetval.model.request import Request
from hetval.model.variant import AXES, Variant, labels_of
from hetval.policy import FILE_NAME
from hetval.rules.release.variant_lost import lost_from_base

_DOC_IMAGES = (".png", ".jpg", ".svg", ".gif", ".pdf")


@dataclass(frozen=True)
class Base:
    """The recipes as they were where the branch began."""

    ref: str
    root: Path  # of the working tree
    request: Request  # for a copy of the base's files
    backend: Backend | None  # none if it had no recipes that can be read
    listing: Report
    cells: Sequence[Variant]
    changed_files: Sequence[Path]
    gaps: Sequence[Unchecked]


@contextmanager
def open_base(request: Request, ref: str) -> Iterator[Base]:
    """Copy out the merge base of `ref` and HEAD. The repository itself is left alone."""
    recipes = request.recipes.resolve()
    root = Path(
        _git(recipes if recipes.is_dir() else recipes.parent, "rev-parse", "--show-toplevel")
    )
    commit, gaps = _base_commit(root, ref)
    names = _git(root, "diff", "--name-only", "--no-renames", "-z", commit).split("\0")
    names += _git(root, "ls-files", "--others", "--exclude-standard", "-z").split("\0")
    with TemporaryDirectory(prefix="base-", dir=cache_dir("work")) as scratch:
        copy, index = Path(scratch, "tree").resolve(), Path(scratch, "index")
        _git(root, "read-tree", commit, index=index)
        _git(root, "checkout-index", "--all", f"--prefix={copy}/", index=index)
        old = replace(request, recipes=copy / recipes.relative_to(root), built=None)
        try:
            backend = ecosystems.named(old.backend).backend(old)
            listing, cells = backend.list_variants(), backend.cells()
        except InputError:  # then everything has changed
            backend, listing, cells = None, Report(), ()
            why = f"it has no recipes in {request.recipes} that can be read"
            gaps.append(Unchecked(ref, "lost variants", why))
        files = [root / name for name in names if name and not _is_own_output(Path(name), root)]
        yield Base(ref, root, old, backend, listing, cells, files, gaps)


def _base_commit(root: Path, ref: str) -> tuple[str, list[Unchecked]]:
    """`ref` may be meant for the working folder's repository, and the recipes lie in another."""
    here = Path(ask(Path(), "rev-parse", "--show-toplevel") or root)
    theirs = ask(here, "merge-base", "--end-of-options", ref, "HEAD") if here != root else ""
    entry = f"{theirs}:{os.path.relpath(root, here)}"
    if theirs and (recorded := ask(here, "rev-parse", "--verify", entry)):  # it is a submodule
        return recorded, []
    commit = _git(root, "merge-base", "--end-of-options", ref, "HEAD")
    why = f"the recipes lie in another repository, {os.path.relpath(root)}, whose {ref} was used"
    return commit, [Unchecked(ref, "changes in the working folder's repository", why)] * bool(
        theirs
    )


def changed(base: Base, backend: Backend, variants: Sequence[Variant]) -> set[str]:
    """The ids of the variants that are new, or whose files or pins differ or can't be compared."""
    before = {variant.id: variant for variant in base.listing.variants}

    @functools.cache
    def are_touched(paths: tuple[Path, ...]) -> bool:
        """A file in one changed, or one that it links to, or the submodule that holds it."""
        links = (link for path in paths for link in path.rglob("*") if link.is_symlink())
        places = {path.resolve() for path in (*paths, *links)}
        above = {parent for place in places for parent in place.parents}
        files = (f for f in base.changed_files if f in above or places & {f, *f.parents})
        return any(_is_unseen(place, base.root) for place in places) or any(
            file in places or _affects_builds(file, paths, base.root) for file in files
        )

    def differs(variant: Variant) -> bool:
        if not (base.backend and (old := before.get(variant.id))):
            return True
        now, then = backend.inputs(variant), base.backend.inputs(old)
        policies = (up / FILE_NAME for up in Path(variant.recipe).resolve().parents)
        return (
            (now.pins, now.rendered) != (then.pins, then.rendered)
            or bool(now.anything and base.changed_files)
            or any(_is_policy_changed(file, base.changed_files) for file in policies)
            or are_touched(now.paths)
            or any(are_touched((path,)) for path in backend.further_inputs(variant))
        )

    return {variant.id for variant in variants if differs(variant)}


def _is_policy_changed(policy: Path, changed: Collection[Path]) -> bool:
    """It, or a file that it names, such as a machine's."""
    text = policy.read_text(errors="replace") if policy.is_file() else ""
    names = re.findall(r"[\w./+-]+\.(?:json|ya?ml)\b", text)
    return any(
        file in changed for file in (policy, *((policy.parent / x).resolve() for x in names))
    )


def gained_and_lost(base: Base, cells: Sequence[Variant]) -> Report:
    """The variants that the branch adds, and a finding for each package that loses some."""
    before = base.cells
    gained, lost = _without_match(cells, before), _without_match(before, cells)
    stayed = (variant for variant in before if variant.id not in lost)
    kept = {label for variant in (*stayed, *cells) for label in variant.labels}
    findings = [
        lost_from_base(package, base.ref, {variant.id: lost[variant.id] for variant in same}, kept)
        for package, same in group((v for v in before if v.id in lost), lambda v: v.package).items()
    ]
    ids = {"gained": list(gained), "lost": list(lost)}
    summary = [f"Variants {word}: {', '.join(names)}." for word, names in ids.items() if names]
    return Report(tuple(findings), tuple(base.gaps), summary=tuple(summary), details=ids)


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
    """A variant is known by its platform, its axes, and the keys that tell it from its siblings.

    So moving every variant to a newer compiler loses none.
    """

    def axes(variant: Variant) -> tuple[str | None, ...]:
        return (variant.platform, *map(variant.value, AXES))

    theirs, unmatched = group(others, axes), {}
    job = ["platform"] if len({variant.platform for variant in these}) > 1 else []
    for cell, same in group(these, axes).items():
        keys = _telling_keys(same)
        offered = {tuple(map(other.keys.get, keys)) for other in theirs.get(cell, ())}
        for variant in (v for v in same if tuple(map(v.keys.get, keys)) not in offered):
            named = {k: value for k in (*keys, *AXES[1:], *job) if (value := variant.value(k))}
            unmatched[variant.id] = Part(variant=" ".join(labels_of(named)), labels=variant.labels)
    return unmatched


def _telling_keys(siblings: Sequence[Variant]) -> list[str]:
    """As few as do it, Python first: a NumPy that is zipped with it may move."""

    def kinds(keys: Sequence[str]) -> int:
        return len({tuple(map(variant.keys.get, keys)) for variant in siblings})

    chosen: list[str] = []
    every = {key for variant in siblings for key in variant.keys}
    for key in sorted(every, key=lambda key: (key != "python", -kinds([key]), key)):
        chosen += [key] if kinds([*chosen, key]) > kinds(chosen) else []
    return chosen


def _affects_builds(file: Path, inputs: Sequence[Path], root: Path) -> bool:
    """A variant file counts by its effect, and a document if another input names it."""
    if any(file.name in ecosystem.matrix_files for ecosystem in ecosystems.every()):
        return False
    in_docs = {"doc", "docs"}.intersection(file.relative_to(root).parts)
    if not (is_document(file) or (in_docs and file.suffix.lower() in _DOC_IMAGES)):
        return True
    readers = (f for path in inputs for f in tree_files(path) if f.is_file() and not is_document(f))
    names = os.fsencode(file.name), os.fsencode(f"*{file.suffix}")
    return any(holds(reader, name) for reader in readers for name in names)


def _is_own_output(name: Path, root: Path) -> bool:
    return any(is_own_output(root / folder) for folder in name.parents)


def _is_unseen(place: Path, root: Path) -> bool:
    """Whether git can't tell if it changed."""
    if not place.exists() or root.is_relative_to(place):
        return False
    return not place.is_relative_to(root) or bool(ask(root, "check-ignore", "--", place))


def _git(folder: Path, *arguments: str, index: Path | None = None) -> str:
    try:
        return git(folder, *arguments, index=index)
    except InputError as error:
        reason = str(error) or "it shares no history with HEAD"
        message = f"--changed-since, in {folder}: {reason} (a shallow clone needs the base fetched)"
        raise InputError(message) from error
