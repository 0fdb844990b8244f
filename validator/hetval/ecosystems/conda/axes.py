"""From rendered recipes to the matrix: each variant's axes, id and needs."""

import graphlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from rattler import BuildString, PackageRecord

from hetval.analysis.loading.specs import spec_name
from hetval.ecosystems.conda.solver import match_spec
from hetval.errors import InputError
from hetval.files import digest
from hetval.groups import group, reachable
from hetval.model.recipe import Output, Rendering

CUDA_KEYS = ("cuda_compiler_version", "cuda_version", "cudatoolkit", "cuda")
COMPILER_KEYS = ("cxx_compiler", "c_compiler", "fortran_compiler")
MPI_KEYS = ("mpi",)
_FAMILIES = {
    "gcc": ("gcc", "gxx", "gfortran"),
    "intel": ("dpcpp", "icx", "icpx", "ifx", "icc", "icpc", "ifort"),
    "clang": ("clang", "clangxx", "flang"),
}
_LONGEST_ID = 120


def first_value(keys: Mapping[str, str], names: Iterable[str]) -> str | None:
    """The value of the first of these keys that is used."""
    return next((keys[name] for name in names if name in keys), None)


def compiler_family(name: str) -> str:
    """`gcc`, `intel` or `clang` for their compilers' packages; any other name stays.

    The compilers' own dependencies are built with `gcc_bootstrap` and the like.
    """
    stem = name.removesuffix("_bootstrap")
    return next((family for family, names in _FAMILIES.items() if stem in names), name)


def axes(rendering: Rendering) -> tuple[str, str, str]:
    """CUDA, compiler and MPI: from the variant's keys, or else from what the recipe requires."""
    specs = [spec for output in rendering.outputs for spec in output.build + output.host]
    cuda = first_value(rendering.keys, CUDA_KEYS) or _pinned(specs, "cuda-version", "cuda-nvcc")
    names = [spec_name(spec) for spec in specs]
    suffix = f"_{rendering.recipe.platform}"
    activated = (name.removesuffix(suffix) for name in names if name.endswith(suffix))
    compiler = first_value(rendering.keys, COMPILER_KEYS) or next(
        (name for name in activated if compiler_family(name) in _FAMILIES), "none"
    )
    mpi = first_value(rendering.keys, MPI_KEYS) or next(
        (name for name in names if name in ("openmpi", "mpich")), "none"
    )
    return axis_values(cuda, compiler, mpi)


def axis_values(cuda: str | None, compiler: str | None, mpi: str | None) -> tuple[str, str, str]:
    """The three axes as hetval spells them, from variant keys' values."""
    version = re.search(r"\d+(\.\d+)?", cuda or "")
    return (
        version[0] if version else "none",
        compiler_family(compiler or "none"),
        mpi if mpi and mpi.lower() not in ("nompi", "none") else "none",
    )


def assign_ids(renderings: Sequence[Rendering]) -> dict[str, Rendering]:
    """Name each variant by its axes, and by other keys where those don't tell it apart."""
    named: dict[str, Rendering] = {}
    for base, alike in group(renderings, _id_by_axes).items():
        keys = sorted({key for rendering in alike for key in rendering.keys})
        differing = [key for key in keys if len({r.keys.get(key) for r in alike}) > 1]
        for rendering in alike:
            words = [f"{key}_{rendering.keys.get(key, 'none')}" for key in differing]
            name = re.sub(r"[^\w.-]+", "_", "-".join([base, *words]), flags=re.ASCII)
            if len(name) > _LONGEST_ID or name in named:
                file = rendering.config_file or rendering.recipe.folder
                name = f"{name[: _LONGEST_ID - 9]}-{digest(rendering.keys, file.name)[:8]}"
            named[name] = rendering
    return named


def _id_by_axes(rendering: Rendering) -> str:
    cuda, compiler, mpi = axes(rendering)
    parts = [f"cuda{cuda}".replace("cudanone", "cpu"), compiler, mpi.replace("none", "nompi")]
    parts += [platform] if (platform := rendering.recipe.platform) != "linux-64" else []
    return "-".join([rendering.name, *(part for part in parts if part != "none")])


def planned_record(
    output: Output, depends: Sequence[str] = (), platform: str = "noarch"
) -> PackageRecord:
    """How a package that is not built yet would be listed."""
    try:
        build = BuildString(output.build_string)
    except ValueError as error:
        raise InputError(f"{output.name} renders to {output.build_string!r}: {error}") from error
    subdir = "noarch" if output.noarch else platform
    return PackageRecord(
        output.name, output.version, build, output.build_number, subdir, depends=list(depends)
    )


def find_needs(renderings: Mapping[str, Rendering]) -> dict[str, tuple[str, ...]]:
    """For each variant, the other recipes' variants that it requires; those come first.

    Of the builds that a requirement admits, it gets the one that agrees on the most variant
    keys, and then the one that the solver would prefer.
    """
    offered: dict[str, list[tuple[str, Output]]] = defaultdict(list)
    for variant_id, rendering in renderings.items():
        for output in rendering.packages:
            offered[output.name.lower()].append((variant_id, output))

    def providers(rendering: Rendering, specs: Iterable[str]) -> Iterator[str]:
        wanted = group(specs, spec_name)
        own = {output.name.lower() for output in rendering.packages}
        for name in sorted(wanted.keys() & offered.keys() - own):
            fits = [
                (-_disagreements(rendering, output), output.build_number, other)
                for other, output in offered[name]
                if all(match_spec(spec).matches(planned_record(output)) for spec in wanted[name])
            ]
            if fits:
                yield max(fits)[2]

    needs = {
        name: set(providers(one, (s for o in one.outputs for s in o.build + o.host + o.run)))
        for name, one in renderings.items()
    }
    for name, one in renderings.items():  # a test may well use a package that is built later
        for other in providers(one, (spec for output in one.outputs for spec in output.test)):
            if name not in reachable([other], lambda one: needs[one]):
                needs[name].add(other)
    return _in_build_order({name: tuple(sorted(found)) for name, found in needs.items()})


def _in_build_order(needs: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    depth: dict[str, int] = {}
    try:
        for name in graphlib.TopologicalSorter(needs).static_order():
            depth[name] = max((depth[need] + 1 for need in needs[name]), default=0)
    except graphlib.CycleError as error:
        raise InputError(f"recipes need each other: {' -> '.join(error.args[1])}") from error
    return {name: needs[name] for name in sorted(needs, key=lambda name: (depth[name], name))}


def _disagreements(rendering: Rendering, output: Output) -> int:
    return sum(rendering.keys.get(key, value) != value for key, value in output.keys.items())


def _pinned(specs: Iterable[str], *prefixes: str) -> str:
    """The exact version that one of these packages is held to, if any."""
    pins = (re.match(r"\S+\s+=*(\d+\.\d+)", spec) for spec in specs if spec.startswith(prefixes))
    return next((pin[1] for pin in pins if pin), "")
