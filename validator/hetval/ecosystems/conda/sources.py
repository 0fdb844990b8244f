"""What a recipe's files and sources contribute to a build."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from hetval.ecosystems.conda.recipes import CONFIG_FILES
from hetval.files import digest, tree_digest, tree_files
from hetval.git import ask
from hetval.model.recipe import Rendering
from hetval.policy import FILE_NAME

_CHECKSUMS = ("sha256", "sha384", "sha512", "sha224", "sha1", "md5")
_SCRIPT = re.compile(r"CMakeLists\.txt|(GNU)?[Mm]akefile|setup\.py|.*\.(sh|cmake|mk)")
_VARIABLE = re.compile(rb"(?:\$(?:ENV)?[{(]?|(?:environ(?:\.get)?|getenv)\W+)([a-z]\w*)")
MOST_FILES, MOST_BYTES = 50_000, 2 << 30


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
    outputs = (output for output in rendering.outputs if not output.staging)
    for output in sorted(outputs, key=lambda o: (o.name, o.build_string, o.packaged)):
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


def rendered_digest(rendering: Rendering, variables: Collection[str] | None) -> str:
    """A digest of all else that it renders to, which Jinja may have read from any file.

    Without `variables`, any key may be read.
    """
    return digest(
        sorted(
            digest(
                output.document,
                sorted(output.build + output.host),
                {k: v for k, v in output.config.items() if variables is None or k in variables},
            )
            for output in rendering.outputs
        )
    )


def rendered_values(rendering: Rendering) -> frozenset[str]:
    """Every text in the rendered recipe."""
    waiting: list[object] = [[o.document, o.keys, o.script_env] for o in rendering.outputs]
    for value in waiting:
        if isinstance(value, Mapping | list):
            waiting += value.values() if isinstance(value, Mapping) else value
    return frozenset(value for value in waiting if isinstance(value, str))


def variables_read(paths: tuple[Path, ...]) -> frozenset[str]:
    """The environment variables that the recipe's scripts and local build files may read."""
    files = (file for path in paths for file in (path, *path.rglob("*")))
    texts = (f.read_bytes() for f in files if _SCRIPT.fullmatch(f.name) and f.is_file())
    return frozenset(name.decode() for text in texts for name in _VARIABLE.findall(text))


def files_digest(paths: tuple[Path, ...]) -> str:
    """A digest of a recipe's folder and other inputs.

    The variant and policy files are accounted for elsewhere.
    """
    folder, *others = paths
    return digest(tree_digest(folder, (*CONFIG_FILES, FILE_NAME)), *map(tree_digest, others))


def history_read(paths: tuple[Path, ...]) -> list[str]:
    """The commits that a recipe could ask git about, if it calls git."""
    texts = (file.read_bytes() for file in paths[0].iterdir() if file.is_file())
    if not any(re.search(rb"\bgit ", text) for text in texts):
        return []
    roots = (path for path in paths if (path / ".git").exists())
    return [ask(root, "describe", "--always", "--tags", "--long") for root in roots]


def can_digest(repository: Path) -> bool:
    """Whether all of it can be read, in a few seconds."""
    size = 0
    for count, file in enumerate(tree_files(repository)):
        size += file.stat().st_size if file.is_file() else 0
        if (
            count > MOST_FILES
            or size > MOST_BYTES
            or (file.is_file() and not os.access(file, os.R_OK))
        ):
            return False
    return True


def from_the_shell(rendering: Rendering) -> dict[str, str | None]:
    """What rattler-build fills in only as it builds: a script's `env.get` and `secrets`."""
    names = re.findall(r"\benv\.get\(\W+(\w+)", "\n".join(rendered_values(rendering)))
    for build in (output.document.get("build") for output in rendering.outputs):
        if isinstance(build, Mapping) and isinstance(script := build.get("script"), Mapping):
            names += script.get("secrets", ())
    return {name: os.environ.get(name) for name in names}


def has_moving_source(rendering: Rendering) -> bool:
    """Whether a source can change while the recipe doesn't."""
    for source in _sources(rendering):
        revision = str(source.get("git_rev") or source.get("rev") or "")
        fixed = any(source.get(key) for key in _CHECKSUMS) or re.fullmatch("[0-9a-f]{40}", revision)
        if not fixed and not source.get("path"):
            return True
    return False


def _sources(rendering: Rendering) -> Iterator[Mapping[str, Any]]:
    return (source for output in rendering.outputs for source in output.sources if source)


def _local(source: Mapping[str, Any], folder: Path) -> Path | None:
    place = str(source.get("path") or source.get("git_url") or source.get("git") or "")
    return (folder / Path(place).expanduser()).resolve() if place and ":" not in place else None
