"""Questions to git."""

import os
import subprocess
from pathlib import Path

from hetval.errors import InputError

# A hook sets these, and git would then answer for that repository wherever it is asked.
_REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


def git(folder: Path, *arguments: str | Path, index: Path | None = None) -> str:
    """Git's answer in that folder. Its refusal is an `InputError`."""
    env = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
    env |= {"GIT_INDEX_FILE": str(index)} if index else {}
    result = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, env=env)
    if result.returncode:
        raise InputError(result.stderr.decode(errors="replace").strip())
    return os.fsdecode(result.stdout).removesuffix("\n")


def ask(folder: Path, *arguments: str | Path) -> str:
    """The same, but empty where git refuses or is not installed."""
    try:
        return git(folder, *arguments)
    except (InputError, OSError):
        return ""


def repository(folder: Path) -> Path | None:
    """The working tree that holds a folder; for a submodule, that of its superproject."""
    for root in (folder.resolve(), *folder.resolve().parents):
        mark = root / ".git"
        if os.path.isdir(mark) or (os.path.isfile(mark) and b"/modules/" not in mark.read_bytes()):
            return root
    return None
