"""What a loader misses, put for someone who is running a program and links nothing."""

import re
from collections.abc import Sequence
from dataclasses import replace

from hetval.analysis.logs.case import Case
from hetval.analysis.symbols.diagnosis import provider_of
from hetval.analysis.symbols.names import demangle
from hetval.knowledge.providers import LATECOMERS, Provider, provider_of_library
from hetval.knowledge.wheels import wheel_of
from hetval.model.log import Message
from hetval.model.report import Finding

_SOMEONE_ELSES = re.compile(r"(?:site|dist)-packages/|^/usr/lib|libtorch")
_LOOK = " With --env and the environment's folder, hetval names the file and its package."
_DRIVER = (
    "It comes with the NVIDIA driver, and with no package. Install the driver, run on a node that "
    "has a GPU, or start the container with --gpus all (Apptainer: --nv)."
)


def symbols(case: Case, finding: Finding, first: Message) -> Finding:
    """The finding for a loader's undefined symbols, in place of one that would mend a link."""
    provider, file = provider_of(first.name), first.file.rpartition("/")[2] or "the program"
    name = demangle(first.name)
    loaded = [m.name.rpartition("/")[2] for m in case.log.of("loaded")]
    library = provider.name if provider else loaded[0] if loaded else "the library"
    if provider and provider.driver:
        message = f"{file} needs {name}, and the driver is too old to have it, or is not loaded"
        fix = "Update the NVIDIA driver, or install a build for an older CUDA."
    else:
        message = (
            f"{file} needs {name}, which nothing that is loaded defines: {library} is an older "
            "or another build than it was compiled against, or is not loaded at all"
        )
        fix = (
            f"Install the version of {library} that {file} was built for, or reinstall both from "
            "one source, and keep other copies off LD_LIBRARY_PATH and LD_PRELOAD."
        )
    builds = case.is_packaging or not _SOMEONE_ELSES.search(first.file)
    fix += _relink(case, provider, file, name) if builds else _LOOK
    return replace(finding, message=message, fix=fix)


def _relink(case: Case, provider: Provider | None, file: str, name: str) -> str:
    if LATECOMERS.match(name):
        return ""
    start = f" If you build {file} yourself, and `ldd` doesn't list that library, link it"
    if provider is None:
        return f"{start}; --search and the build folder finds it, under any spelling."
    recipe = case.packager.asks_for(provider.flag, provider.family, provider.runtime)
    return f"{start} with {provider.flag}.{recipe}"


def library_fix(file: str, shown_by: Sequence[Message]) -> str:
    """How the user of a program gets a library that its loader doesn't find."""
    provider = provider_of_library(file)
    if (provider and provider.driver) or file.startswith(("libnvidia-", "nvcuda")):
        return _DRIVER
    source = f"the version of {provider.name}" if provider else "the package"
    is_python = any(re.search(r"\wError: |-packages/", message.quote) for message in shown_by)
    wheel = wheel_of(file) if is_python and not re.search(r"\.so\.(?:[7-9]|10)\.\d", file) else ""
    path = "PATH" if file.endswith(".dll") else "LD_LIBRARY_PATH"
    path = "DYLD_FALLBACK_LIBRARY_PATH" if file.endswith(".dylib") else path
    return (
        f"Install {source} that has {file}{wheel and f' (on PyPI, {wheel})'}, or a build of the "
        f"program for the version that you have. If it is installed, add its folder to {path} or "
        "load its module. A link from another version's file is not safe."
    )


def floor_fix(library: str, package: str) -> str:
    """How the user of a program gets a library that is new enough."""
    if library == "glibc":
        return (
            "Install a build for this system's glibc (`ldd --version`), build it here from source, "
            "or run it in a container with a newer one. Never replace the system's own glibc."
        )
    install = package and f" (`conda install -c conda-forge {package}`, or a newer compiler's)"
    return (
        f"Install a newer {library}{install}, and put its folder ahead of the older one's on "
        "LD_LIBRARY_PATH. Or use a build for the older one."
    )
