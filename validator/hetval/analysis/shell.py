"""Which programs a shell script runs, as far as its text shows without running it."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, product
from typing import NamedTuple

from hetval import patterns
from hetval.analysis.shell_syntax import UNKNOWN, Command, commands
from hetval.groups import distinct

_ARGUMENTS = "\1"  # the caller's own
_MOST_VALUES, _LONGEST = 8, 600
_ASSIGNMENT = patterns.lazy(r"(\w+)(\+?)=\(?(.*?)\)?", re.DOTALL)
_EXPANSION = patterns.lazy(
    r"\$(?:([\w@*]\w*)|\{([\w@*]+)(?:\[[@*]\])?(?:(:?[-=+?]|[^\w{}])((?:[^{}]|\{[^{}]*\})*+))?\})"
)
_QUOTING, _OPTION = patterns.lazy(r"""["'\\]"""), patterns.lazy(r"-|\w+=")
_DECLARES = ("export", "readonly", "local", "declare", "typeset")
# These run the word that follows them.
_LAUNCHERS = ("exec", "eval", "env", "command", "nohup", "time", "ccache", "distcc", ".", "source")
_TESTS = patterns.lazy(r"(?:\[\[?|test) (?:.* )?-[efrsx] |command -v |(?:type|which|hash) ")
_IDLE = ("echo", "printf", ":", "exit", "false")


class Run(NamedTuple):
    """One command."""

    line: int
    programs: Sequence[str]  # any of them, by the branches that were taken
    decisive: bool  # the script fails when it does
    tried: bool  # the script is ready for it to fail


class Script:
    """Each variable has all the values that it may have. One that is never set is empty."""

    def __init__(self, text: str):
        self.runs: list[Run] = []
        self.tested: set[str] = set()  # the files that it asks about
        self._values: dict[str, Sequence[str]] = {"@": [_ARGUMENTS], "*": [_ARGUMENTS]}
        self._launchers, self._strict = set(_LAUNCHERS), False
        whole = list(commands(text))
        for command, after in zip(whole, [*whole[1:], None], strict=False):
            self._step(command, after)
            if command.function and command.words[0].strip('"') in ("$@", "$*"):
                self._launchers.add(command.function)
        for command, after in zip(whole, [*whole[1:], None], strict=False):
            if command.function:  # by the time that it is called, more has been set
                self._step(command, after)

    def _step(self, command: Command, after: Command | None) -> None:
        words = command.words[command.words[0] in _DECLARES :]
        settings = [_ASSIGNMENT.fullmatch(word) for word in words]
        if all(settings):
            for name, more, value in (match.groups() for match in settings if match):
                self._set(name, f"${name} {value}" if more else value, command.always)
        elif words[0] == "for" and words[3:]:
            for word in words[3:]:
                self._set(words[1], word, always=False)
        elif words[:2] == ["set", "--"]:
            self._set("@", " ".join(words[2:]), command.always)
        elif words[0] == "set":
            self._strict |= bool(re.search(r" -[a-z]*e| errexit", " ".join(words)))
        elif _TESTS.match(" ".join(words[:8])):
            self.tested.update(*(v.split() for word in words for v in self._expand(word)))
        elif command.words[0] not in _DECLARES:
            first = next(at for at, match in enumerate(settings) if not match)
            self._run(command._replace(words=words[first:]), after)

    def _run(self, command: Command, after: Command | None) -> None:
        programs = [name for name in distinct(self._programs(command.words)) if name not in _IDLE]
        follows = after.words if after else [""]
        is_asked = command.is_condition or command.end == "&&" or "$?" in " ".join(follows)
        is_work = any(_ARGUMENTS in text for word in command.words for text in self._expand(word))
        tried = follows[0] not in _IDLE if command.end == "||" else is_asked and not is_work
        is_final = self._strict or not after or command.words[0] == "exec"
        decisive = command.always and is_final and command.end in ("\n", ";")
        self.runs.append(Run(command.line, programs, decisive, tried))

    def _programs(self, words: Sequence[str]) -> Iterator[str]:
        """The first word that is no launcher, option or setting. Some may expand to nothing."""
        for word in words:
            goes_on = False
            for value in self._expand(word):
                parts = (p for p in value.split() if not _OPTION.match(p))
                name = next((p for p in parts if p.rpartition("/")[2] not in self._launchers), "")
                goes_on |= not name
                if name and UNKNOWN not in name and _ARGUMENTS not in name:
                    yield name
            if not goes_on:
                return

    def _set(self, name: str, word: str, always: bool) -> None:
        kept = () if always else self._values.get(name, [""])
        self._values[name] = distinct(kept, self._expand(word))[:_MOST_VALUES]

    def _expand(self, word: str) -> list[str]:
        pieces: list[Sequence[str]] = []
        position, word = 0, _QUOTING.sub("", word[:_LONGEST])
        if "$" not in word:
            return [word]
        for match in _EXPANSION.finditer(word):
            pieces += [[word[position : match.start()]], self._variable(*match.groups(""))]
            position = match.end()
        texts = islice(product(*pieces, [word[position:]]), _MOST_VALUES)
        return ["".join(text)[:_LONGEST] for text in texts]

    def _variable(self, bare: str, name: str, operator: str, default: str) -> Sequence[str]:
        name, operator = bare or name, operator.lstrip(":") or operator
        values = self._values.get(name, [UNKNOWN if name.isdigit() else ""])
        if operator in ("-", "=") and "" in values:
            values = [*filter(None, values), *self._expand(default)]
            self._values |= {name: values} if operator == "=" else {}
        return values if operator in ("", "-", "=", "?") else [UNKNOWN]
