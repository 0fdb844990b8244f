"""Ten times the symbols, types or libraries costs a comparison at most 15 times the work.

Work is counted, not timed: the lines that run, and each time that two names are compared, which
shows a search through a list.
"""

import subprocess
import sys

import pytest

from hetval.ecosystems.targets import open_target
from hetval.facts.snapshot import snapshot_target
from hetval.findings.compare import compare_releases
from hetval.model.abi import Export, GpuCode, Library, Macro, Snapshot
from hetval.model.types import Member, Type

MOST, FEW = 15, 25
INT, LONG, FIRST = 1, 2, 3  # the rows of every table, and the first of a case's own
BASIC = (Type("void", "void"), Type("signed", "int", 4), Type("signed", "long", 8))


class Name(str):
    __hash__ = str.__hash__

    def __eq__(self, other):
        return str.__eq__(self, other)


def work(job):
    lines = 0

    def count(frame, event, _):
        nonlocal lines
        lines += 1
        return count

    before = sys.gettrace()
    sys.settrace(count)
    try:
        result = job()
    finally:
        sys.settrace(before)
    return lines, result


def function(name, version="", row=None):
    return Export(Name(name), version, "function", debug_type=row)


def library(exports=(), name="libx.so.1", **more):
    return Library(f"lib/{name}", Name(name), name, "x86_64", tuple(exports), **more)


def release(*libraries, types=(), **more):
    return Snapshot("x", libraries, (*BASIC, *types), **more)


def record(name, members, size=None, **more):
    size = size or 8 * len(members)
    return Type("struct", name, size, members=tuple(members), file="x.h", **more)


def taking(row):
    return Type("function", members=(Member("a", row),))


def using(row):
    """A release whose one function takes this type."""
    return release(library([function("f", row=FIRST + 1)]), types=[row, taking(FIRST)])


def fields(count, name, step=64, start=0):
    return [Member(Name(f"{name}{n}"), INT, start + step * n) for n in range(count)]


def symbols_renamed(count, new):
    return release(library(function(f"f{n}_{new}") for n in range(count)))


def overloads_replaced(count, new):
    return release(library(function(f"_Z6f{n:05}{'il'[new]}") for n in range(count)))


def versions_lost(count, new):
    exports = (function(f"f{n}", "" if new else "V1") for n in range(count))
    return release(library(exports, versions_defined=() if new else ("V1",)))


def symbols_reversioned(count, new):
    versions = [Name(f"V{n}") for n in range(count + 1)]
    exports = (function(f"f{n}", versions[n + new]) for n in range(count))
    return release(library(exports, versions_defined=tuple(versions)))


def each_type_changed(count, new):
    records = [record(f"s{n}", [Member("a", (INT, LONG)[new])]) for n in range(count)]
    functions = [taking(FIRST + n) for n in range(count)]
    exports = (function(f"f{n}", row=FIRST + count + n) for n in range(count))
    return release(library(exports), types=records + functions)


def ring_of_types_with_one_change(count, new):
    types = []
    for n in range(count):
        members = [Member("next", FIRST + 3 * ((n + 1) % count) + 1), Member("a", INT, 64)]
        members += [Member("b", LONG, 128)] * (new and n == 0)
        pointer = Type("pointer", size=8, target=FIRST + 3 * n)
        types += [record(f"s{n}", members), pointer, taking(FIRST + 3 * n + 1)]
    exports = (function(f"f{n}", row=FIRST + 3 * n + 2) for n in range(count))
    return release(library(exports), types=types)


def members_renamed(count, new):
    return using(record("s", fields(count, "ab"[new]), size=8 * count + 8 * new))


def members_added_in_padding(count, new):
    return using(record("s", fields(count, "a") + fields(count * new, "b", start=32), 8 * count))


def spare_members_used(count, new):
    return using(record("s", fields(count, "used" if new else "reserved")))


def enumerators_shifted(count, new):
    values = tuple((Name(f"SIZE_{n}"), n + new) for n in range(count))
    return using(Type("enum", "e", 4, enumerators=values, file="x.h"))


def virtuals_shifted(count, new):
    methods = (Member(Name(f"m{n}()"), 0, n + new, symbol=f"m{n}") for n in range(count))
    return using(record("c", fields(1, "a"), virtuals=tuple(methods), language="c++"))


def enums_of_headers(count, new):
    enums = [Type("enum", f"e{n}", 4, enumerators=((f"A{n}", new),)) for n in range(count)]
    return release(library(enums=tuple(range(FIRST, FIRST + count))), types=enums)


def chain_of_macros(count, new):
    macros = (Macro(f"CODE_{n}", str(n + new), (f"CODE_{n - 1}",)) for n in range(count))
    return release(library(macros=tuple(macros), shipped=("x.h",)))


def macros_named_as_versions(count, new):
    names = (f"A_K{n}_{last}" for n in range(count) for last in ("VERSION", "NAME"))
    return release(library(macros=tuple(Macro(n, str(new)) for n in names), shipped=("x.h",)))


def users_of_one_library(count, new):
    core = library((function(f"core{n}") for n in range(count)), "libcore.so")
    needed = ("libcore.so", "libm.so.6")[: 1 + new]
    users = (library([function(f"f{new}")], f"libu{n}x.so", needed=needed) for n in range(count))
    return release(core, *users)


def chain_of_libraries(count, new):
    def link(n):
        exports = [function(f"f{n}"), *[function("gone")] * (n == 0 and not new)]
        return library(exports, f"libu{n}x.so", needed=(f"libu{n + 1}x.so",))

    return release(*map(link, range(count)))


def libraries_replaced(count, new):
    names = (f"lib{'ab'[new]}{n}x.so" for n in range(count))
    return release(*(library(name=name, aliases=(Name(f"{name}.0"),)) for name in names))


def gpu_code_moved(count, new):
    codes = (GpuCode(f"lib{'ab'[new]}{n}x.so", ("sm_80", "sm_70")[new:][:1]) for n in range(count))
    return release(gpu_code=tuple(codes))


CASES = [
    symbols_renamed,
    overloads_replaced,
    versions_lost,
    symbols_reversioned,
    each_type_changed,
    ring_of_types_with_one_change,
    members_renamed,
    members_added_in_padding,
    spare_members_used,
    enumerators_shifted,
    virtuals_shifted,
    enums_of_headers,
    chain_of_macros,
    macros_named_as_versions,
    users_of_one_library,
    chain_of_libraries,
    libraries_replaced,
    gpu_code_moved,
]


@pytest.mark.parametrize("case", CASES)
def test_a_comparison_grows_in_step_with_its_input(case):
    def cost(count):
        old, new = case(count, 0), case(count, 1)
        lines, report = work(lambda: compare_releases(old, new))
        assert report.findings
        return lines

    cost(2)  # imports, and compiles patterns
    assert cost(10 * FEW) <= MOST * cost(FEW)


def test_unchanged_types_cost_a_fraction_of_changed_ones():
    old = each_type_changed(FEW, 0)
    changed, _ = work(lambda: compare_releases(old, each_type_changed(FEW, 1)))
    same, report = work(lambda: compare_releases(old, each_type_changed(FEW, 0)))
    assert report.change == "none"
    assert 3 * same < changed


def test_reading_debug_information_grows_in_step_with_it(tmp_path):
    def cost(count):
        line = "typedef struct s{0} {{ int a; }} t{0}; int f{0}(t{0} *s) {{ return s->a; }}\n"
        (tmp_path / "a.c").write_text("".join(map(line.format, range(count))))
        command = ["cc", "-g", "-shared", "-fPIC", "a.c", "-o", f"lib{count}.so"]
        subprocess.run(command, cwd=tmp_path, check=True)
        with open_target(str(tmp_path / f"lib{count}.so")) as target:
            lines, taken = work(lambda: snapshot_target(target))
        assert sum(bool(item.debug_type) for item in taken.libraries[0].exports) == count
        return lines

    cost(2)
    assert cost(10 * FEW) <= MOST * cost(FEW)
