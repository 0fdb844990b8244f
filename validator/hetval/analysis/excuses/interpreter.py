"""An extension leaves its interpreter's symbols undefined."""

import re
from collections.abc import Iterator

from hetval.analysis.loading import roles
from hetval.analysis.loading.bindings import defined_in
from hetval.analysis.loading.hosts import Hosts, Loan
from hetval.model.binary import Binary, Symbols
from hetval.model.rule import Excuse
from hetval.model.scene import Process

INTERPRETER = Excuse(
    "interpreter",
    "An extension of Python, Lua, Perl, Ruby, Node or Tcl uses its interpreter's names. It is "
    "proven where the environment's own Python defines them. A public library that calls Python, "
    "and that no extension loads, remains a warning.",
)

# How an entry point begins, and the names that every interpreter which calls it defines.
_OTHERS = {
    "luaopen_": r"luaL?_\w+",
    "boot_": r"(Perl|PL)_\w+|PerlIO\w*",
    "Init_": r"(rb|ruby)_\w+",
    "napi_register_module": r"(napi|node_api|uv)_\w+",
    r"[A-Z][a-z0-9_]*_Init$": r"(Tcl|Tk)_\w+",
}
_PYTHON_API = re.compile(r"_?Py[A-Z_]\w*")
_PYTHON_FOLDER = re.compile(r"(.*)/lib/(python\d\.\d+t?)/")
_EMBEDS = (
    "it leaves Python's symbols undefined, but is no extension and none here loads it; "
    "it works only in the interpreter, or in a program that links libpython"
)


def lend(hosts: Hosts, library: Binary, symbols: Symbols) -> Iterator[Loan]:
    """An interpreter's own names, and for Python those of the libraries that it loads."""
    if api := tuple(symbol for symbol in symbols if _PYTHON_API.fullmatch(symbol.name)):
        if python := _python_of(hosts, library):
            lent = defined_in(python.loaded, symbols)
            yield Loan(INTERPRETER, lent, hosts.defines(python, lent), proven=True)
        else:
            yield _from_any_python(hosts, library, api)
            yield Loan(INTERPRETER, defined_in(hosts.scene.c_library(), symbols), "Python loads")
    for entry, pattern in _OTHERS.items():
        names = tuple(symbol for symbol in symbols if re.fullmatch(pattern, symbol.name))
        if names and any(re.match(entry, name) for name in library.export_names):
            yield Loan(INTERPRETER, names, "the interpreter that calls its entry point defines")


def _from_any_python(hosts: Hosts, library: Binary, api: Symbols) -> Loan:
    loan = Loan(INTERPRETER, api, "any Python would define")
    if hosts.plugins.is_private(library) or roles.is_python_extension(library):
        return loan
    if any(roles.is_python_extension(user.root) for user in hosts.users(library)):
        return loan
    fix = "If it embeds Python, link it with `python3-config --embed --ldflags`."
    return loan._replace(remark=_EMBEDS, fix=fix)


def _python_of(hosts: Hosts, library: Binary) -> Process | None:
    match = _PYTHON_FOLDER.match(str(library.path))
    if not match or not hosts.scene.target.packager.owns_files:
        return None
    return hosts.once(_programs, hosts).get(f"{match[1]}/bin/{match[2].removesuffix('t')}")


def _programs(hosts: Hosts) -> dict[str, Process]:
    return {str(p.root.path): p for p in hosts.everyone if p.root.kind == "executable"}
