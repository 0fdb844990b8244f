"""Offer a library's undefined symbols to each excuse in turn, and see which are left."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from hetval.analysis.excuses import (
    absent_host,
    callback,
    interpreter,
    layer,
    left_to_consumer,
    plugin_host,
    preloaded,
    underlinked,
)
from hetval.analysis.loading.bindings import without
from hetval.analysis.loading.hosts import Hosts, Loan
from hetval.model.binary import Binary, Symbols

Lender = Callable[[Hosts, Binary, Symbols], Iterable[Loan]]

# Each is offered only what those before it left.
_BY_DESIGN = (interpreter.lend_python, layer.lend, left_to_consumer.lend, callback.lend)
_OTHERS = (
    plugin_host.lend,
    interpreter.lend_others,
    preloaded.lend,
    underlinked.lend_by_luck,
    absent_host.lend,
    underlinked.lend_by_pkg_config,
)


class Borrowing(NamedTuple):
    """What became of a library's undefined symbols."""

    loans: list[Loan]
    missing: Symbols
    divided: plugin_host.Lacks  # no single host will do: what each one lacks


def borrow(hosts: Hosts, library: Binary, symbols: Symbols) -> Borrowing:
    """Take away the symbols that the library is entitled to borrow."""
    loans, symbols = _offer(_BY_DESIGN, hosts, library, symbols)
    if symbols and (divided := plugin_host.divided_hosts(hosts, library, symbols)):
        return Borrowing(loans, (), divided)
    more, symbols = _offer(_OTHERS, hosts, library, symbols)
    return Borrowing(loans + more, symbols, {})


def _offer(
    lenders: Iterable[Lender], hosts: Hosts, library: Binary, symbols: Symbols
) -> tuple[list[Loan], Symbols]:
    loans = []
    for lend in lenders:
        for loan in lend(hosts, library, symbols) if symbols else ():
            rest = without(symbols, loan.symbols)
            if len(rest) < len(symbols):
                loans.append(loan._replace(symbols=without(symbols, rest)))
            symbols = rest
    return loans, symbols
