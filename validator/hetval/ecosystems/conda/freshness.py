"""How a package that was built elsewhere differs from what its recipe would give now."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from hetval.analysis.loading.specs import spec_name
from hetval.ecosystems.conda import package
from hetval.ecosystems.conda.recipes import CONFIG_FILES
from hetval.files import is_document, tree_files
from hetval.git import ask
from hetval.logins import redact
from hetval.model.recipe import Output, Rendering
from hetval.policy import FILE_NAME

# The builders run these unasked, so one that comes or goes changes no other file.
_IMPLICIT = ("build.sh", "run_test.sh", "run_test.py", "post-link.sh", "pre-unlink.sh")
_NOT_BUILT_FROM = (*CONFIG_FILES, FILE_NAME)
_COMMENT = re.compile(rb"^((?:[^'\"#]|'[^']*'|\"[^\"]*\")*?)(?<!\S)#(?!\s*\[).*")
_BLOCK = re.compile(rb"[\s-]*(\S+:\s+)?[|>][-+\d]*\s*(#.*)?")  # the start of a script
_EXTRA = re.compile(rb"(?m)^extra:.*(\n[ \t].*|\n$)*")
_CLOCK_SECONDS = 2  # how coarse a file's time may be


def shipped_recipe(file: Path, rendering: Rendering) -> dict[str, bytes]:
    """The package's copies of the recipe's files, by name; empty if it has none."""
    recipe = rendering.recipe.file
    names = {*_own_files(recipe.parent), *_IMPLICIT}
    # conda-build keeps a recipe of several outputs in parent/, and renames any other's meta.yaml.
    layouts = [
        {f"recipe/parent/{name}": name for name in names},
        {f"recipe/{name}{'.template' * (name == 'meta.yaml')}": name for name in names},
    ]
    info = package.read_info(file, *layouts[0], *layouts[1])
    copies = ({name: info[path] for path, name in one.items() if path in info} for one in layouts)
    return next((copy for copy in copies if recipe.name in copy), {})


def changed_files(shipped: Mapping[str, bytes], recipe: Path) -> Iterator[str]:
    """The recipe's files that are not those that it was built from."""
    for name in sorted({*shipped, *_IMPLICIT}):
        file = recipe.parent / name
        now, then = file.read_bytes() if file.is_file() else None, shipped.get(name)
        if now is None or then is None:
            if now != then:
                yield f"{name} was {'removed' if now is None else 'added'} after it was built"
        elif _essence(now, file == recipe) != _essence(then, file == recipe):
            yield f"{name} differs from the copy in the package"


def changed_requirements(file: Path, output: Output, siblings: Sequence[str]) -> Iterator[str]:
    """What the recipe states and the package's metadata lacks."""
    index = package.read_json(file, "index.json")
    exports = [spec for specs in package.run_exports(file).values() for spec in specs]
    for section, wanted, found in (
        ("run", output.run, index.get("depends", ())),
        ("run constraints", output.run_constraints, index.get("constrains", ())),
        ("run_exports", [s for specs in output.run_exports.values() for s in specs], exports),
    ):
        for spec in wanted:
            same = [_plain(one) for one in found if spec_name(one) == spec_name(spec)]
            is_open = spec_name(spec) in siblings or _plain(spec) == spec_name(spec)
            if not same or not (is_open or _plain(spec) in same):
                yield f"the recipe has `{spec}` under {section}, and the package doesn't"


def newer_sources(file: Path, paths: Sequence[Path]) -> Iterator[str]:
    """Inputs that no package holds a copy of, and that changed after it was built.

    A checkout gives every file a new time, so a committed one is as old as its last commit.
    """
    stamp = package.read_json(file, "index.json").get("timestamp")
    built = stamp / 1000 if isinstance(stamp, int) else file.stat().st_mtime
    for path in paths:
        home = path if path.is_dir() else path.parent
        committed = ask(home, "log", "-1", "--format=%at", "--", path)
        edited = ask(home, "diff", "--name-only", "--relative", "-z", "HEAD", "--", path)
        files = [home / n for n in edited.split("\0") if n] if committed else tree_files(path)
        times = [one.stat().st_mtime for one in files if one.is_file() and not is_document(one)]
        if max([int(committed or 0), *times]) > built + _CLOCK_SECONDS:
            yield f"{os.path.relpath(path)} changed after it was built"


def _own_files(folder: Path) -> Iterator[str]:
    for file in tree_files(folder, _NOT_BUILT_FROM):
        small = file.is_file() and file.stat().st_size <= package.MAX_METADATA
        if small and not is_document(file) and file.suffix != ".bat":
            yield str(file.relative_to(folder))


def _essence(text: bytes, is_recipe: bool) -> list[bytes]:
    """Line ends don't count, nor do a recipe's comments and its list of maintainers."""
    if not is_recipe:
        return text.splitlines()
    text = os.fsencode(redact(os.fsdecode(text)))  # as in a package that hetval built
    lines, block = [], None
    for line in filter(bytes.strip, _EXTRA.sub(b"", b"\n".join(text.splitlines())).splitlines()):
        depth = len(line) - len(line.lstrip())
        if block is None or depth <= block:
            block = depth if _BLOCK.fullmatch(line) else None
            line = _COMMENT.sub(rb"\1", line)
        lines.append(line.rstrip())
    return list(filter(None, lines))


def _plain(spec: str) -> str:
    return re.sub(r"\s|\.?\*|(?<![<>!~])=+|x\.x$", "", spec.lower())
