"""Take the users past the changes of one release, one at a time."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from hetval.analysis.impact.changes import Changes
from hetval.analysis.impact.verdicts import Users, built_with_old
from hetval.ecosystems.users import (
    Build,
    Channel,
    Source,
    build_of,
    channel_named,
    sources_of,
    users_in,
)
from hetval.errors import InputError, UnavailableError
from hetval.facts.users import UserReader
from hetval.groups import distinct, group
from hetval.model.impact import UNREAD, Hit, Passing, Seen, Use, Verdict
from hetval.progress import activity

_Passing = Mapping[str, Mapping[str, Sequence[Passing]]]  # by subject, then by library


class Survey:
    """What it opens lasts as long as the `stack`."""

    def __init__(
        self,
        changes: Changes,
        stack: ExitStack,
        all_builds: bool = False,
        places: Sequence[Path | None] = (None, None),
    ):
        self._changes, self._stack, self._all_builds = changes, stack, all_builds
        is_renamed = changes.new.package != changes.old.package
        self._successor = None if is_renamed else build_of(changes.new)
        self._reader = UserReader(changes, places)
        self._seen: dict[str, Seen] = {}
        self._sources: dict[str, Source] = {}  # by subject
        self.channels: list[Channel] = []

    def add(self, texts: Sequence[str], channels: Sequence[str], platform: str | None) -> None:
        """Read all that these name."""
        old, sources = self._changes.old, list[Source]()
        for text in texts:
            channel = channel_named(text, channels, platform or old.platform)
            if channel and old.package:
                self.channels.append(channel)
            elif channel and not Path(text).is_dir():
                raise InputError(
                    f"{old.label} is no package, so nothing in the channel {text} depends on it; "
                    "name the old release by its package file or spec"
                )
            else:
                sources += sources_of(text, channels, platform, self._stack, not texts[1:])
        self._read_all(sources)
        self._follow(build_of(old), self._successor)

    def verdicts(self) -> list[Verdict]:
        """Follow the changes from user to user, and then judge each."""
        given: dict[str, Mapping[str, Sequence[Passing]]] = {}
        followed: set[str] = set()
        while True:
            for user in list(self._seen.values()) if self.channels else ():
                if user.subject not in followed and any(map(_is_linked_to, user.uses)):
                    followed.add(user.subject)
                    self._follow(Build(*user.package))
            users = built_with_old(list(self._seen.values()))
            together = Users(users)
            passing = {user.subject: together.passing_to(n) for n, user in enumerate(users)}
            fresh = [name for name, now in passing.items() if now != given.get(name, {})]
            if not fresh:
                return [*map(self._with_pins, together.verdicts()), *self._rebuilt()]
            given |= passing
            for subjects in group(fresh, lambda name: id(self._sources[name])).values():
                self._read(self._sources[subjects[0]], given, set(subjects))

    @property
    def binaries(self) -> int:
        """How many the users hold."""
        return sum(len(user.uses) for user in self._seen.values())

    def _follow(self, build: Build, successor: Build | None = None) -> None:
        for channel in self.channels if build.name else ():
            self._read_all(channel.users_of(build, successor, self._all_builds))

    def _read_all(self, sources: Sequence[Source]) -> None:
        done = 0
        with activity("reading the users", lambda: f", {done:,} of {len(sources):,}"):
            for source in sources:
                self._read(source, {})
                done += 1

    def _read(self, source: Source, passing: _Passing, only: Collection[str] = ()) -> None:
        try:
            with source.open() as target:
                if target.unread:
                    raise UnavailableError(target.unread)
                for user in users_in(target, source):
                    is_wanted = user.subject in only if only else user.subject not in self._seen
                    if is_wanted and (
                        seen := self._reader.read(user, passing.get(user.subject, {}))
                    ):
                        self._seen[user.subject], self._sources[user.subject] = seen, source
        except (UnavailableError, InputError) as error:
            if source.named and isinstance(error, InputError):
                raise
            use = Use("it", "", (), hits=(Hit("unknown", f"{UNREAD}: {error}"),))
            self._seen[source.label] = Seen(source.label, (use,))

    def _rebuilt(self) -> list[Verdict]:
        why = ("its pins admit the new release and not the old, so it is rebuilt already",)
        subjects = distinct(*(channel.rebuilt for channel in self.channels))
        return [
            Verdict(name, "safe", why, "keep", True) for name in subjects if name not in self._seen
        ]

    def _with_pins(self, user: Verdict) -> Verdict:
        new = self._successor
        answers = (channel.admits(user.subject, new) for channel in self.channels if new)
        return user._replace(admits_new=next((a for a in answers if a is not None), None))


def _is_linked_to(use: Use) -> bool:
    """Whether it hands changes on, and is named as the libraries are that others link."""
    return use.passing is not None and use.name.startswith("lib")
