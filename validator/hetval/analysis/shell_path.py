"""Follow a shell script through the branches that known variables decide, without running it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hetval.analysis.shell_syntax import UNKNOWN, lists
from hetval.analysis.shell_values import (
    Lookup,
    Truth,
    both,
    decide,
    either,
    expand,
    matches,
    negated,
)

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=(.*)", re.DOTALL)
_DECLARES = ("export", "readonly", "local", "declare", "typeset")
_READS = ("for", "select", "read", "mapfile", "readarray", "getopts", "let", "printf")
_LOOPS = ("for", "select", "while", "until")
_SOURCES = (".", "source")
_MOST_SCRIPTS = 32


class Step(NamedTuple):
    """A command that is run, or may be. One that only sets a variable is `NAME=VALUE`."""

    script: str
    line: int
    words: Sequence[str]  # expanded
    certain: bool
    assigns: bool = False


@dataclass
class _Block:
    kind: str
    reached: Truth  # the block itself
    active: Truth = True  # its current branch
    taken: Truth = False  # an earlier branch
    subject: str = ""  # of a `case`
    patterns: list[str] | None = None  # those read so far, while a `case` expects some


class Walk:
    """One shell. It follows calls of the `scripts`, which are texts by file name."""

    def __init__(self, outside: Lookup, scripts: Mapping[str, str]):
        self.variables: dict[str, str | None] = {}  # those that it has set or unset so far
        self.followed: list[str] = []
        self._outside, self._scripts = outside, scripts
        self._volatile: set[str] = set()  # a function may change them at any time
        self._blocks: list[_Block] = []
        self._status: Truth = None  # of the last command
        self._guard: Truth = True  # whether `&&` or `||` lets the next one run
        self._going: Truth = True  # it has not ended
        self._lost = False  # it met syntax that it can't follow

    def lookup(self, name: str) -> str | None:
        """A variable's value at this point."""
        if name in self._volatile:
            return UNKNOWN
        return self.variables[name] if name in self.variables else self._outside(name)

    def steps(self, script: str) -> Iterator[Step]:
        """A script's commands in order, without those that are certain not to run."""
        self.followed.append(script)
        joint, is_body = "\n", False
        for line, words, end in lists(self._scripts[script], 1):
            if self._is_pattern(words, end) or (not words and end == "\n"):
                continue
            before = self._status
            is_body = self._keywords(words, is_body)
            if end == "()":
                is_body = True
            elif words[:1] == ["case"]:
                self._open("case", subject=expand("".join(words[1:2]), self.lookup), patterns=[])
                self._is_pattern(words[3:], end)
                continue
            elif words:
                yield from self._command(script, line, words)
                self._join(before, joint)
            self._end(end, is_empty=not words)
            joint = end

    @property
    def _reached(self) -> Truth:
        here = (both(block.reached, block.active) for block in self._blocks[-1:])
        return None if self._lost else both(self._going, self._guard, *here)

    def _within(self, *kinds: str) -> bool:
        return any(block.kind in kinds for block in self._blocks)

    def _open(self, kind: str, subject: str = "", patterns: list[str] | None = None) -> None:
        active = None if kind in ("loop", "function") else True
        self._blocks.append(_Block(kind, self._reached, active, False, subject, patterns))
        self._guard = True

    def _close(self) -> None:
        del self._blocks[-1:]
        self._status, self._guard = None, True

    def _branch(self, chosen: Truth) -> None:
        for block in self._blocks[-1:]:
            chosen = None if self._within("loop", "function") else chosen
            block.active = both(negated(block.taken), chosen)
            block.taken = either(block.taken, chosen)

    def _keywords(self, words: list[str], is_body: bool) -> bool:
        """Take them off the front. The answer is whether a function's body comes next."""
        while words:
            word = words[0]
            if word == "function":
                del words[:1]
                is_body = True
            elif word in ("if", "{", *_LOOPS):
                self._open("function" if is_body else "loop" if word in _LOOPS else word)
                is_body = False
                if word in _READS:
                    break
            elif word in ("then", "else"):
                self._branch(self._status if word == "then" else True)
            elif word == "elif" and self._blocks:
                self._blocks[-1].active = negated(self._blocks[-1].taken)
            elif word in ("fi", "done", "esac", "}"):
                self._close()
            elif word != "do":
                break
            del words[:1]
        return is_body

    def _is_pattern(self, words: list[str], end: str) -> bool:
        block = self._blocks[-1] if self._blocks else None
        if not block or block.patterns is None or words[:1] == ["esac"]:
            return False
        self._lost |= end == "&" or (end == "(" and bool(words))  # `;;&` and `@(a|b)`
        block.patterns += words
        if end == ")":
            self._branch(either(*(matches(block.subject, p, self.lookup) for p in block.patterns)))
            block.patterns = None
        return True

    def _join(self, before: Truth, joint: str) -> None:
        """The status of a list so far, from that of its last command."""
        if joint in ("&&", "||"):
            self._status = (both if joint == "&&" else either)(before, self._status)
        elif joint == "|":
            self._status = None

    def _end(self, end: str, is_empty: bool) -> None:
        self._lost |= end == "&" and is_empty and self._within("case")  # `;&`
        if end == "(":
            self._open("subshell")
        elif end == ")":
            self._close()
        elif end == ";;" and self._blocks:
            self._blocks[-1].patterns = []
        status = None if self._within("loop", "function") else self._status
        self._guard = {"&&": status, "||": negated(status), "|": self._guard}.get(end, True)

    def _command(self, script: str, line: int, words: list[str]) -> Iterator[Step]:
        reached, is_negated = self._reached, words[0] == "!" and bool(words[1:])
        words = words[is_negated:]
        status = decide(words, self.lookup)
        settings = [_ASSIGNMENT.fullmatch(word) for word in words]
        if reached is False:
            pass
        elif all(settings) or words[0] in _DECLARES:
            for name, more, word in (match.groups() for match in settings if match):
                value = self._assigned(name, word, bool(more))
                self._set(name, value)
                yield Step(script, line, [f"{name}={value}"], bool(reached), assigns=True)
        else:
            texts = [expand(word, self.lookup) for word in words]
            yield Step(script, line, texts, bool(reached))
            self._effects(words, texts)
            yield from self._calls(texts)
        self._status = negated(status) if is_negated else status

    def _assigned(self, name: str, word: str, appends: bool) -> str:
        """An array is its items, with spaces around them."""
        text = re.sub(r"\s#.*", "", f" {word[1:-1]} ") if word[:1] == "(" else word
        return expand(f"${{{name}}}" * appends + text, self.lookup)

    def _set(self, name: str, value: str | None) -> None:
        if self._within("function"):
            self._volatile.add(name)
        old = self.lookup(name)
        if old != value and (not self._reached or self._within("subshell")):
            is_kept = old and value and value.startswith(f"{old} ")  # only words are added
            value = f"{old} {UNKNOWN}" if is_kept else UNKNOWN
        self.variables[name] = value

    def _effects(self, words: Sequence[str], texts: Sequence[str]) -> None:
        changed = re.findall(r"\$\{(\w+):?=", " ".join(words))
        if texts[0] in _READS or texts[0] in ("unset", "eval"):
            changed += re.findall(r"(?<![\w$-])[A-Za-z_]\w*", " ".join(texts[1:]))
        for name in changed[:1] if texts[0] == "for" else changed:
            self._set(name, None if texts[0] == "unset" else UNKNOWN)
        if texts[0] == "exit" or (texts[0] == "return" and not self._within("function")):
            self._exit(texts)

    def _exit(self, texts: Sequence[str]) -> None:
        """If it may fail here, only the run that goes on is of interest."""
        if self._reached and texts[0] == "exit" and not self._within("subshell"):
            self._going = False
        elif texts[1:] in ([], ["0"]):
            self._going = both(self._going, None)

    def _calls(self, texts: Sequence[str]) -> Iterator[Step]:
        words = (t for t in texts if not re.match(r"-|\w+=|(?:bash|sh|source|\.|exec|env)$", t))
        script = next(words, "").rpartition("/")[2]
        is_sourced = texts[0] in _SOURCES
        if script and script in self._scripts and len(self.followed) < _MOST_SCRIPTS:
            before = dict(self.variables), self._going, list(self._blocks)
            self._open("{")
            yield from self.steps(script)
            self._blocks = before[2]
            if not is_sourced:
                self.variables, self._going = before[:2]
        elif is_sourced:  # it may set anything, but is trusted to keep what is set
            outside = self._outside
            self._outside = lambda name: UNKNOWN if outside(name) is None else outside(name)
