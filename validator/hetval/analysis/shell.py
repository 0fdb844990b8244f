"""Which programs a shell script runs, as far as its lines show without running it."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal

from hetval.groups import reachable

# `decisive`: the script fails when that program does. `tested`: it asks whether the program works.
Run = Literal["decisive", "plain", "tested"]

_START = r"(?:^|[;&|`]|\$\(|^[ \t]*[^\s()]+\)(?=[ \t])|\b(?:then|else|do|exec|eval|env)\b)[ \t]*"
_COMMAND = re.compile(_START + r"""((?:"?\$\{?\w+(?::?[-=]\$\{?\w+\}?)?\}?"?[ \t]*)+)""")
_VARIABLE = re.compile(r"\$\{?(\w+)")
_ASSIGNMENT = re.compile(r"\s*(?:(?:export|readonly|local|declare)\s+|:\s+\"?\$\{)?(\w+):?=")
_DEFAULT = r"""["']?(?:\$\{\w+:?[-=]["']?)*"""  # what may come before a word's own text
_OPENS = re.compile(r"(?:^|[;&|])\s*(?:if|case|for|while|until)\s|\{\s*$")
_CLOSES = re.compile(r"(?:^|;)\s*(?:fi|esac|done|\})(?![\w=])")
_DOCUMENT = re.compile(r"""(?<!<)<<-?\s*["'\\]?([A-Za-z_]\w*)""")
_TEST = re.compile(r"""(?:\s-[efx]|command -v|\btype|\bwhich|\bif !?)[ \t]*["']?([^\s"';]+)""")
_TRIED = re.compile(r"""(?m)^[ \t]*["']?([^\s"';]+)(?:["' \t][^\n]*)?\n[ \t]*if [^\n]*\$\?""")
_STRICT, _EXEC = re.compile(r"set -[a-z]*e"), re.compile(r"\s*exec\s")


class Script:
    """A script's lines, without comments."""

    def __init__(self, lines: Sequence[str]):
        self._all, self._lines = lines, list(_without_documents(lines))

    @staticmethod
    def assigned_in(line: str) -> str:
        """The variable that a line sets, if any."""
        return match[1] if (match := _ASSIGNMENT.match(line)) else ""

    @cached_property
    def used(self) -> set[str]:
        """The variables that are read."""
        return set(_VARIABLE.findall("\n".join(self._all)))

    def runs(self, number: int, path: str) -> Run | None:
        """How the program that this line names is run; None if it is only mentioned."""
        line, word = self._lines[number - 1], _DEFAULT + re.escape(path)
        assignment = _ASSIGNMENT.match(line)
        if re.search(_START + word, line):
            names, always = {path}, number - 1 in self._decisive
        elif assignment and assignment[1] in self._commands:
            names = {path, *reachable([assignment[1]], lambda name: self._heirs.get(name, ()))}
            is_program = re.compile(word).match(line, assignment.end())
            if not is_program and not re.search(r"ccache|distcc", line):
                return None
            always = self._is_plain[number - 1] and assignment[1] in self._decisive_commands
        else:
            return None
        return "tested" if names & self._tested else "decisive" if always else "plain"

    @cached_property
    def _is_plain(self) -> list[bool]:
        """For each line, whether it stands outside every branch, loop and function."""
        found, depth = [], 0
        for line in self._lines:
            opened = len(_OPENS.findall(line))
            found.append(depth <= 0 and not opened)
            depth += opened - len(_CLOSES.findall(line))
        return found

    @cached_property
    def _sources(self) -> dict[str, list[str]]:
        """The variables that each is made from."""
        found: dict[str, list[str]] = {}
        for line in self._lines:
            if name := self.assigned_in(line):
                found.setdefault(name, []).extend(_VARIABLE.findall(line))
        return found

    @cached_property
    def _heirs(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name, sources in self._sources.items():
            for source in sources:
                found.setdefault(source, []).append(name)
        return found

    @cached_property
    def _commands(self) -> set[str]:
        """The variables that start a command, and those that they are made from."""
        return self._commands_in(self._lines)

    @cached_property
    def _decisive(self) -> set[int]:
        """The lines whose failure is the script's: its last, an `exec`, or any under `set -e`."""
        lines = {at: line for at, line in enumerate(self._lines) if line.strip()}
        last, strict = max(lines, default=0), any(map(_STRICT.match, lines.values()))
        ends = (at for at, line in lines.items() if strict or at == last or _EXEC.match(line))
        return {at for at in ends if self._is_plain[at] and not re.search(r"&&|\|\|", lines[at])}

    @cached_property
    def _decisive_commands(self) -> set[str]:
        return self._commands_in([self._lines[at] for at in self._decisive])

    def _commands_in(self, lines: Sequence[str]) -> set[str]:
        words = " ".join(word for line in lines for word in _COMMAND.findall(line))
        return set(reachable(_VARIABLE.findall(words), lambda name: self._sources.get(name, ())))

    @cached_property
    def _tested(self) -> set[str]:
        text = "\n".join(self._lines)
        return {word.strip("${}") for word in _TEST.findall(text) + _TRIED.findall(text)}


def _without_documents(lines: Sequence[str]) -> Iterator[str]:
    """The lines, with those of here-documents left empty."""
    end = None
    for line in lines:
        yield "" if end else line
        if end:
            end = None if line.strip() == end else end
        elif start := _DOCUMENT.search(line):
            end = start[1]
