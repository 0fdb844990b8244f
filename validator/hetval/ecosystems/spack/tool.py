"""Run Spack with the user's configuration, but with a store and scratch folders of our own."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hetval.cache import cache_dir, cache_root
from hetval.errors import InputError, ToolError
from hetval.processes import last_lines, run_logged

_PROBE = Path(__file__).with_name("probe.py")
_COPY_MINUTES = 5

Config = dict[str, Any]  # by section; a key that ends in `:` replaces the user's value


def find_spack() -> str:
    """The `spack` on PATH."""
    if path := shutil.which("spack"):
        return os.path.abspath(path)
    raise InputError(
        "spack is not on PATH. Get Spack 1.1 or later with "
        "`git clone --depth=2 https://github.com/spack/spack.git`, "
        "then run `. spack/share/spack/setup-env.sh`"
    )


def isolated(store: Path, work: Path, padding: int = 0) -> Config:
    """Configuration under which Spack writes to `store` and `work`, and to no tree of the user."""
    return {
        "config": {
            "install_tree:": {
                "root": str(store),
                "padded_length": padding or False,
                "projections": {"all": "{name}-{version}-{hash}"},
            },
            "build_stage:": [str(work / "stage")],
            "test_stage": str(work / "tests"),
        },
        "upstreams:": {},
        "modules": {"default": {"enable:": []}},
    }


def write_scope(folder: Path, config: Mapping[str, Any]) -> Path:
    """Write configuration as a folder that `spack -C` reads."""
    import yaml

    folder.mkdir(parents=True, exist_ok=True)
    for section, values in config.items():
        text = yaml.safe_dump({section: values}, sort_keys=False)
        text = re.sub(r"^( *)'(\w+:)':", r"\1\2:", text, flags=re.MULTILINE)  # Spack's `key::`
        (folder / f"{section.rstrip(':')}.yaml").write_text(text, encoding="utf-8")
    return folder


def run_spack(
    words: Sequence[str | Path],
    config: Config,
    log: Path,
    *,
    minutes: float,
    manifest: Path | None = None,
    cwd: Path | None = None,
) -> None:
    """Run a Spack command under `config`, over that of the spack.yaml `manifest`."""
    with tempfile.TemporaryDirectory(prefix="hetval-spack-") as scope:
        scopes = [manifest.parent] if manifest else []
        if manifest and manifest.is_relative_to(cache_root().resolve() / "work"):
            scopes.append(_own_indexes(manifest.with_name(".hetval-indexes")))
        scopes.append(write_scope(Path(scope), config))
        options = [word for folder in scopes for word in ("-C", folder)]
        # With no environment active, Spack takes `$env` in a path from the process's variables.
        variables = {"env": str(manifest.parent)} if manifest else {}
        command = [find_spack(), "--color=never", "--no-env", *options, *words]
        run_logged(command, log, minutes=minutes, cwd=cwd, env=variables)


def _own_indexes(folder: Path) -> Path:
    """A scope for a copy of the recipes, such as the base of a branch.

    Spack knows a repository's index by namespace and time, so the copy's would replace the user's.
    """
    if not folder.is_dir():
        ask("indexes", {"folder": str(folder / "cache")}, minutes=_COPY_MINUTES)
        write_scope(folder, {"config": {"misc_cache": str(folder / "cache")}})
    return folder


def ask(
    question: str, request: Mapping[str, Any], manifest: Path | None = None, *, minutes: float
) -> Any:
    """Ask probe.py, under the configuration of `manifest`. Raises `ToolError` if it fails."""
    with tempfile.TemporaryDirectory(dir=cache_dir("spack", "questions")) as folder:
        work = Path(folder)
        answer, log = work / "answer.json", work / "log"
        (work / "request.json").write_text(json.dumps({**request, "answer": str(answer)}))
        config = isolated(work / "store", work) | {"concretizer": {"reuse:": False}}
        try:
            words = ("python", _PROBE, question, work / "request.json")
            run_spack(words, config, log, minutes=minutes, manifest=manifest)
        except ToolError as error:
            raise ToolError(spack_error(log) or str(error)) from error
        return json.loads(answer.read_bytes()) if answer.exists() else None


def spack_error(log: Path) -> str:
    """Spack's own account of why it stopped."""
    text = "\n".join(last_lines(log, 8))
    return text.partition("==> Error: ")[2] or text
