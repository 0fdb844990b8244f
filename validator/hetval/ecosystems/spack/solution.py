"""A concretized spec, and what the matrix rules say of it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from hetval.ecosystems.spack.packager import PACKAGE_PY
from hetval.ecosystems.spack.prefix import Node, closure
from hetval.ecosystems.spack.roots import (
    OPEN,
    Root,
    as_text,
    compiler_family,
    cuda_release,
    gpu_archs,
)
from hetval.knowledge.gpus import arch_named
from hetval.model.report import Finding, Place, Unchecked
from hetval.model.variant import Variant
from hetval.rules.matrix.gpu_arch_unsupported import check_architectures
from hetval.rules.matrix.host_compiler import check_host_compiler
from hetval.rules.matrix.unsolvable import UNSOLVABLE

_MOST_REASONS = 6
_AFTERMATH = "Cannot find a valid provider for virtual"


@dataclass(frozen=True)
class Solution:
    """probe.py's answer for one root: a concrete spec in Spack's JSON format, or an error."""

    lasting: bool  # false if it follows a git branch, or failed for a reason outside the specs
    spec: Mapping[str, Any] | None = None
    runtimes: tuple[str, ...] = ()  # hashes of the copies of a compiler's libraries
    error: str = ""

    @cached_property
    def nodes(self) -> dict[str, Node]:
        """Every node by hash, the root first."""
        return {node["hash"]: node for node in (self.spec or {}).get("nodes", ())}

    @property
    def root(self) -> Node:
        """The node that was asked for."""
        return next(iter(self.nodes.values()))

    def closure(self) -> list[Node]:
        """The root and all that it needs at run time."""
        return [self.nodes[key] for key in closure(self.nodes, self.root["hash"])]

    def direct(self, name: str, node: Node | None = None) -> Node | None:
        """A node's dependency of this name, or the one that provides this virtual."""
        for edge in (node or self.root).get("dependencies", ()):
            if name == edge["name"] or name in edge.get("parameters", {}).get("virtuals", ()):
                return self.nodes[edge["hash"]]
        return None

    def loaded(self, name: str) -> Node | None:
        """Like `direct`, for anything in the closure."""
        return next(filter(None, (self.direct(name, node) for node in self.closure())), None)


class Axes(NamedTuple):
    """What the concretizer chose."""

    cuda: str
    compiler: str
    mpi: str


def axes_of(solution: Solution) -> Axes:
    """Before Spack 1.0, a node named its compiler itself."""
    cuda, mpi = solution.loaded("cuda"), solution.loaded("mpi")
    compiler = solution.direct("cxx") or solution.direct("c") or solution.direct("fortran")
    compiler = compiler or solution.root.get("compiler")
    return Axes(
        cuda_release(cuda["version"]) if cuda else "none",
        compiler_family(compiler["name"]) if compiler else "none",
        mpi["name"] if mpi else "none",
    )


def options_of(solution: Solution) -> dict[str, str]:
    """The root's variants and flags, spelt as a `Variant`'s keys. Patches follow from them."""
    options = solution.root["parameters"].items()
    return {key: as_text(value) for key, value in options if key != "patches"}


def settled(variant: Variant, solution: Solution) -> Variant:
    """The variant with what the concretizer chose for the axes that its spec left open."""
    cuda, compiler, mpi = axes_of(solution)
    archs = gpu_archs(solution.root["parameters"].get("cuda_arch", ()))
    version = solution.root["version"]
    return replace(variant, version=version, cuda=cuda, compiler=compiler, mpi=mpi, gpu_archs=archs)


def judge(
    variant: Variant, root: Root, solution: Solution, place: Place
) -> list[Finding | Unchecked]:
    """Apply the matrix rules. Where one explains a failed solve, it stands for `unsolvable`."""
    if solution.spec:
        cuda = solution.direct("cuda")
        if not (cuda and solution.root["parameters"].get("cuda")):
            return []
        # Beside another C++ compiler, a direct dependency on GCC is there to be nvcc's host.
        host = solution.direct("cxx") or solution.direct("gcc")
        if host and compiler_family(host["name"]) == "intel":
            host = solution.direct("gcc") or host
        name, version = (host["name"], host["version"]) if host else ("", "")
        # Spack found no conflict, so the recipe may well choose another host as it builds.
        return list(_cuda_limits(settled(variant, solution), name, version, place, certain=False))
    version = root.pins.get(root.compiler, "").lstrip("=")
    gnu_or_clang = root.compiler if root.compiler in ("gcc", "llvm") else ""
    known = variant.cuda not in ("none", OPEN)
    results = _cuda_limits(variant, gnu_or_clang, version, place, certain=True) if known else ()
    causes: list[Finding | Unchecked] = [item for item in results if isinstance(item, Finding)]
    return causes or [_unsolvable(variant, root, solution.error, place)]


def _cuda_limits(
    variant: Variant, host: str, version: str, place: Place, *, certain: bool
) -> Iterator[Finding | Unchecked]:
    name, cuda, archs = variant.package, variant.cuda, [*map(arch_named, variant.gpu_archs)]
    yield from check_architectures(name, cuda, archs, place)
    if host:
        family = compiler_family(host)
        yield from check_host_compiler(
            name, cuda, family, version, PACKAGE_PY, place, forced=not certain
        )


def _unsolvable(variant: Variant, root: Root, error: str, place: Place) -> Finding:
    # Spack numbers its reasons, and follows each with a chain of "required because" lines.
    lines = [line.strip() for line in error.splitlines() if line.strip()]
    numbered = [match[1] for line in lines if (match := re.match(r"\d+\. (.*)", line))]
    # Once anything fails, it also finds no provider for any language.
    causes = [reason for reason in numbered if not reason.startswith(_AFTERMATH)]
    reasons = [reason[:300] for reason in dict.fromkeys(causes or numbered or lines)]
    return UNSOLVABLE.finding(
        variant.package,
        f"Spack can't concretize it: {reasons[0] if reasons else 'no reason given'}",
        evidence=[root.spec, *reasons[1:_MOST_REASONS]],
        fix="Change the pin in spack.yaml or the directive in package.py that Spack names, or "
        "list the spec under the matrix's `exclude:`.",
        place=place,
    )
