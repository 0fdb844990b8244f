"""The systems and processors that packages are built for, and how paths spell them."""

import re
from typing import NamedTuple

from hetval import patterns

# By a binary's `machine`.
NAMES = {
    "x86_64": r"x86[-_]64|amd64|x64|(?:linux|osx)[-_]?64|intel64",
    "i386": r"i[3-6]86|x86(?![-_]64)|ia32|386|(?:lib|linux-?)?32",
    "aarch64": r"aarch64|arm64|armv8|sbsa",
    "arm64": r"aarch64|arm64",
    "arm": r"arm(?:v\d\w?|hf|el|32)?",
    "ppc64le": r"p(?:ower)?pc64[-_]?(?:le|el)?",
    "ppc64": r"p(?:ower)?pc64",
    "s390x": r"s390x",
    "riscv64": r"riscv64",
}
_SYSTEMS = {"elf": r"linux(?:-gnu|-musl)?", "macho": r"darwin|osx|mac(?:osx?)?|apple|ios"}
_WORD = r"(?<![a-z\d])(?:{})(?![a-z])"
ANY_NAME = patterns.lazy(
    f"[-_.]?{_WORD}".format("|".join([*NAMES.values(), *_SYSTEMS.values()])), re.I
)

_CONDA_MACHINES = {"64": "x86_64", "32": "i386", "armv6l": "arm", "armv7l": "arm"}


class Platform(NamedTuple):
    """What a binary must be to run there."""

    format: str | None  # nothing if any will do, or if it is not known
    machine: str

    def is_named_in(self, path: str) -> bool:
        """Whether a path spells out its processor, or macOS."""
        words = [NAMES[self.machine.partition(",")[0]]]
        words += [_SYSTEMS["macho"]] if self.format == "macho" else []
        return bool(re.search(_WORD.format("|".join(words)), path, re.I))

    def __str__(self) -> str:
        system = {"elf": "Linux on ", "macho": "macOS on "}.get(self.format or "", "")
        return self.machine if "," in self.machine else f"{system}{self.machine}"


def conda_platform(subdir: str) -> Platform:
    """That of a subdir such as `linux-64`. No binary is for `noarch`."""
    system, _, machine = subdir.partition("-")
    return Platform("macho" if system == "osx" else "elf", _CONDA_MACHINES.get(machine, machine))
