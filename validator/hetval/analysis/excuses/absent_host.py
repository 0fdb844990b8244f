"""Plugins ship without the program that opens them."""

from collections.abc import Hashable, Iterator

from hetval.analysis.loading import roles
from hetval.analysis.loading.hosts import Hosts, Loan, unknown
from hetval.groups import distinct, group
from hetval.model.binary import Binary, Symbols
from hetval.model.rule import Excuse
from hetval.model.scene import Process

ABSENT_HOST = Excuse(
    "absent-host",
    "Several libraries that nothing links share an entry point, and nothing here defines most of "
    "what they borrow. They are taken for the plugins of a program that is not installed, and "
    "remain a warning.",
)

_MESSAGE = (
    "it is one of several plugins for a program that is not here, so the symbols that it borrows "
    "could not be checked"
)


def lend(hosts: Hosts, library: Binary, symbols: Symbols) -> Iterator[Loan]:
    """All that belongs to no well-known library."""
    if (own := unknown(symbols)) and library in hosts.once(_plugins, hosts):
        fix = "Ship the plugins with that program, or depend on it."
        yield Loan(ABSENT_HOST, own, "a program that is not here may define", False, _MESSAGE, fix)


def _plugins(hosts: Hosts) -> set[Binary]:
    scene = hosts.scene
    entries = (
        (process.root, symbol.name)
        for process in scene.processes
        if _is_module(hosts, process) and _has_no_host(hosts, process)
        for symbol in process.root.exports
        if symbol.kind == "function" and not (symbol.weak or symbol.name[0] == "_")
    )
    return {
        plugin
        for family in group(entries, lambda entry: (scene.owner(entry[0]), entry[1])).values()
        if sum(roles.is_private(plugin, scene.target) for plugin, _ in family) > 1
        for plugin, _ in family
    }


def _is_module(hosts: Hosts, process: Process) -> bool:
    root = process.root
    if root.kind != "library" or process.missing or hosts.plugins.tops[root]:
        return False
    unlinkable = not root.soname or roles.is_private(root, hosts.scene.target)
    return unlinkable and not roles.is_python_extension(root)


def _has_no_host(hosts: Hosts, process: Process) -> bool:
    """Most of what it borrows is nowhere, and no program exports any or ships with it."""
    plugin, symbols = process.root, unknown(hosts.undefined_in(process))
    if 2 * sum(bool(hosts.lenders([symbol])) for symbol in symbols) >= len(symbols):
        return False
    if any(lender.kind == "executable" for lender in hosts.lenders(symbols)):
        return False
    return not _ships_with_opener(hosts, plugin)


def _openers(hosts: Hosts) -> dict[Hashable, list[Binary]]:
    """The programs that call dlopen, or load a library that does, under each of their families."""
    holding = (host for caller in hosts.plugins.openers for host in hosts.holders[caller])
    programs = distinct(host.root for host in holding if host.root.kind == "executable")
    return roles.by_family(hosts.scene, programs)


def _ships_with_opener(hosts: Hosts, plugin: Binary) -> bool:
    """Loose files may be a whole system's, so there it must be beside it or the only program."""
    scene, openers = hosts.scene, hosts.once(_openers, hosts)
    if (scene.owner(plugin) or str(plugin.path.parent)) in openers:
        return True
    own = hosts.once(_own_openers, hosts)
    if scene.owner(plugin) or len(own) != 1 or not roles.related(scene, own[0], plugin):
        return False
    return own[0].path.parent.name in ("bin", "sbin")


def _own_openers(hosts: Hosts) -> list[Binary]:
    programs = distinct(*hosts.once(_openers, hosts).values())
    return [program for program in programs if program in hosts.scene.own]
