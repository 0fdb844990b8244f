"""Tell a build machine's folders from installed ones."""

import os
import re
from typing import NamedTuple

from hetval import patterns
from hetval.model.devfiles import BuildFile
from hetval.model.target import Target

# What conda-build, rattler-build, Spack, pip and RPM call their build folders; then people.
_BUILD_FOLDER = patterns.lazy(
    r"/(?:conda-bld|build_artifacts|_?build_env|rattler-build_[^/]*|[^/]*_\d{13}|spack-stage[^/]*"
    r"|spack-src|pip-(?:build|install|req-build)-[^/]*|BUILDROOT|(?:spack-|cmake-)build[-_][^/]*"
    r"|(?P<guess>builddir|BUILD|_?build|build[-_][^/]*))(?=/|$)"
)
_WORDS = ("build", "BUILD", "bld", "spack-", "pip-", "/tmp", "/var/")
_STAMP = patterns.lazy(r"_\d{13}")
_REMARK = patterns.lazy(r"\n[ \t]*#.*")
_LEFT_BY_BUILDS = ("CMakeCache.txt", "config.status", "build.ninja", "Makefile")
_TEMPORARY = patterns.lazy(r"(?:/private)?(?:/tmp|/var/tmp|/var/folders)/")
INSTALLED = "/<prefix>"


class Use(NamedTuple):
    """A build path that a consumer's build is given."""

    line: int
    flag: str
    path: str
    fatal: bool  # the consumer's build fails, where an extra search folder is only ignored

    def __str__(self) -> str:
        return f"line {self.line}: {self.flag}{self.path}"


class BuildFolders:
    """The folders that were there while the target was built, and are not part of it."""

    def __init__(self, target: Target):
        self._target = target
        roots = {str(target.root), *(str(package.root) for package in target.packages)} - {"/"}
        names = "|".join(map(re.escape, sorted(roots, key=len, reverse=True))) or "(?!)"
        self._roots = re.compile(rf"(?:{names})(?![\w.+-])")

    def is_installed(self, path: str) -> bool:
        """Whether a path is inside the target or one of its packages."""
        return bool(self._roots.match(path))

    def holds(self, path: str) -> bool:
        """Whether a path is in a build folder."""
        if self.is_installed(path):
            return False
        if self._target.packager.self_contained and _TEMPORARY.match(path):
            return True
        if not self._target.packager.owns_files and "_placehold" in path:
            return False  # an unpacked conda package, whose installer will rewrite this
        ends = [match.end() for match in _BUILD_FOLDER.finditer(path)]
        # A target that itself lies in that folder, such as a build tree, may refer to it.
        return bool(ends) and not f"{self._target.root}/".startswith(f"{path[: ends[-1]]}/")

    def is_guess(self, path: str) -> bool:
        """Whether a name such as `build` is all that speaks against a loose file's path."""
        names = list(_BUILD_FOLDER.finditer(path))
        if self._target.packager.owns_files or not all(match["guess"] for match in names):
            return False
        left = (f"{path[: match.end()]}/{file}" for match in names for file in _LEFT_BY_BUILDS)
        return os.path.exists(path) and not any(map(os.path.exists, left))

    def masked(self, text: str) -> str:
        """The text without installed paths, which may hold spaces or look like build folders."""
        return self._roots.sub(INSTALLED, text)


def may_leak(file: BuildFile) -> bool:
    """A quick test, which few files pass."""
    return _has_sign(file.text) and (file.kind != "script" or _has_sign(_REMARK.sub("", file.text)))


def _has_sign(text: str) -> bool:
    return any(word in text for word in _WORDS) or bool(_STAMP.search(text))
