"""A plugin borrows symbols from the process that opens it."""

import functools
from collections.abc import Iterator

from hetval.analysis.loading import roles
from hetval.analysis.loading.bindings import defined_in, not_in, without
from hetval.analysis.loading.hosts import Hosts, Loan, unknown
from hetval.model.binary import Binary, Symbols
from hetval.model.rule import Excuse
from hetval.model.scene import Process

PLUGIN_HOST = Excuse(
    "plugin-host",
    "A process that could open the plugin defines the symbol, or another plugin beside it does. It "
    "is proven where one process has them all, nothing links the plugin or offers it for "
    "linking, and some come from a program that exports them or from the caller of dlopen itself. "
    "A plugin that binds at load, and that no single host satisfies, is still reported.",
    risk="it can't be loaded by itself; a process that may or may not be its host has its symbols",
    fix="Link the libraries that define them, unless they are its host's own.",
)

Lacks = dict[Process, Symbols]  # what each host leaves undefined


def lend(hosts: Hosts, library: Binary, symbols: Symbols) -> Iterator[Loan]:
    """What its hosts define. A function bound at its first call need be only in the caller's."""
    lacks = hosts.once(_lacks, hosts, library, symbols)
    if whole := [host for host, left in lacks.items() if not left]:
        proven = _is_built_for_it(hosts, whole[-1], library, symbols)
        yield Loan(PLUGIN_HOST, symbols, hosts.defines(whole[-1], symbols), proven)
        return
    lent_by = functools.cache(lambda left: without(symbols, left))
    some = {host: lent_by(left) for host, left in lacks.items() if len(left) != len(symbols)}
    for host, lent in some.items():
        if _is_built_for_it(hosts, host, library, lent):
            yield Loan(PLUGIN_HOST, lent, hosts.defines(host, lent), proven=True)
    for host, lent in some.items():
        yield Loan(PLUGIN_HOST, lent, hosts.defines(host, lent))
    nowhere = _nowhere(lacks) if lacks else tuple(sorted(set(symbols)))
    beside = _from_other_plugins(hosts, library, nowhere)
    if beside and (lacks or any(hosts.openers(library, symbols, idle=True))):
        yield Loan(PLUGIN_HOST, beside, "a plugin beside it defines")


def divided_hosts(hosts: Hosts, plugin: Binary, symbols: Symbols) -> Lacks:
    """What each host lacks at load, if every symbol is somewhere and yet no host will do."""
    lacks = hosts.once(_lacks, hosts, plugin, symbols)
    nowhere = _nowhere(lacks)
    if without(nowhere, _from_other_plugins(hosts, plugin, nowhere)):
        return {}
    at_load = {s for s in without(symbols, nowhere) if hosts.bindings.at_load(plugin, s)}
    if not lacks or any(map(at_load.isdisjoint, lacks.values())):
        return {}
    lacks = _lacks(hosts, plugin, symbols, idle=True)
    return {host: tuple(s for s in left if s in at_load) for host, left in lacks.items()}


def _is_built_for_it(hosts: Hosts, host: Process, plugin: Binary, symbols: Symbols) -> bool:
    """Whether exports and NEEDED entries leave no other use for the plugin."""
    callers = [binary for binary in host.loaded if hosts.once(roles.opens_plugins, binary)]
    is_private = hosts.once(hosts.plugins.is_private, plugin)
    if not callers or not symbols or (not is_private and hosts.users(plugin)):
        return False
    if hosts.once(hosts.plugins.is_offered, plugin):
        return False
    if host.root.kind == "executable" and defined_in([host.root], symbols):
        return is_private or not roles.is_versioned(plugin)  # libtool numbers plugins too
    if plugin.path.name.startswith("lib") and roles.is_versioned(plugin):
        return False
    own = not_in(hosts.scene.c_library(), symbols)  # a host that has libm is the rule
    return is_private and (not own or bool(defined_in(callers, own)))


def _lacks(hosts: Hosts, plugin: Binary, symbols: Symbols, idle: bool = False) -> Lacks:
    """Up to the first host that lacks nothing and is proven. `idle` ones lack every name."""
    lacks: Lacks = {}
    definers = functools.cache(lambda: frozenset(hosts.definers(symbols)))
    left_by = functools.cache(lambda lenders: not_in(lenders, symbols))  # many hosts have the same
    for host in hosts.openers(plugin, symbols, idle):
        if host not in lacks:
            lacks[host] = left_by(definers() & host.members)
            if not lacks[host] and _is_built_for_it(hosts, host, plugin, symbols):
                break
    return lacks


def _nowhere(lacks: Lacks) -> Symbols:
    return tuple(sorted(set.intersection(*map(set, set(lacks.values()))))) if lacks else ()


def _from_other_plugins(hosts: Hosts, plugin: Binary, symbols: Symbols) -> Symbols:
    """One plugin may use another, which the host opens first with RTLD_GLOBAL."""
    beside = (
        other
        for other in hosts.lenders(unknown(symbols))
        if other.kind == "library" and other.path.parent == plugin.path.parent
        if not other.path.name.startswith("lib")
    )
    return defined_in(beside, unknown(symbols))
