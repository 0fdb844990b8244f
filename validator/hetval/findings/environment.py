"""Set what a log says beside what `check` finds in the environment that it ran in."""

import os
import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hetval.analysis.loading.specs import admits, spec_name
from hetval.analysis.symbols.diagnosis import provider_of
from hetval.analysis.symbols.names import demangle
from hetval.groups import distinct
from hetval.knowledge.providers import library_stem, provider_of_library
from hetval.model.report import Finding, Report
from hetval.model.target import Package, Target

_MARKS = ("conda-meta", "pyvenv.cfg", ".spack/spec.json")
_LACKS = ("undefined-symbol", "missing-runtime", "string-abi", "version-floor")


def environment_among(paths: Iterable[str]) -> str | None:
    """The first environment on this machine that holds one of the paths."""
    folders = (folder for path in paths for folder in Path(os.path.normpath(path)).parents)
    return next((str(f) for f in folders if any(os.path.exists(f / m) for m in _MARKS)), None)


def joined(logged: Report, checked: Report, target: Target, whole: bool) -> Report:
    """One finding for a cause that both show. The environment's others stay if it is `whole`."""
    findings, rest = [], list(checked.findings)
    for said in logged.findings:
        seen = next((one for one in rest if _is_same(said, one)), None)
        if seen:
            rest.remove(seen)
        findings.append(_Both(said, seen, checked, target).finding() if seen else said)
    confirmed = len(rest) < len(checked.findings)
    # The fix for a library that was overwritten is in the finding that it caused.
    rest = [one for one in rest if not _is_told(one, findings)]
    rules = {finding.rule for finding in findings}
    kept = [one for one in rest if whole or (one.rule in rules and one.severity == "error")]
    summary = [f"Examined {target.label}."]
    if not confirmed and any(said.stage == "load" and said.parts for said in logged.findings):
        summary.append("It doesn't show the log's failure now: it has changed, or is another one.")
    if others := sum(one.severity == "error" for one in rest if one not in kept):
        summary.append(f"`hetval check` finds {others} more error{'s' * (others > 1)} in it.")
    shown = checked if whole else Report(binaries=checked.binaries)
    together = logged + shown + Report.saying(*summary)
    return replace(together, findings=(*findings, *kept))


def _is_same(said: Finding, seen: Finding) -> bool:
    """Whether they name the same symbol, version or library, in the same file if both tell."""
    names = {part.name for part in said.parts if part.name}
    if said.stage != "load" or not names:
        return False
    file = said.subject.rpartition("/")[2] if said.subject != said.file else ""
    words = set(re.findall(r"[\w.+-]+", " ".join([seen.subject, seen.message, *seen.evidence])))
    is_there = not file or file in words or any(f.endswith(file) for f in seen.files)
    return is_there and bool(names & (words | {part.name for part in seen.parts}))


def _is_told(seen: Finding, findings: list[Finding]) -> bool:
    lines = (line for finding in findings for line in finding.evidence)
    return seen.rule == "file-clobber" and any(line.endswith(seen.subject) for line in lines)


class _Both:
    """One cause, as the log shows it and as the environment does."""

    def __init__(self, said: Finding, seen: Finding, checked: Report, target: Target) -> None:
        self._said, self._seen, self._target = said, seen, target
        self._name = said.parts[0].name
        examined = (one.loads for one in checked.examined if one.path == seen.subject)
        self._loads = {name: self._path(file) for name, file in next(examined, {}).items() if file}
        self._user = target.owner(self._path(seen.subject))

    def finding(self) -> Finding:
        """The environment's finding, at the log's line, with a fix for the environment's user."""
        said, seen = self._said, self._seen
        # Only wheels have fixes for users: conda's and Spack's are for the recipe.
        is_wheel = self._target.packager.for_python or (self._user and self._user.packager)
        message, fix, evidence = seen.message, seen.fix if is_wheel else said.fix, seen.evidence
        if library := self._library():
            message, fix = self._account(library)
            evidence = (f"loaded: {self._target.subject(library)}", *evidence)
        elif seen.rule == "missing-library" and not is_wheel:
            fix = self._restore() or fix
        evidence = distinct(said.evidence[:1], evidence)
        found = replace(seen, message=message, fix=fix, evidence=evidence, severity=said.severity)
        return replace(found, file=said.file, line=said.line, stage=said.stage)

    def _path(self, subject: str) -> Path:
        homes = [home / subject for home in (self._target.site, self._target.root) if home]
        return Path(os.path.normpath(next(filter(os.path.exists, homes), homes[-1])))

    def _library(self) -> Path | None:
        """The loaded file that should have had the name."""
        if self._seen.rule not in _LACKS:
            return None
        found = {name: path for name, path in self._loads.items() if path.is_file()}
        provider = provider_of(self._name)
        named = [n for n in found if (provider and provider.owns(n)) or n in self._seen.message]
        if not (named or provider):  # then only a sole candidate will do
            foreign = (n for n in found if self._target.owner(found[n]) not in (None, self._user))
            named = [name for name in foreign if not _is_runtime(name)]
        return found[named[0]] if len(named) == 1 else None

    def _account(self, library: Path) -> tuple[str, str]:
        target, user = self._target, self._user
        clobber = next((one for one in target.clobbers if one.path == library and one.kept), None)
        owner = clobber.kept[0] if clobber else target.owner(library)
        spec = self._requirement(library, owner)
        origin = f"{owner.name} {owner.version}" if owner else library.parent
        message = f"{library.name} from {origin} is loaded, and lacks {demangle(self._name)}"
        if user:
            needs = f"requires {spec}" if spec else "was built against another"
            message += f"; {user.name} {user.version} {needs}"
        if owner:
            return message, self._install(owner, spec)
        if str(library.parent) in target.library_path:
            return message, f"Take {library.parent} off LD_LIBRARY_PATH, or update the one there."
        return message, self._said.fix

    def _requirement(self, library: Path, owner: Package | None) -> str:
        """The user's own requirement for the package that should hold the library."""
        specs = self._user.depends if self._user else ()
        own = [spec for spec in specs if owner and spec_name(spec) == owner.name]
        stem = library_stem(library.name).lower()
        alike = [spec for spec in specs if stem in re.split("[-_]|^lib", spec_name(spec))]
        return next(iter(own or alike), "")

    def _install(self, owner: Package, spec: str) -> str:
        packager = owner.packager or self._target.packager
        if spec and spec_name(spec) != owner.name:
            return packager.say("swap", old=shlex.quote(owner.name), spec=_word(spec))
        release = tuple(map(int, re.findall(r"\d{1,9}", owner.version)))
        if spec and not admits(spec, release):
            return packager.say("install", spec=_word(spec))
        if packager.for_python and self._seen.rule == "string-abi":
            return self._seen.fix
        names = distinct(one.name for one in (owner, self._user) if one)
        return packager.say("update", names=shlex.join(names))

    def _restore(self) -> str:
        """How to install the requirements that are absent, if any is."""
        target = self._target
        installed = {package.name for package in target.packages}
        specs = self._user.depends if self._user else ()
        absent = [s for s in specs if spec_name(s) not in installed and not s.startswith("__")]
        return target.packager.say("install", spec=" ".join(map(_word, absent))) if absent else ""


def _is_runtime(library: str) -> bool:
    provider = provider_of_library(library)
    return bool(provider and provider.runtime) or library.startswith("libpython")


def _word(spec: str) -> str:
    """A requirement as one word of a command."""
    return shlex.quote(re.sub(r" (?=[<>=!~])", "", spec))
