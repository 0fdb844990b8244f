"""The users as a set: who loads whom, each one's verdict, and the order to rebuild them in."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from hetval.groups import distinct, group, reachable
from hetval.model.impact import IMPACTS, Action, Hit, Impact, Kin, Passing, Seen, Use, Verdict
from hetval.model.report import capped

_Key = tuple[int, int]  # a user, and one of its binaries
_PREFERRED: tuple[Kin, ...] = ("old", "in place", "other")


def built_with_old(users: Sequence[Seen]) -> list[Seen]:
    """A store may hold several builds of the library. The others' users are not concerned."""
    found: dict[str, set[Kin]] = defaultdict(set)
    for name, kin in (item for user in users for item in user.kin):
        found[name].add(kin)
    wanted = {
        name: next((kin for kin in _PREFERRED if kin in kins), "old")
        for name, kins in found.items()
        if kins != {"other"}
    }
    return [user for user in users if all(wanted.get(name, kin) == kin for name, kin in user.kin)]


class Users:
    """Those that were read. A library's name may stand for several builds."""

    def __init__(self, users: Sequence[Seen]):
        self._users = users
        keys = [(n, m) for n, user in enumerate(users) for m in range(len(user.uses))]
        self._keys, self._libraries = keys, group(keys, lambda key: self._use(key).name)
        self._packages = group(range(len(users)), lambda number: users[number].package[0])

    def passing_to(self, number: int) -> dict[str, list[Passing]]:
        """What the libraries that a user links hand on to it, by name."""
        names = distinct(*(use.needed for use in self._users[number].uses))
        found = {}
        for name in names:
            uses = [self._use(key) for key in self._providers(number, name)]
            if any(use.passing for use in uses):
                found[name] = [use.passing or Passing({}) for use in uses]
        return found

    def verdicts(self) -> list[Verdict]:
        """Of those that are concerned, each after all that it needs."""
        hits = {key: left for key in self._keys if (left := list(self._standing(key)))}
        loaders = defaultdict(list)
        for key in self._keys:
            for other in self._loads(key):
                loaders[other].append(key)
        using = (key for key in self._keys if key in hits or self._use(key).how)
        concerned = {number for number, _ in reachable(using, lambda key: loaders.get(key, ()))}
        concerned |= {n for n, u in enumerate(self._users) if u.claimed or _is_above_library(u)}
        own: dict[int, list[tuple[str, Hit]]] = defaultdict(list)
        for key, found in hits.items():
            own[key[0]] += [(self._use(key).path, hit) for hit in found]
        troubled = set(reachable(hits, lambda key: loaders.get(key, ())))
        needs = [self._needs(number) for number in range(len(self._users))]
        depth = {number: len(reachable([number], needs.__getitem__)) for number in concerned}
        verdicts: dict[int, Verdict] = {}
        for number in sorted(concerned, key=lambda n: (depth[n], self._users[n].subject)):
            waits = self._waits(number, needs[number], troubled, verdicts)
            verdicts[number] = _verdict(self._users[number], own[number], waits)
        return list(verdicts.values())

    def _use(self, key: _Key) -> Use:
        return self._users[key[0]].uses[key[1]]

    def _providers(self, number: int, name: str) -> list[_Key]:
        """Its own, or else those of the packages that it is known to be built with."""
        user, keys = self._users[number], self._libraries.get(name, [])
        own = [key for key in keys if key[0] == number]
        if user.below:
            return own or [key for key in keys if self._users[key[0]].subject in user.below]
        return own or [k for k in keys if self._users[k[0]].package[0] in user.depends] or keys

    def _loads(self, key: _Key) -> list[_Key]:
        return [other for name in self._use(key).needed for other in self._providers(key[0], name)]

    def _needs(self, number: int) -> tuple[int, ...]:
        user = self._users[number]
        loaded = (other[0] for m in range(len(user.uses)) for other in self._loads((number, m)))
        named = (other for name in user.depends for other in self._packages.get(name, ()))
        declared = (n for n in named if not user.below or self._users[n].subject in user.below)
        return tuple(other for other in distinct(loaded, declared) if other != number)

    def _standing(self, key: _Key) -> Iterator[Hit]:
        """Its hits, less those that the other users' libraries settle."""
        user, hits = self._users[key[0]], self._use(key).hits
        loaded = reachable([key], self._loads)[1:] if any(hit.missing for hit in hits) else ()
        lenders = {name: use.name for use in map(self._use, loaded) for name in use.defines}
        for hit in hits:
            if hit.missing in lenders:
                yield Hit("unknown", f"{hit.text}, but {lenders[hit.missing]} has one of that name")
            elif hit.impact == "breaks" and user.own_copy:
                yield Hit("unknown", f"{hit.text}, unless it loads its own {user.own_copy}")
            elif not hit.strangers or not all(self._providers(key[0], n) for n in hit.strangers):
                yield hit

    def _waits(
        self, number: int, needs: Iterable[int], troubled: set[_Key], verdicts: dict[int, Verdict]
    ) -> list[str]:
        """The users that it works only with. Of a package that it links, only those files count."""
        keys = [(number, place) for place in range(len(self._users[number].uses))]
        loaded = group((other for key in keys for other in self._loads(key)), lambda key: key[0])
        return [
            self._users[other].subject
            for other in needs
            if not troubled.isdisjoint(loaded.get(other, ()))
            or (other not in loaded and other in verdicts and verdicts[other].impact != "safe")
        ]


def _is_above_library(user: Seen) -> bool:
    return any(kin != "other" for _, kin in user.kin)


def _verdict(user: Seen, hits: Sequence[tuple[str, Hit]], waits: Sequence[str]) -> Verdict:
    impacts: list[Impact] = [hit.impact for _, hit in hits]
    if hits:
        worst = max(impacts, key=IMPACTS.index)
        lines = [f"{path} {hit.text}" for path, hit in hits if hit.impact == worst]
        return Verdict(user.subject, worst, capped(distinct(lines)), "rebuild")
    action: Action = "splice" if user.splices else "keep"
    if waits:
        lines = [f"no change reaches it, but it works only once {name} does" for name in waits]
        return Verdict(user.subject, "unknown", capped(lines, 20), action)
    lines = [f"{use.path} {use.how}" for use in user.uses if use.how]
    evidence = capped(lines, 20) or ("none of its binaries links the library or imports from it",)
    return Verdict(user.subject, "safe", evidence, action)
