"""Hold a scene's binaries against processors. Each is decoded once, however many there are."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

from hetval import patterns
from hetval.analysis.cpu.needs import Needs, getter_among, needs_of, runs_cpuid
from hetval.analysis.cpu.unlinked import needs_of_unlinked
from hetval.analysis.excuses import per_cpu_build
from hetval.analysis.excuses.cpu_dispatch import CPU_DISPATCH, likely_questions, question_of
from hetval.analysis.excuses.per_cpu_build import PER_CPU_BUILD
from hetval.binary.calls import can_read
from hetval.binary.mapped import holds
from hetval.groups import group
from hetval.knowledge import system, x86
from hetval.model.binary import Binary
from hetval.model.rule import Excuse
from hetval.model.scene import Scene

# The bytes of code that are decoded: in all, and of each binary at least.
_IN_ALL, _OF_EACH = 16 << 20, 24 << 10
# Compilers' runtimes and math libraries ask the processor only for their own sake.
_RUNTIME = patterns.lazy(
    r"lib(c|m|gcc_s|stdc\+\+|c\+\+|gfortran|atomic|[gi]?omp5?|\w*blas\w*|mkl\w*)\b"
)


class Misfit(NamedTuple):
    """Sets that a binary holds and a processor lacks, with why that may not matter."""

    sets: Mapping[str, str]  # and the evidence for each
    excuse: Excuse | None = None
    why: str = ""
    proven: bool = False


class Judge:
    """For the processors that lack any of the `wanted` sets."""

    def __init__(self, scene: Scene, wanted: frozenset[str], in_all: int = _IN_ALL):
        self.scene, self._wanted = scene, wanted
        self._loaded = {b: process.loaded for process in scene.processes for b in process.loaded}
        self._links = group((x for p in scene.processes for x in p.direct), lambda x: x.found)
        packages = group(filter(can_read, scene.binaries), scene.owner)
        self._builds = functools.cache(
            lambda one: per_cpu_build.Builds(scene, packages.get(one, ()))
        )
        self.most = max(_OF_EACH, in_all // max(len(self._loaded), len(scene.binaries), 1))
        self.sampled: list[Binary] = []
        self.needs = functools.cache(self._needs)
        self._runs_cpuid = functools.cache(lambda binary: can_read(binary) and runs_cpuid(binary))

    def misfit(self, binary: Binary, lacking: frozenset[str]) -> Misfit | None:
        """What keeps a binary from running on a processor, or would but for an excuse."""
        if not lacking or not (can_read(binary) or self._is_for_linking(binary)):
            return None
        level, is_linked = per_cpu_build.hwcaps_level(self.scene, binary), binary in self._links
        if unmet := sorted(lacking & x86.LEVELS.get(level, frozenset())):
            why = f"ld.so looks in its folder only on x86-64-v{level}"
            sets = dict.fromkeys(unmet, why)
            # The loader's model takes it only if there is no other.
            return Misfit(sets) if is_linked else Misfit(sets, PER_CPU_BUILD, why, proven=True)
        found = self._by_itself(binary, lacking)
        if not found or found.proven or level:
            return found

        def runs(other: Binary) -> bool:
            misfit = self._by_itself(other, lacking)
            return not misfit or misfit.proven

        if is_linked:
            needs, users = self.needs(binary), [link.needer for link in self._links[binary]]
            is_idle = not needs.at_load and lacking.isdisjoint(needs.noted)
            is_kin = all(self.scene.owner(user) is self.scene.owner(binary) for user in users)
            if is_idle and is_kin and all(self._asks(user) and runs(user) for user in users):
                why = f"{users[0].name}, which links it, asks the processor and may not call it"
                return Misfit(found.sets, PER_CPU_BUILD, why)
            return found
        builds = self._builds(self.scene.owner(binary))
        if binary.kind == "library" and (why := builds.chooser_of(binary, runs, self._asks)):
            return Misfit(found.sets, PER_CPU_BUILD, why, proven=True)
        why = builds.twin_of(binary, runs) or builds.stand_in_for(binary, runs, self._asks)
        return Misfit(found.sets, PER_CPU_BUILD, why) if why else found

    def _by_itself(self, binary: Binary, lacking: frozenset[str]) -> Misfit | None:
        needs = self.needs(binary)

        def unmet(sets: Mapping[str, str]) -> dict[str, str]:
            return {name: sets[name] for name in sorted(lacking.intersection(sets))}

        if unmet(needs.noted):
            return Misfit(unmet(needs.certain | needs.noted))
        if sets := unmet(needs.certain):
            why = "" if needs.is_inevitable else self._may_ask(binary)
            return Misfit(sets, CPU_DISPATCH if why else None, why)
        if sets := unmet(needs.offered):
            return Misfit(sets, PER_CPU_BUILD, "only exports named after a processor lead to them")
        if sets := unmet(needs.unreached):
            return Misfit(sets, CPU_DISPATCH, "no path was found that must lead to them")
        if sets := unmet(needs.chosen):
            return Misfit(sets, CPU_DISPATCH, next(iter(sets.values())), proven=True)
        return None

    def _needs(self, binary: Binary) -> Needs:
        read = needs_of if can_read(binary) else needs_of_unlinked
        needs = read(binary, self._wanted, self.most, lambda: self._question(binary))
        self.sampled += [binary] * needs.is_sampled
        return needs

    def _is_for_linking(self, binary: Binary) -> bool:
        """An archive outside a whole environment, or an object file that is the whole target."""
        if binary.machine != "x86_64" or self.scene.target.is_environment:
            return False
        is_alone = binary.kind == "object" and len(self.scene.binaries) == 1
        return (binary.kind == "archive" or is_alone) and (*binary.members, binary)[
            0
        ].format == "elf"

    def _question(self, binary: Binary) -> str:
        return question_of(binary, self._loaded.get(binary, ()), self._runs_cpuid)

    def _asks(self, binary: Binary) -> bool:
        return self._runs_cpuid(binary) or bool(self._question(binary))

    def _through_kin(self, binary: Binary) -> str:
        """Another library of its package may ask for it, under any name."""
        imports, owner = {symbol.name for symbol in binary.imports}, self.scene.owner(binary)
        for other in self._loaded.get(binary, ()):
            is_kin = self.scene.owner(other) is owner and not system.is_system_path(str(other.path))
            is_linked = is_kin and other.name in binary.needed and not _RUNTIME.match(other.name)
            if is_linked and self._runs_cpuid(other) and (name := getter_among(other, imports)):
                return f"it calls {name} of {other.name}, which asks the processor"
        return ""

    def _may_ask(self, binary: Binary) -> str:
        if names := likely_questions(binary):
            return f"it calls {names[0]}, which may ask the processor"
        if self.needs(binary).is_mixed and (why := self._through_kin(binary)):
            return why
        return "it may read /proc/cpuinfo" if holds(binary.path, b"/proc/cpuinfo") else ""
