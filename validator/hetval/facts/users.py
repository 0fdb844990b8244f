"""Read one user, and keep only what the changes do to it."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from hetval.analysis.abi import names
from hetval.analysis.impact.changes import Changes
from hetval.analysis.impact.uses import use_of
from hetval.analysis.loading.specs import spec_name
from hetval.binary.mapped import holds
from hetval.binary.read import read_binaries
from hetval.facts.headers.catalog import Headers, is_header
from hetval.facts.witness import FileWitness
from hetval.model.binary import Binary, CorruptBinaryError
from hetval.model.impact import UNREAD, Hit, Kin, Passing, Seen, Use, User
from hetval.model.target import Package

_SCRIPTS = (".py", ".R", ".jl", ".rb", ".lua", ".pl", ".pm")
_FOREIGN_CALLS = re.compile(r"\b(ctypes|cffi|ccall|Libdl|dyn\.load|dlopen|ffi[._]l\w+|FFI::)")


class UserReader:
    """`places` are the paths of the old and the new release, where they were named by one."""

    def __init__(self, changes: Changes, places: Sequence[Path | None] = (None, None)):
        self._changes, self._places = changes, places
        self._headers: tuple[Sequence[Path], Headers] | None = None

    def read(self, user: User, passing: Mapping[str, Sequence[Passing]]) -> Seen | None:
        """None for the library's own package, and for a loose file that is no binary."""
        package, name = user.package, self._changes.old.package
        if package and package.name == name:
            return None
        kin = [(p.name, self._kin(p)) for p in user.below if p.name == name or p.external]
        depends = tuple(sys.intern(spec_name(spec)) for spec in package.depends) if package else ()
        ours = {name, *(other for other, build in kin if build != "other")}
        claimed = user.named or not ours.isdisjoint(depends)
        copies: list[str] = []
        uses = list(self._uses(user, passing, False, copies))
        is_idle = claimed and not any(use.how for use in uses)
        if is_idle:
            uses = list(self._uses(user, passing, True, copies))
        if claimed and self._changes.differ:
            uses += self._scripts(user, is_idle)
        if not package and not uses:
            return None
        build = (package.name, package.version, package.build) if package else ("", "", "")
        below = tuple(sys.intern(other.spec) for other in user.below)
        own_copy = next(iter(copies), "")
        return Seen(
            user.subject,
            tuple(uses),
            build,
            depends,
            below,
            tuple(kin),
            claimed,
            user.splices,
            own_copy,
        )

    def _uses(
        self, user: User, passing: Mapping[str, Sequence[Passing]], is_idle: bool, copies: list[str]
    ) -> Iterator[Use]:
        """Files that are the library itself go into `copies`."""
        headers, files = partial(self._headers_of, user), set(user.files)
        for file in sorted(user.files):
            path = str(file).removeprefix(f"{user.root}/") if user.package else user.subject
            if not file.is_file() or (
                user.package and file.is_symlink() and file.resolve() in files
            ):
                continue
            try:
                for binary in read_binaries(file):
                    if self._is_the_library(binary):
                        copies.append(path)
                    elif binary.kind not in ("debug", "other"):
                        witness = FileWitness(binary, user.root, headers)
                        yield use_of(path, binary, witness, self._changes, passing, is_idle)
            except (CorruptBinaryError, OSError) as error:
                reason = error.reason if isinstance(error, CorruptBinaryError) else error.strerror
                yield Use(path, "", (), hits=(Hit("unknown", f"{UNREAD}: {reason}"),))

    def _is_the_library(self, binary: Binary) -> bool:
        name = binary.name, binary.machine
        is_named_so = name in self._changes.new_names or self._changes.named(*name) is not None
        return binary.kind == "library" and is_named_so

    def _scripts(self, user: User, is_idle: bool) -> Iterator[Use]:
        """The first that may open the library, if it names it or no binary explains the need."""
        short = {stem.removeprefix("lib") for stem in self._changes.stems}
        named = re.compile(rf"\b(lib)?({'|'.join(map(re.escape, sorted(short)))})\b")
        own = sorted(user.package.files) if user.package else ()
        for file in (user.root / name for name in own if name.endswith(_SCRIPTS)):
            if file.is_file() and holds(
                file, b"ctypes", b"ffi", b"FFI", b"ccall", b"dl", b"dyn.load"
            ):
                text = file.read_text("utf-8", "replace")
                if (call := _FOREIGN_CALLS.search(text)) and (is_idle or named.search(text)):
                    hit = Hit("unknown", f"may open the library with {call[0]}")
                    yield Use(str(file).removeprefix(f"{user.root}/"), "", (), hits=(hit,))
                    return

    def _headers_of(self, user: User, binary: Binary) -> str:
        """All of a package's, if any describes it. Those in a folder may be anyone's."""
        if not self._headers or self._headers[0] is not user.around:
            theirs = {name for library in self._changes.old.libraries for name in library.shipped}
            own = (f for f in user.around if is_header(f, user.root) and f.name not in theirs)
            self._headers = user.around, Headers(own, user.root)
        headers, exports = self._headers[1], binary.export_names
        scopes = (names.parse(name).parts for name in exports if names.is_mangled(name))
        if any(p and p[0] != "std" and headers.words.issuperset(p) for p in scopes):
            return headers.text
        if headers.words.isdisjoint(exports):
            return ""
        return headers.text if user.package else headers.text_about(exports)

    def _kin(self, package: Package) -> Kin:
        def holds_release(place: Path | None) -> bool:
            if not place or str(package.root) in ("/", "/usr", "/usr/local"):  # everyone's
                return False
            inside = (package.root / name for name in ("lib", "lib64", "targets"))
            return place == package.root or any(map(place.is_relative_to, inside))

        if package.spec == self._changes.old.spec or holds_release(self._places[0]):
            return "old"
        if package.external and holds_release(self._places[1]):
            return "in place"
        return "new" if package.spec == self._changes.new.spec else "other"
