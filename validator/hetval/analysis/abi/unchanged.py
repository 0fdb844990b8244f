"""Which types are the same in two releases, down to all that they lead to. Most are."""

from collections.abc import Callable
from operator import itemgetter

from hetval.analysis.abi import names
from hetval.model.types import ALIASES, POINTERS, RECORDS, Member, Type, Types

_Pair = tuple[int, int]
# All that a comparison looks at, but for the rows that it refers to.
_UNLIKE = ("target", "members", "virtuals", "arguments", "file")
_facts = itemgetter(*(at for at, name in enumerate(Type._fields) if name not in _UNLIKE))
_place = itemgetter(*(at for at, name in enumerate(Member._fields) if name != "type"))


class Unchanged:
    """Spares a walk the pairs of rows in which it would find nothing. Each is looked at once.

    A record that is only declared counts as changed, since a walk may have to say that it could
    not compare it; but not the C++ library's, nor a pointer to one that `is_handle`.
    """

    def __init__(self, old: Types, new: Types, is_handle: Callable[[Type], bool]):
        self._old, self._new, self._is_handle = old, new, is_handle
        self._verdicts: dict[_Pair, bool] = {(0, 0): True}

    def holds(self, old: int, new: int) -> bool:
        """Whether these two rows are the same."""
        pair = old, new
        if pair not in self._verdicts:
            self._settle(pair)
        return self._verdicts[pair]

    def _settle(self, start: _Pair) -> None:
        """Types form cycles. So all count as the same, until a difference is handed back."""
        verdicts, changed = self._verdicts, []
        holders: dict[_Pair, list[_Pair]] = {start: []}
        pending = [start]
        for pair in pending:
            parts = self._parts(self._old[pair[0]], self._new[pair[1]])
            if parts is None:
                changed.append(pair)
            for part in parts or ():
                if part in holders:
                    holders[part].append(pair)
                elif part not in verdicts:
                    holders[part] = [pair]
                    pending.append(part)
                elif not verdicts[part]:
                    changed.append(pair)
            verdicts[pair] = True
        for pair in changed:
            if verdicts[pair]:
                verdicts[pair] = False
                changed += holders[pair]

    def _parts(self, was: Type, now: Type) -> list[_Pair] | None:
        """What two rows refer to, side by side. None if they differ in themselves."""
        if _facts(was) != _facts(now) or len(was.arguments) != len(now.arguments):
            return None
        if was.kind in POINTERS and self._are_handles(was.target, now.target):
            return []
        is_declared = was.size is None and (was.kind in RECORDS or was.kind == "enum")
        if is_declared and not names.in_runtime_scope(was.name):
            return None
        if len(was.members) != len(now.members) or len(was.virtuals) != len(now.virtuals):
            return None
        parts = [(was.target, now.target)]
        for old, new in zip(was.members + was.virtuals, now.members + now.virtuals):  # noqa: B905 (the keyword is slow)
            if _place(old) != _place(new):
                return None
            parts.append((old.type, new.type))
        if was.arguments:
            parts += zip(was.arguments, now.arguments, strict=True)
        return parts

    def _are_handles(self, old: int, new: int) -> bool:
        was, now = self._old[old], self._new[new]
        while was.kind in ALIASES and _facts(was) == _facts(now):
            was, now = self._old[was.target], self._new[now.target]
        if was.size is not None or was.kind not in RECORDS or was.arguments:
            return False
        return _facts(was) == _facts(now) and self._is_handle(was)
