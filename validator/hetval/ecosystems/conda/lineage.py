"""Which of a package's published builds a new one follows."""

from collections.abc import Iterable, Mapping, Sequence, Set
from functools import cached_property
from typing import NamedTuple

from rattler import RepoDataRecord

from hetval.ecosystems.conda.published import Build, Version
from hetval.groups import group

_RECENT_RELEASES = 3  # that are searched for the keys which tell variants apart


class Predecessor(NamedTuple):
    """The build to compare with."""

    build: Build
    same_variant: bool  # or else only the likest that there is


class Lineage:
    """A new build among the published ones.

    Its siblings are the other variants of its own release, which other jobs may have published
    already. `planned` holds each variant key's values in the recipe, if those are known.
    """

    def __init__(self, new: Build, published: Sequence[Build], planned: Mapping[str, Set[str]]):
        self.new, self.published, self._planned = new, published, planned

    @cached_property
    def is_out(self) -> bool:
        """Whether its very bytes are published."""
        return any(_same_bytes(old.record, self.new.record) for old in self.published)

    @cached_property
    def earlier(self) -> list[Version]:
        """What came before it, newest first. A fix to an old series is held against that series."""
        return by_version(old for old in self._not_later if not self._is_sibling(old))

    @cached_property
    def predecessor(self) -> Predecessor | None:
        """Its variant's last build; for a new variant, the likest build of the last version."""
        like = (old for version in self.earlier if (old := version.latest_like(self.new)))
        if same := self._recent_twin() or next(like, None):
            return Predecessor(same, True)
        versions = (*self.earlier[:1], *by_version(self._not_later)[:1])
        nearest = (old for version in versions if (old := version.nearest_to(self.new)))
        return next((Predecessor(old, False) for old in nearest), None)

    @cached_property
    def _not_later(self) -> list[Build]:
        """Once it is out, what was published after it doesn't change the answer."""
        new = self.new.record
        if not self.is_out:
            return [old for old in self.published if old.record.version <= new.version]
        place = new.version, new.build_number
        return [b for b in self.published if (b.record.version, b.record.build_number) < place]

    def _is_sibling(self, old: Build) -> bool:
        new = self.new
        if old.release != new.release or old.record.build == new.record.build:
            return False
        differing = _differing([old, new])
        # A value that the recipe no longer has is a pin that moved, with the number left as it was.
        known = (key for key in differing if new.keys[key] in self._planned.get(key, ()))
        moved = any(old.keys[key] not in self._planned[key] for key in known)
        return old.label != new.label or (bool(differing) and not moved)

    def _recent_twin(self) -> Build | None:
        """The last build that agrees in every key that lately told a release's builds apart."""
        new = self.new
        recent = [b for v in self.earlier[:2] for b in reversed(v.builds) if b.label == new.label]
        releases = list(group(recent, lambda build: build.release).values())[:_RECENT_RELEASES]
        releases = [[old for old in builds if old.axes == new.axes] for builds in releases]
        siblings = [b for b in self.published if b.label == new.label and self._is_sibling(b)]
        releases.append([new, *(old for old in siblings if old.axes == new.axes)])
        telling = set[str]().union(*map(_differing, releases))
        for old in recent:
            if old.axes == new.axes and not telling & _differing([old, new]):
                return old
        return None


def by_version(builds: Iterable[Build]) -> list[Version]:
    """Newest first."""
    versions = group(builds, lambda build: build.record.version)
    return [Version(versions[number]) for number in sorted(versions, reverse=True)]


def _differing(builds: Sequence[Build]) -> set[str]:
    pairs = {pair for build in builds for pair in build.keys.items()}
    return {key for key, values in group(pairs, lambda pair: pair[0]).items() if values[1:]}


def _same_bytes(old: RepoDataRecord, new: RepoDataRecord) -> bool:
    return old.sha256 == new.sha256 if old.sha256 else bool(old.md5 and old.md5 == new.md5)
