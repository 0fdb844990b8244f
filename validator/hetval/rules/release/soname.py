"""`soname`: a break without a new SONAME."""

import re
from collections.abc import Iterator
from dataclasses import replace

from hetval.model.release import Succession
from hetval.model.report import Finding
from hetval.model.rule import Rule

SONAME = Rule(
    "soname",
    "release",
    "A break without a new SONAME",
    "The loader finds a library by its SONAME, or on macOS by its install name. If that stays "
    "while symbols or types break, programs built against the old release load the new one and "
    "then crash or compute with the wrong bytes. Dropping a GPU needs no new SONAME.",
    "Raise the library's `SOVERSION` in CMake, `soversion` in Meson or `-version-info` in "
    "libtool, or undo the break.",
)
# In 0.x the minor number is the one that marks a break.
_NUMBER = re.compile(r"(?P<head>.*\.so\.(?:0\.)?)(?P<number>\d+)[.\d]*(?P<tail>)")
_MACOS_NUMBER = re.compile(r"(?P<head>.*?\.(?:0\.)?)(?P<number>\d+)[.\d]*(?P<tail>\.dylib)")


def next_soname(name: str) -> str:
    """`libx.so.2` for `libx.so.1`."""
    if match := _NUMBER.fullmatch(name) or _MACOS_NUMBER.fullmatch(name):
        return f"{match['head']}{int(match['number']) + 1}{match['tail']}"
    return f"{name.removesuffix('.dylib')}.1.dylib" if name.endswith(".dylib") else f"{name}.1"


def check(step: Succession) -> Iterator[Finding]:
    """Find each library that broke under its old name."""
    for library in step.libraries:
        if not (library.interface_broke and library.old and library.new):
            continue
        name = (library.new_soname or library.new).rpartition("/")[2]
        if name == (library.old_soname or library.old).rpartition("/")[2]:
            finding = SONAME.finding(
                library.new,
                f"Its ABI broke since {step.old.version}, but programs still load it as {name}.",
                fix=f"Give it the SONAME {next_soname(name)} (its SOVERSION), or undo the break.",
            )
            yield replace(finding, parts=step.broken(library.new))
