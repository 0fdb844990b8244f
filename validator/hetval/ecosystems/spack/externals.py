"""Compilers, CUDA, MPI and build tools from conda-forge, described as Spack externals."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from hetval.ecosystems.conda.solver import tool_environment
from hetval.ecosystems.spack.roots import Root, cuda_release
from hetval.knowledge.toolkits import toolkit

ONEAPI = "intel-oneapi-compilers"


class Tool(NamedTuple):
    """Where one Spack package comes from."""

    pinned: tuple[str, ...]  # conda packages held to the version; the first gives the exact one
    default: str  # the version when the spec leaves it open
    extra: tuple[str, ...] = ()
    variants: str = ""


TOOLS = {
    "gcc": Tool(("gcc", "gxx", "gfortran"), "14", ("binutils",), "languages:=c,c++,fortran"),
    # conda-forge's build has no vars.sh for Spack to source.
    ONEAPI: Tool(("dpcpp_impl_linux-64",), "2025", variants="~envmods"),
    "cuda": Tool(("cuda-nvcc-impl",), "12", ("cuda-cudart-dev",)),
    "openmpi": Tool(("openmpi",), "5"),
    "mpich": Tool(("mpich",), "4"),  # gfortran 14 can't read the modules of MPICH 5
    "cmake": Tool(("cmake",), ":"),
    "gmake": Tool(("make",), ":"),
    "ninja": Tool(("ninja",), ":"),
}


def conda_externals(root: Root) -> dict[str, Any]:
    """Spack's `packages` section for what the root needs and the site lacks, installing it."""
    compilers = [name for name in ("gcc", ONEAPI) if name in ("gcc", root.compiler)]
    mpis = [root.mpi or "openmpi"] if root.uses("mpi") else []
    cuda = ["cuda"] if root.uses("cuda") else []
    packages: dict[str, Any] = {}
    for name in (*compilers, *mpis, *cuda, "cmake", "gmake", "ninja"):
        if name in TOOLS and not root.tools[name]["at_site"]:
            external = _external(name, _versions(name, root), packages)
            packages[name] = {"buildable": False, "externals": [external]}
    # Name the providers, or Spack weighs building every other compiler and MPI as well.
    if "gcc" in packages and root.compiler in ("", *compilers):
        packages |= {language: _only(compilers) for language in ("c", "cxx", "fortran")}
    if packages.keys() & mpis:
        packages["mpi"] = _only(mpis)
    return packages


def _only(providers: list[str]) -> dict[str, Any]:
    return {"require": [{"any_of": providers}]}


def _versions(name: str, root: Root) -> str:
    stated: str = root.tools[name]["versions"]
    if stated != ":":
        return stated
    limits = toolkit(cuda_release(root.tools["cuda"]["versions"]))
    if name == "gcc" and root.uses("cuda") and limits:
        return str(min(limits.newest_gcc, int(TOOLS[name].default)))
    return TOOLS[name].default


def conda_range(versions: str) -> str:
    """A Spack version range in conda's syntax. Spack's upper bound takes in all below it."""
    choices = []
    for part in versions.split(","):
        low, colon, high = part.partition(":")
        if not colon:
            choices.append(f"={part}" if part.startswith("=") else f"{part}.*")
            continue
        above = re.sub(r"\d+$", lambda last: str(int(last[0]) + 1), high)
        bounds = [f">={low}"] * bool(low) + [f"<{above}.0a0"] * bool(high)
        choices.append(",".join(bounds) or "*")
    return "|".join(choices)


def _external(name: str, versions: str, earlier: dict[str, Any]) -> dict[str, Any]:
    tool = TOOLS[name]
    specs = [f"{package} {conda_range(versions)}" for package in tool.pinned]
    label = re.sub(r"[^\w.]", "_", versions.replace(":", "to")) if versions != ":" else "any"
    prefix = tool_environment(f"spack-{name}-{label}", [*specs, *tool.extra])
    version = _installed_version(prefix, tool.pinned[0])
    external: dict[str, Any] = {
        "spec": f"{name}@={version} {tool.variants}".strip(),
        "prefix": str(prefix),
    }
    if name == "gcc":
        external["extra_attributes"] = _compilers(prefix, c="gcc", cxx="g++", fortran="gfortran")
    elif name == ONEAPI:
        external["extra_attributes"] = _compilers(prefix, c="icx", cxx="icpx")
        if "gcc" in earlier:  # otherwise icx finds the site's GCC by itself
            gcc = Path(earlier["gcc"]["externals"][0]["prefix"])
            sysroot = next(gcc.glob("*/sysroot"))
            flags = f"--gcc-toolchain={gcc} --sysroot={sysroot} --target={sysroot.parent.name}"
            external["extra_attributes"]["flags"] |= {"cflags": flags, "cxxflags": flags}
    return external


def _compilers(prefix: Path, **programs: str) -> dict[str, Any]:
    return {
        "compilers": {key: str(prefix / "bin" / name) for key, name in programs.items()},
        # A linker with a sysroot looks only under it for the libraries that a library needs.
        "flags": {"ldflags": "-Wl,--allow-shlib-undefined"},
    }


def _installed_version(prefix: Path, package: str) -> str:
    names = (file.stem.rsplit("-", 2) for file in prefix.glob("conda-meta/*.json"))
    return next(version for name, version, _ in names if name == package)
