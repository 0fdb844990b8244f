"""A spack.yaml as Spack reads it: its roots, and their solutions, which are cached."""

import json
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from hetval.ahead import cores
from hetval.cache import cache_dir
from hetval.ecosystems.spack.externals import TOOLS, conda_externals
from hetval.ecosystems.spack.manifest import Manifest
from hetval.ecosystems.spack.roots import Root
from hetval.ecosystems.spack.solution import Solution
from hetval.ecosystems.spack.tool import Config, ask
from hetval.errors import InputError, ToolError, UnavailableError
from hetval.files import digest, sha256_file, tree_digest

_MATRIX = ("definitions", "specs")
_MINUTES_EACH = 15  # Spack's first start fetches and indexes its recipes
_SOLVES_PER_PROCESS = 4  # fewer don't pay for loading the recipes again
_MOST_PROCESSES = 4  # each may take a gigabyte


class _Listing(msgspec.Struct):
    """probe.py's answer to `list`."""

    spack: str
    host: str
    config: dict[str, Any]
    repos: dict[str, str]  # folders by namespace
    pinned: dict[str, str]  # their commits or tags, in the order that Spack searches them
    providers: dict[str, list[str]]  # by root, the site's packages that it may get for a virtual
    sources: list[str]  # what the site's recipes may import
    develop: list[str]
    autopush: dict[str, dict[str, Any]]  # the mirrors that have it
    roots: list[Root]
    plain: dict[str, Root]  # `NAME`, and `NAME+cuda` where there is that variant


class Environment:
    """Nothing is written beside the spack.yaml: no lock file and no view."""

    def __init__(self, file: Path, *, with_conda: bool, with_tests: bool = False):
        self.file = file
        # What spack.yaml sets for all of its specs.
        self.settings = {
            key: value for key, value in Manifest(file).data.items() if key not in _MATRIX
        }
        self._with_conda, self._with_tests = with_conda, with_tests
        self._solutions: dict[str, Solution] = {}
        self._solving = threading.Lock()
        try:
            request = {"folder": str(file.parent), "tools": list(TOOLS)}
            answer = ask("list", request, file, minutes=_MINUTES_EACH)
        except ToolError as error:
            raise InputError(f"Spack could not read {file}: {error}") from error
        self._listing = msgspec.convert(answer, _Listing)
        self.roots, self.plain = self._listing.roots, self._listing.plain
        if not self.roots:
            raise InputError(f"{file} lists no specs")
        if developed := self._listing.develop:
            raise InputError(
                f"{file}: `develop:` builds {', '.join(developed)} in place under a hash that "
                "ignores the source. Give package.py a version with a checksum or a commit"
            )

    def config(self) -> Config:
        """What hetval turns off in the user's configuration for a build."""
        # A mirror with `autopush` would publish each build before it is checked.
        pushing = self._listing.autopush
        return {"mirrors": {name: mirror | {"autopush": False} for name, mirror in pushing.items()}}

    def choices(self, root: Root) -> list[object]:
        """What decides a solution besides the recipes, wherever it is set: `include:` too."""
        listing = self._listing
        return [listing.config, list(listing.pinned.items()), listing.providers[root.spec]]

    @cached_property
    def modules(self) -> list[str]:
        """Digests of the site's build systems and other modules, which Spack's hash leaves out."""
        paths = map(Path, self._listing.sources)
        return [tree_digest(path) for path in paths if path.is_dir() or path.suffix == ".py"]

    @cached_property
    def reach(self) -> dict[str, list[str]]:
        """For each root's spec, the recipes that can decide its solution, in any repository."""
        request = {"folder": str(self.file.parent), "specs": [root.spec for root in self.roots]}
        try:
            return dict(ask("reach", request, self.file, minutes=_MINUTES_EACH))
        except ToolError as error:
            raise InputError(f"Spack could not read the recipes of {self.file}: {error}") from error

    def solve(self, roots: Sequence[Root]) -> list[Solution]:
        """Each root's solution, as `unify: false` and `--fresh` give it."""
        with self._solving:
            jobs = [self._job(root) for root in roots if root.spec not in self._solutions]
            missing = [job for job in jobs if not _lasting(Path(job["answer"]))]
            if missing:
                self._run(missing)
            for job in jobs:
                self._solutions[job["spec"]] = _read(Path(job["answer"]))
        return [self._solutions[root.spec] for root in roots]

    def _job(self, root: Root) -> dict[str, Any]:
        packages = conda_externals(root) if self._with_conda else {}
        # The recipes that depend on this one have no say in its solution.
        above = [Path(other.file).parent.name for other in self.roots if root.name in other.depends]
        repos = [
            tree_digest(Path(folder, "packages"), ignore=above)
            for name, folder in self._listing.repos.items()
            if name != "builtin"
        ]
        key = digest(root.spec, packages, repos, self._with_tests, self._shared_key)
        answer = cache_dir("spack", "solutions") / f"{key}.json"
        return {
            "spec": root.spec,
            "packages": packages,
            "tests": self._with_tests,
            "answer": str(answer),
        }

    @cached_property
    def _shared_key(self) -> str:
        # Spack's 8,000 recipes are told by their sizes and times, which is ten times faster.
        builtin = self._listing.repos.get("builtin")
        files = sorted(Path(builtin).glob("**/*.py")) if builtin else []
        stamps = [(str(file), (stat := file.stat()).st_size, stat.st_mtime_ns) for file in files]
        probe = sha256_file(Path(__file__).with_name("probe.py"))
        site = [self._listing.spack, self._listing.host, self._listing.config]
        return digest(site, stamps, probe, self.modules)

    def _run(self, jobs: list[dict[str, Any]]) -> None:
        count = max(1, min(cores(), _MOST_PROCESSES, len(jobs) // _SOLVES_PER_PROCESS))

        def solve_share(index: int) -> None:
            share = jobs[index::count]
            ask("solve", {"jobs": share}, self.file, minutes=_MINUTES_EACH * len(share))

        try:
            with ThreadPoolExecutor(count) as pool:
                list(pool.map(solve_share, range(count)))
        except ToolError as error:
            raise UnavailableError(f"Spack's concretizer could not run: {error}") from error


def _read(answer: Path) -> Solution:
    return msgspec.convert(json.loads(answer.read_bytes()), Solution)


def _lasting(answer: Path) -> bool:
    try:
        return _read(answer).lasting
    except (OSError, ValueError, msgspec.ValidationError):
        return False
