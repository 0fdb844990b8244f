"""What a recipe's files and sources contribute to a build."""

import os
import re
import uuid
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from hetval.ecosystems.conda.recipes import CONFIG_FILES
from hetval.files import digest, tree_digest
from hetval.model.recipe import Rendering
from hetval.policy import FILE_NAME

_CHECKSUMS = ("sha256", "sha384", "sha512", "sha224", "sha1", "md5")
_SCRIPT = re.compile(r"CMakeLists\.txt|(GNU)?[Mm]akefile|setup\.py|.*\.(sh|cmake|mk)")
_VARIABLE = re.compile(rb"(?:\$(?:ENV)?[{(]?|(?:environ(?:\.get)?|getenv)\W+)([a-z]\w*)")
_THIS_RUN = uuid.uuid4().hex


def local_paths(rendering: Rendering) -> tuple[Path, ...]:
    """The recipe's folder, and the sources on this machine that lie outside it."""
    folder = rendering.recipe.folder.resolve()
    sources = {path for source in _sources(rendering) if (path := _local(source, folder))}
    return (folder, *sorted(path for path in sources if not path.is_relative_to(folder)))


def pins_digest(rendering: Rendering, variables: Collection[str]) -> str:
    """A digest of the variant as rendered. Other variants' pins don't enter it.

    Every key is also an environment variable. The builder may not know that one is read, so
    those among `variables` count, and so do upper-case ones, which tools read unasked.
    """
    facts: list[object] = [rendering.keys]
    for output in sorted(rendering.outputs, key=lambda o: (o.name, o.build_string, o.packaged)):
        ambient = {
            key: value
            for key, value in output.config.items()
            if key.isupper() or key in variables or key in ("pin_run_as_build", "channel_sources")
        }
        remote = [source for source in output.sources if not _local(source, Path())]
        revisions = [source.get("git_rev") or source.get("rev") for source in output.sources]
        facts += [output.version, output.build_string, output.build_number, ambient]
        facts += [output.script, output.script_env, remote, revisions, output.run_exports]
        facts += map(sorted, (output.build, output.host, output.run, output.run_constraints))
    return digest(facts)


def variables_read(paths: tuple[Path, ...]) -> frozenset[str]:
    """The environment variables that the recipe's scripts and local build files may read."""
    scripts = {file for path in paths for file in path.rglob("*") if _SCRIPT.fullmatch(file.name)}
    texts = (file.read_bytes() for file in scripts if file.is_file())
    return frozenset(name.decode() for text in texts for name in _VARIABLE.findall(text))


def files_digest(paths: tuple[Path, ...]) -> str:
    """A digest of `local_paths`. The variant and policy files are accounted for elsewhere."""
    folder, *others = paths
    return digest(tree_digest(folder, (*CONFIG_FILES, FILE_NAME)), *map(tree_digest, others))


def from_the_shell(rendering: Rendering) -> dict[str, str | None]:
    """The variables that a script's Jinja reads, which rattler-build fills in only as it builds."""
    scripts = "\n".join(output.script for output in rendering.outputs)
    return {name: os.environ.get(name) for name in re.findall(r"\benv\.get\(\W+(\w+)", scripts)}


def moving_sources(rendering: Rendering) -> str:
    """A value that is new on each run if a source can change while the recipe doesn't."""
    for source in _sources(rendering):
        revision = str(source.get("git_rev") or source.get("rev") or "")
        fixed = any(source.get(key) for key in _CHECKSUMS) or re.fullmatch("[0-9a-f]{40}", revision)
        if not fixed and not source.get("path"):
            return _THIS_RUN
    return ""


def _sources(rendering: Rendering) -> Iterator[Mapping[str, Any]]:
    return (source for output in rendering.outputs for source in output.sources if source)


def _local(source: Mapping[str, Any], folder: Path) -> Path | None:
    place = str(source.get("path") or source.get("git_url") or source.get("git") or "")
    return (folder / Path(place).expanduser()).resolve() if place and ":" not in place else None
