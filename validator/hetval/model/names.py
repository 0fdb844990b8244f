"""A binary's symbol names, kept as one text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Self


class Names:
    """Names in order, each between NULs. They take little room, and are searched in one step."""

    def __init__(self, text: str = "\0"):
        self._text = text
        self._holding: dict[str, list[str]] = {}

    @classmethod
    def of(cls, names: Iterable[str]) -> Self:
        """These names."""
        return cls("\0".join(["", *names, ""]))

    def __iter__(self) -> Iterator[str]:
        return iter(self.split())

    def __contains__(self, name: str) -> bool:
        """This reads the whole text: for many questions, make a set."""
        return f"\0{name}\0" in self._text

    def split(self) -> list[str]:
        """Every name."""
        names = self._text.split("\0")
        del names[-1], names[0]
        return names

    def starting(self, *prefixes: str) -> list[str]:
        """The names that start with any of these."""
        found = [re.escape(prefix) for prefix in prefixes if f"\0{prefix}" in self._text]
        return self.matching(f"(?:{'|'.join(found)})[^\0]*") if found else []

    def matching(self, pattern: str) -> list[str]:
        """What a pattern without groups takes from the start of each name."""
        return re.findall(f"\0({pattern})", self._text)

    def holding(self, part: str) -> Sequence[str]:
        """The names that hold this. A NUL at its end stands for the name's end."""
        if part in self._holding:
            return self._holding[part]
        text, found, end = self._text, self._holding.setdefault(part, []), 0
        while (at := text.find(part, end)) >= 0:
            end = text.index("\0", at)
            found.append(text[text.rindex("\0", 0, at) + 1 : end])
        return found
