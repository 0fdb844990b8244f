"""Ask uv to resolve and install. It is never let to build, or to fetch a Python."""

import os
import re
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from packaging.utils import parse_wheel_filename
from packaging.version import Version
from uv import find_uv_bin

from hetval.cache import cache_dir
from hetval.ecosystems import indexes
from hetval.ecosystems.wheel.pip_config import connection, pip_indexes, pip_settings
from hetval.ecosystems.wheel.systems import OWN_PYTHON, System
from hetval.errors import InputError, ToolError, UnavailableError, UnsolvableError
from hetval.files import file_url_path
from hetval.logins import redact
from hetval.processes import TimeLimitError, run_logged
from hetval.progress import activity

MINUTES = 60
MOST_VERSIONS = 300
_SAFE = ("--only-binary", ":all:", "--no-python-downloads", "--no-sources", "--color", "never")
_UNREACHED = re.compile(r"network was disabled|could not be queried|40[13] (Unauth|Forbidden)")
_ALONE = ("--no-index", "--no-deps", "--no-config")


class Pin(NamedTuple):
    """One wheel of a solution."""

    name: str
    version: Version
    file: str  # its name, which has its tags
    local: Path | None


class Uv:
    """For one system, with the indexes of the running command."""

    def __init__(self, system: System, preferred: Sequence[str] = (), links: Sequence[str] = ()):
        """`preferred` are constraints. With `links`, only those folders are searched."""
        self.system, self._preferred = system, preferred
        self._given = indexes.Indexes(None, (), tuple(links), True) if links else indexes.given()

    def solve(
        self, wanted: Sequence[str], *, alone: bool = False, oldest: bool = False
    ) -> list[Pin]:
        """The newest wheels that meet the requirements; with `oldest`, those named are oldest."""
        words = ["compile", "--format", "pylock.toml", "--no-header", *["--no-deps"] * alone]
        words += ["--resolution", "lowest-direct" if oldest else "highest"]
        lock = tomllib.loads(self._with_indexes(words, wanted, "resolving"))
        return [self._pin(package) for package in lock.get("packages", ())]

    def install(self, wanted: Sequence[str], prefix: Path, *, alone: bool = False) -> None:
        """Install what `solve` gives."""
        words = ["install", *_into(prefix), "--resolution", "highest", *["--no-deps"] * alone]
        self._with_indexes(words, wanted, "installing")

    def unpack(self, wheel: Path, prefix: Path, largest: int) -> None:
        """Install one file. uv would write all of an entry that is larger than it declares."""
        blocks = (largest + (64 << 20)) // 512
        limit = ("sh", "-c", f'ulimit -f {blocks} 2>/dev/null; exec "$@"', "sh")
        words = ["install", *_into(prefix), *_ALONE, *self._for_system(), wheel.as_uri()]
        with activity(f"unpacking {wheel.name}"):
            _run(words, {}, limit)

    def versions(self, requirement: str, name: str) -> Iterator[Version]:
        """Those that meet a requirement and have a wheel for the system, newest first."""
        below: list[str] = []
        for _ in range(MOST_VERSIONS):
            try:
                (pin,) = self.solve([requirement, *below], alone=True)
            except UnsolvableError:
                return
            yield pin.version
            below = [f"{name}<{pin.version.public}"]

    def _with_indexes(self, words: list[str], wanted: Sequence[str], doing: str) -> str:
        flags, variables = self._sources
        with tempfile.TemporaryDirectory() as folder, activity(f"{doing} {redact(wanted[0])}"):
            requirements, constraints = Path(folder, "wanted.in"), Path(folder, "preferred.in")
            requirements.write_text("\n".join(wanted), encoding="utf-8")
            constraints.write_text("\n".join(self._preferred), encoding="utf-8")
            users = variables.get("UV_CONSTRAINT", os.environ.get("UV_CONSTRAINT", "")).split()
            files = [word for name in (str(constraints), *users) for word in ("-c", name)]
            files = files if self._preferred else []
            files += [*["-r"] * (words[0] == "install"), str(requirements)]
            return _run([*words, *flags, *self._for_system(), *files], variables)

    def _for_system(self) -> list[str]:
        system = self.system
        words = [] if system.python == OWN_PYTHON else ["--python-version", system.version]
        if system.kind and system.is_known_to_uv:
            words += ["--python-platform", system.uv_platform]
        return words

    @cached_property
    def _sources(self) -> tuple[list[str], dict[str, str]]:
        """The command's options, then uv's configuration or else pip's. No login is a flag."""
        settings, given = pip_settings(), self._given
        pip, variables = pip_indexes(settings), connection(settings)
        follows_uv = (
            not given.no_index and (pip != indexes.Indexes() or any(given[:3])) and _has_indexes()
        )
        pip = indexes.Indexes() if follows_uv else pip
        for link in given.find_links:
            if "://" not in link and not os.path.exists(link):
                raise InputError(f"--find-links {link} does not exist")
        if index := given.index_url or pip.index_url:
            variables["UV_DEFAULT_INDEX"] = _url(index)
        if extra := (*given.extra_index_url, *pip.extra_index_url):
            variables["UV_INDEX"] = " ".join(
                [*map(_url, extra), os.environ.get("UV_INDEX", "")]
            ).strip()
        if links := (*given.find_links, *pip.find_links):
            own = os.environ.get("UV_FIND_LINKS")
            variables["UV_FIND_LINKS"] = ",".join(filter(None, [*map(_url, links), own]))
        if self.system.kind == "osx":
            variables["MACOSX_DEPLOYMENT_TARGET"] = f"{self.system.release}.0"
        flags = ["--no-index"] * (given.no_index or (pip.no_index and not given.index_url))
        flags += ["--offline"] * (os.environ.get("CONDA_OFFLINE", "").lower() == "true")
        if extra and not follows_uv:  # pip takes the best version of any index
            flags += ["--index-strategy", "unsafe-best-match"]
        return flags, variables

    def _pin(self, package: dict[str, Any]) -> Pin:
        entries = package.get("wheels") or [package.get("archive", {})]
        places = [entry.get("url") or entry.get("path", "") for entry in entries]
        if not (wheels := [place for place in places if _file_name(place).endswith(".whl")]):
            raise UnsolvableError(f"{package['name']} is not to be had as a wheel")
        ranks = {tag: rank for rank, tag in enumerate(self.system.tags() if wheels[1:] else ())}

        def rank(place: str) -> int:
            return min(
                ranks.get(tag, len(ranks)) for tag in parse_wheel_filename(_file_name(place))[3]
            )

        best = min(wheels, key=rank)
        local = file_url_path(best) if ":/" in best else Path(best).absolute()
        return Pin(package["name"], Version(package["version"]), _file_name(best), local)


def _file_name(place: str) -> str:
    return unquote(re.split("[?#]", place.rpartition("/")[2])[0])


def _into(prefix: Path) -> list[str]:
    return ["--prefix", str(prefix), "--no-compile-bytecode"]


def _url(place: str) -> str:
    """uv's variables are split at spaces and commas."""
    url = place.strip() if "://" in place else Path(place).absolute().as_uri()
    return url.replace(",", "%2C").replace(" ", "%20")


def _has_indexes() -> bool:
    """Whether uv's own files or variables name any."""
    if any(
        map(os.environ.get, ("UV_INDEX", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL"))
    ):
        return True
    words = ["compile", "--emit-index-url", "--emit-find-links", "--no-header", os.devnull]
    return _run(words, {}) != _run([*words, "--no-config"], {})


def _run(words: Sequence[str], variables: dict[str, str], launcher: Sequence[str] = ()) -> str:
    """uv's standard output."""
    cache = os.environ.get("UV_CACHE_DIR") or str(cache_dir("wheels", "uv"))
    command = [find_uv_bin(), "pip", *words, *_SAFE, "--python", sys.executable, "--no-progress"]
    with tempfile.TemporaryDirectory() as folder:
        log, out = Path(folder, "log"), Path(folder, "out")
        env = {**variables, "UV_CACHE_DIR": cache, "UV_NO_WRAP": "1"}
        try:
            run_logged(command, log, minutes=MINUTES, env=env, stdout=out, launcher=launcher)
        except TimeLimitError as error:
            raise UnavailableError(str(error)) from error
        except ToolError as error:
            raise _failure(log.read_text(errors="replace"), error) from error
        return out.read_text(encoding="utf-8")


def _failure(log: str, error: ToolError) -> Exception:
    start = re.search(r"(?m)^\s*(error:|\xd7)", log)
    said = re.sub(r"\s*(cause|Caused by):\s*", ": ", log[start.end() :]) if start else str(error)
    text = " ".join(said.split())[:2000]
    if "No solution found" in text and not _UNREACHED.search(text):
        return UnsolvableError(text.partition(": ")[2])
    if re.match(r"Failed to parse|Invalid|invalid value", text):
        return InputError(f"uv: {text}")
    return UnavailableError(f"uv: {text}")
