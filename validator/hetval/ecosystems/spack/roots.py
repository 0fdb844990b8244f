"""The roots of a Spack environment, as Spack lists them, and the variants that they stand for."""

import graphlib
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hetval.errors import InputError
from hetval.files import digest
from hetval.knowledge.gpus import names_of
from hetval.knowledge.nvidia import NVIDIA
from hetval.model.variant import Variant

OPEN = "any"  # the value of an axis that the spec leaves to the concretizer
COMPILER_FAMILIES = {
    "intel-oneapi-compilers": "intel",
    "oneapi": "intel",
    "intel-oneapi-compilers-classic": "icc",
    "llvm": "clang",
}


@dataclass(frozen=True)
class Root:
    """An abstract spec. probe.py fills these fields."""

    spec: str
    name: str
    version: str
    file: str  # its package.py
    stated: Mapping[str, Any]  # the variants that the spec sets
    enabled: Sequence[str]  # boolean variants that are on, by the spec or by default
    depends: Sequence[str]  # direct dependencies and virtuals that it may have
    pins: Mapping[str, str]  # the version range of each package that the spec names
    compiler: str
    mpi: str
    tools: Mapping[str, Mapping[str, Any]]  # for externals.py

    def uses(self, name: str) -> bool:
        """Whether it is built with `cuda` or `mpi`."""
        named = self.mpi if name == "mpi" else name in self.pins
        return (
            bool(named)
            or name in self.enabled
            or (name in self.depends and name not in self.stated)
        )


def compiler_family(package: str) -> str:
    """hetval's name for one of Spack's compiler packages."""
    return COMPILER_FAMILIES.get(package, package)


def cuda_release(version: str) -> str:
    """`12.9` for Spack's `=12.9.86`; `any` for a range."""
    return OPEN if re.search("[:,]", version) else ".".join(version.lstrip("=").split(".")[:2])


def gpu_archs(cuda_arch: str | Sequence[str]) -> tuple[str, ...]:
    """The machine code that a `cuda_arch` value promises. PTX is the recipe's choice."""
    values = [cuda_arch] if isinstance(cuda_arch, str) else cuda_arch
    return names_of(filter(None, (NVIDIA.arch(f"sm_{value}") for value in values)))


def variants_of(roots: Sequence[Root]) -> list[tuple[Variant, Root]]:
    """A variant for each distinct root, after those that it needs."""
    pairs = [(_variant(root), root) for root in {root.spec: root for root in roots}.values()]
    uses = Counter(variant.id for variant, _ in pairs)
    by_id = {}
    for variant, root in pairs:
        suffix = f"-{digest(root.spec)[:7]}" if uses[variant.id] > 1 else ""
        by_id[variant.id + suffix] = (replace(variant, id=variant.id + suffix), root)
    needs = {key: _needs(*pair, list(by_id.values())) for key, pair in by_id.items()}
    try:
        order = list(graphlib.TopologicalSorter(needs).static_order())
    except graphlib.CycleError as error:
        raise InputError(f"these specs depend on each other: {error.args[1]}") from error
    return [(replace(by_id[key][0], needs=needs[key]), by_id[key][1]) for key in order]


def _variant(root: Root) -> Variant:
    cuda = cuda_release(root.pins.get("cuda", ":")) if root.uses("cuda") else "none"
    mpi = (root.mpi or OPEN) if root.uses("mpi") else "none"
    compiler = compiler_family(root.compiler) or OPEN
    keys = {
        name: as_text(value) for name, value in root.stated.items() if name not in ("cuda", "mpi")
    }
    if root.pins.get(root.compiler, ":") != ":":
        keys["compiler_version"] = root.pins[root.compiler].lstrip("=")
    device = "cpu" if cuda == "none" else f"cuda{cuda.replace('.', '')}"
    return Variant(
        f"{root.name}-{device}-{compiler}-{'nompi' if mpi == 'none' else mpi}",
        root.name,
        root.version,
        cuda,
        compiler,
        mpi,
        keys=keys,
        recipe=root.file,
        gpu_archs=gpu_archs(root.stated.get("cuda_arch", ())),
    )


def as_text(value: Any) -> str:
    """A variant's value, as `--select` and hetval.yaml spell it."""
    if isinstance(value, bool):
        return str(value).lower()
    return ",".join(value) if isinstance(value, list) else str(value)


def _needs(variant: Variant, root: Root, pairs: Sequence[tuple[Variant, Root]]) -> tuple[str, ...]:
    """For each dependency that the matrix builds too, its variant from the same cell."""
    found: dict[str, str] = {}
    for other, other_root in pairs:
        if other.package == variant.package or other.package not in root.depends:
            continue
        axes = [
            axis for axis in ("cuda", "mpi") if other_root.uses(axis) or axis in other_root.stated
        ]
        shared = ["compiler", *axes, *(other.keys.keys() & variant.keys.keys())]
        if all(other.value(key) == variant.value(key) for key in shared):
            found.setdefault(other.package, other.id)
    return tuple(found.values())
