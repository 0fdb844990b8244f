"""The part of an ecosystem that rules see: what its packages promise, and how it words a fix."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from hetval.model.report import Finding
    from hetval.model.scene import Scene
    from hetval.model.target import Package

# What a fix may ask an ecosystem to put in its own terms. `$name` in a phrase is a value.
Topic = Literal[
    "add-architectures", "add-gfx", "architecture-list", "claim", "declare", "depend",
    "find-library", "glibc-floor", "hash", "ilp64", "one-cuda", "one-mpi", "one-openmp",
    "older-cuda", "older-host", "optional", "other-host", "pair-host", "raise-bound",
    "one-rocm", "raise-cpu", "raise-glibc", "raise-runtime", "re-record", "require",
]  # fmt: skip

_PLAIN: Mapping[Topic, str] = {
    "add-architectures": "Add `$cmake` to CMAKE_CUDA_ARCHITECTURES, or `$nvcc` to every nvcc "
    "command.",
    "add-gfx": "Add `$cmake` to CMAKE_HIP_ARCHITECTURES or GPU_TARGETS, or `$hipcc` to every "
    "hipcc command.",
    "architecture-list": "-gencode, -arch or CMAKE_CUDA_ARCHITECTURES",
    "find-library": "Install $library, and link with -Wl,-rpath and its folder.",
    "optional": "If it is optional, list the packages that have them under `run_constrained`; "
    "if not, depend on them.",
}


class Packager:
    """This one stands for loose files, which no package manager installed."""

    name = "none"  # as `--backend` and `--packager` spell it
    title = ""  # as a sentence does
    owns_files = False  # it records the package of each file
    # Its packages take only glibc and the driver from the machine, state the versions that they
    # need, and are installed into one folder, wherever the user likes.
    self_contained = False
    adds_runtimes = False  # it gives a package its compilers' runtimes unasked
    claims_bind = False  # a package's `claims` decided its build, and are not just its name
    declares_cpu = False  # a package that names no processor is installed on any
    for_python = False  # its packages meet in one interpreter, and are used only as that loads them
    splices = False  # it can put another dependency under a built package
    phrases: Mapping[Topic, str] = {}

    def say(self, topic: Topic, **values: object) -> str:
        """Its phrase for a topic; empty if it has none."""
        phrase = self.phrases.get(topic, _PLAIN.get(topic, ""))
        return re.sub(r"\$([a-z]+)", lambda name: str(values[name[1]]), phrase)

    def also(self, topic: Topic, **values: object) -> str:
        """The same, to follow other text."""
        return f" {self.say(topic, **values)}".rstrip()

    def asks_for(self, flag: str, family: str, runtime: bool) -> str:
        """A sentence, to follow other text, on how a recipe asks for a well-known library."""
        return ""

    def advise(self, scene: "Scene", finding: "Finding") -> "Finding":
        """The same finding, with a fix that takes more than a phrase to put in its terms."""
        return finding

    def system_has(self, library: str) -> bool:
        """Whether its packages may take this library from the system, as they take glibc."""
        return False

    def is_package_file(self, path: Path) -> bool:
        """Whether a file that is outside the target's packages is in another of its packages."""
        return False

    def declared_cpu(self, package: "Package") -> tuple[str, frozenset[str]] | None:
        """Where a package says which x86-64 processors it is for, and the features they share."""
        return None

    def fortran_compiler(self, package: str) -> tuple[str, str] | None:
        """The Fortran compiler that an installed package stands for, and why it counts."""
        return None

    def compiler(self) -> list[str] | None:
        """A C and C++ compiler of its own, to read headers with on a machine that has none."""
        return None


LOOSE = Packager()
