"""The oldest x86-64 processor that a conda package lets itself be installed on.

The virtual package `__archspec` has the machine's microarchitecture as its build string. Version N
of conda-forge's `_x86_64-microarch-level` can be installed only on one of that level or higher.
"""

import re
from fnmatch import fnmatchcase

from hetval import patterns
from hetval.analysis.loading.specs import lower_bound, spec_name
from hetval.knowledge import x86
from hetval.model.target import Package

_LEVEL, _VIRTUAL = "_x86_64-microarch-level", "__archspec"
_BUILD = patterns.lazy(r"""build\s*=\s*["']?([^"'\],]+)|[\d*][ =]([a-z^*]\S*)$""")


def declared_cpu(package: Package) -> tuple[str, frozenset[str]] | None:
    """The specs that say so, and the features that every admitted processor has."""
    found = {}
    for spec in (*package.depends, *package.constrains):
        if spec_name(spec) == _LEVEL and spec in package.depends:
            found[spec] = x86.LEVELS[min(max([1, *lower_bound(spec)[:1]]), 4)]
        elif spec_name(spec) == _VIRTUAL and (admitted := _admitted(spec)):
            found[spec] = frozenset.intersection(*admitted)
    return ("` and `".join(found), x86.EVERYWHERE.union(*found.values())) if found else None


def _admitted(spec: str) -> list[frozenset[str]]:
    """A build string is matched as a glob, or as a regular expression between ^ and $."""
    import archspec.cpu

    match = _BUILD.search(spec)
    build = (match[1] or match[2]) if match else "*"
    globs = re.findall(r"\w+", build) if build.startswith("^") else [build] * (build != "*")
    return [
        frozenset(name for one in (cpu, *cpu.ancestors) for name in one.features)
        for cpu in archspec.cpu.TARGETS.values()
        if cpu.family.name == "x86_64" and any(fnmatchcase(cpu.name, x) for x in globs)
    ]
