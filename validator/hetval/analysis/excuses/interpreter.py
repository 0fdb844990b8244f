"""An extension leaves its interpreter's symbols undefined."""

import re
import sys
from collections.abc import Iterator

from hetval import patterns
from hetval.analysis.loading import roles
from hetval.analysis.loading.bindings import defined_in, without
from hetval.analysis.loading.hosts import Hosts, Loan
from hetval.analysis.python.startup import is_for_other_python, is_in_site
from hetval.knowledge.system import is_python_api
from hetval.model.binary import Binary, Symbols
from hetval.model.rule import Excuse
from hetval.model.scene import Process

INTERPRETER = Excuse(
    "interpreter",
    "An extension of Python uses names that the environment's own Python defines, or else the one "
    "that runs hetval. Those that only another version could have are listed as unchecked. It "
    "remains a warning where a name only looks like Python's, or like Lua's, Perl's, Ruby's, "
    "Node's or Tcl's, and in a library that calls Python and that no extension loads.",
    risk="it leaves symbols undefined that look like its interpreter's, and that none here defines",
    fix="Check it beside its interpreter. If they are its own, link the library that has them.",
)

# How an entry point begins, and the names that every interpreter which calls it defines.
_OTHERS = {
    "luaopen_": r"luaL?_\w+",
    "boot_": r"(Perl|PL)_\w+|PerlIO\w*",
    "Init_": r"(rb|ruby)_\w+",
    "napi_register_module": r"(napi|node_api|uv)_\w+",
    r"[A-Z][a-z0-9_]*_Init$": r"(Tcl|Tk)_\w+",
}
_PYTHON_FOLDER = patterns.lazy(r"(.*)/lib/(python\d\.\d+t?)/")
_EMBEDS = (
    "it leaves Python's symbols undefined, but is no extension and none here loads it; "
    "it works only in the interpreter, or in a program that links libpython"
)


def lend_python(hosts: Hosts, library: Binary, symbols: Symbols) -> Iterator[Loan]:
    """Python's own names, and those of the libraries that it loads, such as libm."""
    calls = any(is_python_api(symbol.name) for symbol in symbols)
    if not (calls or roles.is_python_extension(library) or is_in_site(hosts.scene, library)):
        return
    if python := _python_of(hosts, library):
        lent = defined_in(python.loaded, symbols)
        yield Loan(INTERPRETER, lent, hosts.defines(python, lent), proven=True)
        return
    if api := tuple(symbol for symbol in symbols if is_python_api(symbol.name)):
        yield from _from_any_python(hosts, library, api)
    yield Loan(INTERPRETER, defined_in(hosts.scene.c_library(), symbols), "Python loads", True)


def lend_others(hosts: Hosts, library: Binary, symbols: Symbols) -> Iterator[Loan]:
    """The names of an interpreter that is not here."""
    for entry, pattern in _OTHERS.items():
        names = tuple(symbol for symbol in symbols if re.fullmatch(pattern, symbol.name))
        if names and any(re.match(entry, name) for name in library.export_names):
            yield Loan(INTERPRETER, names, "the interpreter that calls its entry point may define")


def _from_any_python(hosts: Hosts, library: Binary, api: Symbols) -> Iterator[Loan]:
    files = [library, *(user.root for user in hosts.users(library))]
    extensions = list(filter(roles.is_python_extension, files))
    if not extensions and not hosts.plugins.is_private(library):
        fix = "If it embeds Python, link it with `python3-config --embed --ldflags`."
        yield Loan(INTERPRETER, api, "any Python would define", remark=_EMBEDS, fix=fix)
        return
    known = defined_in(hosts.scene.this_python(), api)
    yield Loan(INTERPRETER, known, "Python defines", proven=True)
    if any(map(_is_for_another_python, extensions)):
        why = "the Python that it is built for is not here, and is taken to define"
        yield Loan(INTERPRETER, without(api, known), why, proven=True, unread=True)
    else:
        yield Loan(INTERPRETER, without(api, known), "another Python than this one may define")


def _is_for_another_python(extension: Binary) -> bool:
    tag = re.search(r"\.((?:cpython|pypy)-?\w+|abi3)[-.]", extension.path.name)
    return extension.format != "elf" or bool(tag and tag[1] != sys.implementation.cache_tag)


def _python_of(hosts: Hosts, library: Binary) -> Process | None:
    if python := hosts.scene.target.python:
        if is_for_other_python(library):
            return None
        return hosts.once(_programs, hosts).get(str(python))
    match = _PYTHON_FOLDER.match(str(library.path))
    if not match or not hosts.scene.target.packager.owns_files:
        return None
    return hosts.once(_programs, hosts).get(f"{match[1]}/bin/{match[2].removesuffix('t')}")


def _programs(hosts: Hosts) -> dict[str, Process]:
    return {str(p.root.path): p for p in hosts.everyone if p.root.kind == "executable"}
