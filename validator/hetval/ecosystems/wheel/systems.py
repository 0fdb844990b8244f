"""The Python and the platform that wheels are installed for."""

import re
import sys
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from packaging import tags as wheel_tags
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag

from hetval.binary.loader.ldso import THIS_MACHINE
from hetval.errors import InputError
from hetval.knowledge.manylinux import glibc_of

OWN_PYTHON = sys.version_info[:2]
_UV_GLIBCS = (17, 28, *range(31, 41))  # those that uv's --python-platform names
_MACHINES = {"64": "x86_64", "amd64": "x86_64", "arm64": "aarch64", "universal2": "aarch64"}
_MACHINE = re.compile(
    r"x86_64|aarch64|arm64|universal2|ppc64le|s390x|i686|armv7l|riscv64|(?<=-)64$"
)
_NEWEST_MACOS = 26


class System(NamedTuple):
    """Where a wheel is to run."""

    python: tuple[int, int]
    kind: str = ""  # linux or osx; empty for this machine
    machine: str = THIS_MACHINE
    release: int = 0  # glibc's minor number, or macOS's major

    @property
    def version(self) -> str:
        """Python's, such as 3.12."""
        return ".".join(map(str, self.python))

    @property
    def is_known_to_uv(self) -> bool:
        """Whether uv can resolve for it from this machine."""
        return not self.kind or self.machine in ("x86_64", "aarch64")

    @property
    def uv_platform(self) -> str:
        """As uv's --python-platform spells it."""
        if self.kind == "osx":
            return f"{self.machine}-apple-darwin"
        glibc = next((minor for minor in _UV_GLIBCS if minor >= self.release), _UV_GLIBCS[-1])
        return f"{self.machine}-manylinux_2_{glibc}"

    def __str__(self) -> str:
        return f"Python {self.version} on {self.uv_platform if self.kind else 'this machine'}"

    def markers(self) -> dict[str, str]:
        """What a requirement's markers see there, beyond this machine's values."""
        full = {} if self.python == OWN_PYTHON else {"python_full_version": f"{self.version}.0"}
        found = {"python_version": self.version, **full}
        if self.kind == "osx":
            machine = self.machine.replace("aarch64", "arm64")
            found |= {"sys_platform": "darwin", "platform_system": "Darwin"}
            return found | {"platform_machine": machine}
        linux = {"sys_platform": "linux", "platform_system": "Linux"}
        return found | linux | {"platform_machine": self.machine} if self.kind else found

    def tags(self) -> list[Tag]:
        """The tags that an installer takes there, best first."""
        platforms, abi = list(self._platforms()), f"cp{self.python[0]}{self.python[1]}"
        own = wheel_tags.cpython_tags(self.python, [abi + "m" * (self.python < (3, 8))], platforms)
        return [*own, *wheel_tags.compatible_tags(self.python, abi, platforms)]

    def _platforms(self) -> Iterator[str]:
        if not self.kind:
            yield from wheel_tags.platform_tags()
        elif self.kind == "osx":
            machine = self.machine.replace("aarch64", "arm64")
            yield from wheel_tags.mac_platforms((self.release, 0), machine)
        else:
            names = [f"manylinux_2_{minor}" for minor in range(self.release, 4, -1)]
            names += [n for n in ("manylinux2014", "manylinux2010", "manylinux1") if self._has(n)]
            yield from (f"{name}_{self.machine}" for name in (*names, "linux"))

    def _has(self, name: str) -> bool:
        return glibc_of(f"{name}_") <= (2, self.release)


def system_for(
    tags: Collection[Tag], admitted: SpecifierSet, platform: str | None, version: str | None
) -> System:
    """As the user says; or else the nearest to this machine that a wheel's tags allow."""
    python = _parse_python(version) if version else _python_for(tags, admitted)
    if platform:
        return _parse_platform(platform, python)
    here = System(python)
    names = sorted({tag.platform for tag in tags})
    if not names or not {"any", *here._platforms()}.isdisjoint(names):
        return here
    system = _parse_platform(names[0], python)
    return system._replace(release=max(system.release, _newest(system.kind)))


def is_readable(tags: Iterable[Tag]) -> bool:
    """Whether a wheel with these tags is for Linux with glibc, for macOS, or for anywhere."""
    return any(re.match(r"any$|(many)?linux|macosx", tag.platform) for tag in tags)


def conda_subdir(platform: str) -> str:
    """A platform tag in the words of `Package.platform`; empty if it has none."""
    if platform == "any":
        return "noarch"
    machine = _MACHINE.search(platform)
    if not machine or machine[0] == "universal2" or not re.match("(many)?linux|macosx", platform):
        return ""
    short = {"x86_64": "64", "i686": "32"}.get(machine[0], machine[0])
    return f"{'osx' if platform.startswith('macosx') else 'linux'}-{short}"


def _newest(kind: str) -> int:
    return _NEWEST_MACOS if kind == "osx" else _UV_GLIBCS[-1]


def _parse_python(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"3\.?(\d{1,2})(\.\d+)?", text.strip())):
        raise InputError(f"--python-version takes a version such as 3.12, not {text!r}")
    return 3, int(match[1])


def _parse_platform(text: str, python: tuple[int, int]) -> System:
    """conda's name, a wheel's tag or uv's triple."""
    name = text.strip().lower()
    machine = _MACHINE.search(name)
    kind = "osx" if re.search("osx|macos|darwin", name) else "linux" if "linux" in name else ""
    if not kind or "musl" in name or not (machine or name in ("linux", "macos")):
        example = "such as manylinux_2_28_x86_64, linux-aarch64 or macosx_14_0_arm64"
        raise InputError(f"{text!r} is not a platform of Linux with glibc or of macOS, {example}")
    spelled = machine[0] if machine else "aarch64" if kind == "osx" else "x86_64"
    release = _newest(kind)
    if glibc := glibc_of(name[name.find("manylinux") :] + "_"):
        release = glibc[1]
    elif macos := re.match(r"macosx_(\d{1,3})_", name):
        release = max(int(macos[1]), 11)
    return System(python, kind, _MACHINES.get(spelled, spelled), release)


def _python_for(tags: Collection[Tag], admitted: SpecifierSet) -> tuple[int, int]:
    def suits(minor: int, tag: Tag) -> bool:
        named = re.fullmatch(r"(cp|pp|py)3(\d+)", tag.interpreter)
        if named and (tag.abi.startswith("abi3") or named[1] == "py"):
            return minor >= int(named[2])
        return not named or minor == int(named[2])

    nearest = sorted(range(6, 30), key=lambda minor: abs(minor - OWN_PYTHON[1]))
    fitting = [minor for minor in nearest if any(suits(minor, tag) for tag in tags)]
    best = (minor for minor in fitting if admitted.contains(f"3.{minor}.99"))
    return 3, next(best, fitting[0] if fitting else OWN_PYTHON[1])
