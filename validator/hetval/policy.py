"""hetval.yaml: what a package promises, which findings are accepted, and its time limits."""

import copy
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import field, replace
from pathlib import Path
from typing import Any, NamedTuple

from hetval.errors import InputError, canonical, suggestion
from hetval.model.machine import Machine
from hetval.model.variant import labels_of
from hetval.records import record

FILE_NAME = "hetval.yaml"
MAX_MINUTES = 7 * 24 * 60
_MOST_PROBLEMS = 20
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@record
class Waiver:
    """A finding that the packager accepts."""

    rule: str
    subject: str  # as the finding gives it, or a glob
    reason: str
    line: int | None = None
    variant: tuple[str, ...] = ()  # each selects variants: an id's glob, or KEY=VALUE words
    match: tuple[str, ...] = ()  # globs of symbols or types


class Promise(NamedTuple):
    """A machine that the package must run on."""

    machine: Machine
    variant: tuple[str, ...] = ()  # as a waiver's


@record
class Policy:
    """One hetval.yaml. `Policy()` stands for a package that has none."""

    path: str | None = None
    exports: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # file -> symbol globs
    # "without-driver" or "with-driver" -> variant key -> the value that a plain install selects
    default: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    same_abi: bool = False
    build_minutes: float = 120
    test_minutes: float = 30
    waivers: tuple[Waiver, ...] = ()
    # Such as lines["same-abi"], lines["exports", "libx.so*"] and lines["default", "with-driver"].
    lines: Mapping[str | tuple[str, str], int] = field(default_factory=dict)
    machines: tuple[Promise, ...] = ()


def load_policy(path: Path, rules: Collection[str] | None = None) -> Policy:
    """Read a hetval.yaml, or raise one `InputError` that lists all of its mistakes.

    `rules` are the names that a waiver may use.
    """
    from hetval import yamlfile  # PyYAML is slow to import, and most checks have no policy

    reader = _Reader(path, rules)
    policy = reader.policy(_Entry(FILE_NAME, yamlfile.load(path, strings=True), 1))
    reader.finish()
    return policy


class _Entry(NamedTuple):
    name: str
    value: Any
    line: int

    @property
    def lines(self) -> Any:
        return self.value.lines

    @property
    def empty(self) -> bool:
        return self.value in (None, "", "~", "null")


class _Reader:
    """Turns the document into a `Policy`, collecting the mistakes on the way."""

    def __init__(self, path: Path, rules: Collection[str] | None) -> None:
        self.path = path
        self.rules = rules
        self.problems: list[tuple[int, str]] = []
        self.lines: dict[str | tuple[str, str], int] = {}

    def policy(self, document: _Entry) -> Policy:
        readers = {
            "exports": self.exports,
            "default": self.default,
            "same-abi": self.same_abi,
            "limits": self.limits,
            "waivers": self.waivers,
            "machines": self.machines,
        }
        settings: dict[str, Any] = {}
        for key, entry in self.fields(document, readers).items():
            self.lines[key] = entry.line
            settings.update(readers[key](entry))
        return Policy(str(self.path), lines=self.lines, **settings)

    def exports(self, section: _Entry) -> dict[str, Any]:
        exports = {}
        for library in self.entries(section):
            self.lines["exports", library.name] = library.line
            exports[library.name] = tuple(map(self.text, self.one_or_more(library)))
        return {"exports": exports}

    def default(self, section: _Entry) -> dict[str, Any]:
        default: dict[str, dict[str, str]] = {}
        for machine, entry in self.fields(section, ("without-driver", "with-driver")).items():
            self.lines["default", machine] = entry.line
            default[machine] = {}
            for choice in self.entries(entry):
                key, value = choice.name, self.text(choice)
                if key.lower() in ("cuda", "compiler", "mpi"):  # a recipe's own keys stay as typed
                    key, value = key.lower(), value.lower()
                if key in default[machine]:
                    self.complain(choice, f"'{key}' is given twice")
                default[machine][key] = value
        return {"default": default}

    def same_abi(self, entry: _Entry) -> dict[str, Any]:
        word = self.text(entry).lower()
        if word and word not in _BOOLEANS:
            self.complain(entry, f"'{entry.name}' must be true or false, not {entry.value!r}")
        return {"same_abi": _BOOLEANS.get(word, False)}

    def limits(self, section: _Entry) -> dict[str, Any]:
        limits = {}
        for key, entry in self.fields(section, ("build-minutes", "test-minutes")).items():
            try:
                minutes = float(entry.value)
            except (TypeError, ValueError):
                minutes = math.nan
            if not 0 < minutes <= MAX_MINUTES:
                self.complain(entry, f"'{key}' must be a number above 0 and at most {MAX_MINUTES}")
            limits[key.replace("-", "_")] = minutes
        return limits

    def machines(self, section: _Entry) -> dict[str, Any]:
        """A list of them, or each under its name."""
        promises = []
        is_named = isinstance(section.value, dict)
        for entry in (self.entries if is_named or section.empty else self.one_or_more)(section):
            try:
                promises += self.promises(entry, entry.name if is_named else "")
            except InputError as error:
                own = re.fullmatch(r":(\d+): (.*)", str(error), re.DOTALL)
                place = entry._replace(line=int(own[1])) if own else entry
                self.complain(place, own[2] if own else str(error).removeprefix(": "))
        return {"machines": tuple(promises)}

    def promises(self, entry: _Entry, name: str) -> list[Promise]:
        from hetval.machines import read  # late: most packages promise none

        if canonical(name) in read.KEYS:
            raise InputError(f"'{name}' is a key of one machine: start each machine with '- '")
        if not isinstance(entry.value, dict):
            found = read.machines_from(text, self.path.parent) if (text := self.text(entry)) else []
            return [Promise(replace(m, name=name) if name and not found[1:] else m) for m in found]
        keys = {canonical(key.name): key for key in self.entries(entry)}
        variant = self.narrowing(keys.get("variant"), self.selector)
        own = copy.copy(entry.value)  # with its lines
        if "variant" in keys:
            del own[keys["variant"].name]
        pairs = (
            f"{k}={v if isinstance(v, str) else ','.join(map(str, v))}" for k, v in own.items()
        )
        name = name or ",".join(pairs)
        return [Promise(read.described(own, name, ""), variant)]

    def waivers(self, section: _Entry) -> dict[str, Any]:
        return {"waivers": tuple(filter(None, map(self.waiver, self.items(section))))}

    def waiver(self, item: _Entry) -> Waiver | None:
        keys = ("rule", "subject", "reason")
        known_problems = len(self.problems)
        given = self.fields(item._replace(name="a waiver"), (*keys, "variant", "match"))
        if missing := [key for key in keys if key not in given]:
            if len(self.problems) == known_problems:  # else a mistyped key explains it
                self.complain(item, f"this waiver has no {' or '.join(missing)}")
            return None
        typed, subject, reason = (self.text(given[key]) for key in keys)
        rule = canonical(typed)
        if rule and self.rules is not None and rule not in self.rules:
            self.complain(given["rule"], f"unknown rule {typed!r}; {suggestion(rule, self.rules)}")
        variant = self.narrowing(given.get("variant"), self.selector)
        match = self.narrowing(given.get("match"), self.text)
        return Waiver(rule, subject, reason, item.line, variant, match)

    def narrowing(self, entry: _Entry | None, read: Callable[[_Entry], str]) -> tuple[str, ...]:
        """An empty one is refused: read as absent, it would waive everything."""
        if entry and entry.value == []:
            self.complain(entry, f"'{entry.name}' has no value")
        return tuple(map(read, self.one_or_more(entry))) if entry else ()

    def selector(self, entry: _Entry) -> str:
        """Words that must all fit. A value such as `3.9.* *_cpython` is one word."""
        if isinstance(entry.value, dict) and entry.value:
            return " ".join(labels_of({key.name: self.text(key) for key in self.entries(entry)}))
        text = re.sub(r"\s*=\s*", "=", self.text(entry))
        words = re.findall(r"([^\s,=]+)(?:=([^\s,]*(?: \*_\w+)?))?", text)
        if text and not words:
            self.complain(entry, f"'{entry.name}' has no value")
        return " ".join(labels_of({key: value})[0] if value else key for key, value in words)

    def one_or_more(self, entry: _Entry) -> Iterable[_Entry]:
        return self.items(entry) if isinstance(entry.value, list) else [entry]

    def fields(self, section: _Entry, known: Collection[str]) -> dict[str, _Entry]:
        """The entries of a mapping whose keys are ours, by their canonical names."""
        found: dict[str, _Entry] = {}
        for entry in self.entries(section):
            key = canonical(entry.name)
            if key not in known:
                self.complain(entry, f"unknown key {entry.name!r}; {suggestion(key, known)}")
            elif key in found:
                self.complain(entry, f"the key {entry.name!r} is already on line {found[key].line}")
            else:
                found[key] = entry
        return found

    def entries(self, section: _Entry) -> Iterator[_Entry]:
        if isinstance(section.value, dict):
            for key, value in section.value.items():
                yield _Entry(str(key), value, section.lines[key])
        elif not section.empty:
            self.complain(section, f"{section.name} must hold 'key: value' pairs")

    def items(self, section: _Entry) -> Iterator[_Entry]:
        if isinstance(section.value, list):
            for value, line in zip(section.value, section.lines, strict=True):
                yield _Entry(section.name, value, line)
        elif not section.empty:
            self.complain(section, f"{section.name} must be a list: start each item with '- '")

    def text(self, entry: _Entry) -> str:
        if isinstance(entry.value, str) and entry.value.strip():
            return entry.value.strip()
        problem = "has no value" if isinstance(entry.value, str) else "must be plain text"
        self.complain(entry, f"'{entry.name}' {problem}")
        return ""

    def complain(self, entry: _Entry, problem: str) -> None:
        self.problems.append((entry.line, problem))
        if len(self.problems) >= _MOST_PROBLEMS:
            self.finish()

    def finish(self) -> None:
        """Raise the problems found so far, if any."""
        if self.problems:
            lines = (f"{self.path}:{line}: {problem}" for line, problem in sorted(self.problems))
            raise InputError("\n".join(lines))
