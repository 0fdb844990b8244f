"""Solve a variant's build, host and run environments, as its builder will."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from rattler import RepoDataRecord

from hetval.analysis.loading.specs import spec_name
from hetval.ecosystems.conda.axes import planned_record
from hetval.ecosystems.conda.run_exports import Exports, exports_of, own_exports
from hetval.ecosystems.conda.solver import NEWEST, PLATFORM, Solver, this_machine
from hetval.errors import UnsolvableError
from hetval.model.recipe import Output, Rendering

Solution = Sequence[RepoDataRecord]
_PLANNED = "planned:"
_machine = functools.cache(this_machine)


class ConflictError(UnsolvableError):
    """One environment has no solution. `culprits` are the fewest specs that still conflict."""

    def __init__(self, environment: str, culprits: list[str], reason: str) -> None:
        super().__init__(reason)
        self.environment, self.culprits = environment, culprits


@dataclass(frozen=True)
class Solved:
    """A variant's environments, and its packages as they would be listed."""

    solutions: Sequence[Solution]  # build and host, for each output
    planned: Sequence[RepoDataRecord]


class Environments:
    """Solves for one platform and list of channels. Equal questions are asked once."""

    def __init__(self, channels: Sequence[str], platform: str = PLATFORM) -> None:
        self.solver = Solver(channels, platform)
        self._answers: dict[object, Solution | UnsolvableError] = {}
        self._planned_exports: dict[str, Exports] = {}

    def solve(
        self, specs: Iterable[str], cuda: str, local: Solution = (), with_pip: bool = False
    ) -> Solution:
        """Solve for this machine with the variant's driver or, failing that, for any machine."""
        wanted = tuple(sorted(set(specs)))
        names = {record.name.normalized for record in local}
        if names and names.isdisjoint(map(spec_name, wanted)):
            with suppress(UnsolvableError):  # most likely asked before, and not about `local`
                without = self.solve(wanted, cuda, (), with_pip)
                if names.isdisjoint(record.name.normalized for record in without):
                    return without
        question = (wanted, cuda, with_pip, *((record.url, record.sha256) for record in local))
        if question not in self._answers:
            self._answers[question] = self._ask(wanted, cuda, local, with_pip)
        answer = self._answers[question]
        if isinstance(answer, UnsolvableError):
            raise answer
        return answer

    def solve_variant(
        self,
        rendering: Rendering,
        cuda: str,
        needed: Solution,
        tools: "Environments",
        *,
        with_run: bool,
    ) -> Solved:
        """Solve each output in turn; `needed` are other recipes' packages, built or planned.

        `tools` solves the build environments, which are another platform's in a cross build.
        """
        with_pip = rendering.recipe.file.name == "meta.yaml"
        exports = own_exports if with_pip else exports_of  # conda-build heeds no channel's patch
        own = {output.name.lower() for output in rendering.packages}
        records: list[RepoDataRecord] = []
        solutions: list[Solution] = []

        def solve(environment: str, specs: Sequence[str]) -> Solution:
            local, asked = [*needed, *records], tools if environment == "build" else self
            try:
                return asked.solve(specs, cuda, local, with_pip) if specs else ()
            except UnsolvableError as error:
                culprits, reason = asked._narrow(specs, cuda, local), str(error)
                try:
                    asked.solve(culprits, cuda, local)
                except UnsolvableError as narrower:
                    reason = str(narrower)
                raise ConflictError(environment, culprits, reason) from error

        for output in _siblings_first(rendering.outputs):
            planned = [record.name.normalized for record in records]
            build_specs = _unpinned(_with_pins(output.build, output.config), planned)
            build = solve("build", build_specs)
            from_build = self._exported(build, build_specs, output, exports)
            host_specs = _with_pins(output.host, output.config) + from_build["strong"]
            host = solve("host", _unpinned(host_specs, planned))
            from_host = self._exported(host, host_specs, output, exports)
            solutions += [build, host]
            if output.packaged:
                exported = from_host["weak"] + from_host["strong"] + from_build["strong"]
                run = [*output.run, *(from_host["noarch"] if output.noarch else exported)]
                run = _unpinned([spec.removesuffix(" x.x") for spec in run], own)
                records.append(self._plan(output, run))
        for record in records if with_run else ():
            solve("run", record.depends)
        return Solved(solutions, records)

    def _ask(
        self, specs: Sequence[str], cuda: str, local: Solution, with_pip: bool
    ) -> Solution | UnsolvableError:
        ask = functools.partial(self.solver.solve, specs, extra=local, with_pip=with_pip)
        machine = dict(_machine() if self.solver.platform.startswith("linux") else {})
        if self.solver.platform != PLATFORM:
            machine.pop("__archspec", None)
        try:
            return ask(system=machine | {"__cuda": None if cuda == "none" else cuda})
        except UnsolvableError:
            try:
                return ask(system={"__cuda": NEWEST})
            except UnsolvableError as error:
                return error

    def _narrow(self, specs: Sequence[str], cuda: str, local: Solution) -> list[str]:
        """Drop every spec that the conflict doesn't need, by halves."""

        def conflicts(subset: list[str]) -> bool:
            try:
                self.solve(subset, cuda, local)
            except UnsolvableError:
                return True
            return False

        def narrowed(kept: list[str], rest: list[str]) -> list[str]:
            if len(rest) <= 1:
                return rest
            first, second = rest[: len(rest) // 2], rest[len(rest) // 2 :]
            for half in (first, second):
                if conflicts(kept + half):
                    return narrowed(kept, half)
            first = narrowed(kept + second, first)
            return first + narrowed(kept + first, second)

        return narrowed([], sorted(set(specs)))

    def _exported(
        self,
        solution: Solution,
        specs: Sequence[str],
        output: Output,
        read: Callable[[RepoDataRecord], Exports],
    ) -> dict[str, list[str]]:
        """What the packages named in `specs` export, less what the recipe ignores."""
        exporters = {*map(spec_name, specs)} - {*map(spec_name, output.ignored_exporters)}
        ignored = {*map(spec_name, output.ignored_exports)}
        found: dict[str, list[str]] = {"weak": [], "strong": [], "noarch": []}
        for record in solution:
            if record.name.normalized in exporters:
                exports = self._planned_exports.get(record.url)
                exports = read(record) if exports is None else exports
                for kind, kept in found.items():
                    kept += [
                        spec for spec in exports.get(kind, ()) if spec_name(spec) not in ignored
                    ]
        return found

    def _plan(self, output: Output, depends: Sequence[str]) -> RepoDataRecord:
        listed = planned_record(output, sorted(set(depends)), self.solver.platform)
        listed.constrains = [_without_hash(spec) for spec in output.run_constraints]
        file_name = f"{output.name}-{output.version}-{output.build_string}.conda"
        record = RepoDataRecord(listed, file_name, f"{_PLANNED}/{file_name}", _PLANNED)
        self._planned_exports[record.url] = {
            kind: [_without_hash(spec) for spec in specs]
            for kind, specs in output.run_exports.items()
        }
        return record


def is_planned(record: RepoDataRecord) -> bool:
    """Whether the record stands for a package that is not built yet."""
    return record.url.startswith(_PLANNED)


def _with_pins(specs: Iterable[str], config: Mapping[str, object]) -> list[str]:
    """A bare name, or one with `x.x`, takes its version from the variant key of that name."""
    pins = {key.replace("-", "_"): str(value) for key, value in config.items()}
    pinned = []
    for spec in (spec.removesuffix(" x.x") for spec in specs):
        pin = pins.get(spec.replace("-", "_"), "")
        pinned.append(
            f"{spec} {pin}.*" if re.fullmatch(r"[\w.]+", pin) else f"{spec} {pin}".strip()
        )
    return pinned


def _unpinned(specs: Iterable[str], siblings: Iterable[str]) -> list[str]:
    """Siblings are built together, and their exact pins are final only then."""
    names = set(siblings)
    return [spec_name(spec) if spec_name(spec) in names else spec for spec in specs]


def _without_hash(spec: str) -> str:
    return re.sub(r"(?<=[\s_\d])h[0-9a-f]{7}(?=_|$)", "h*", spec)


def _siblings_first(outputs: Sequence[Output]) -> list[Output]:
    """Each output after those that it is built with, or that those need to run."""
    ordered: list[Output] = []

    def visit(output: Output, trail: tuple[Output, ...]) -> None:
        if not any(output is seen for seen in (*ordered, *trail)):
            wanted = {*map(spec_name, output.build + output.host + output.run)}
            for other in outputs:
                if other.packaged and other.name.lower() in wanted:
                    visit(other, (*trail, output))
            ordered.append(output)

    for output in outputs:
        visit(output, ())
    return ordered
