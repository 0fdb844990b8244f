"""A library calls back into what needs it."""

from collections.abc import Iterator

from hetval.analysis.loading.bindings import defined_in, not_in
from hetval.analysis.loading.hosts import Hosts, Loan, unknown
from hetval.model.binary import Binary, Symbols
from hetval.model.rule import Excuse

CALLBACK = Excuse(
    "callback",
    "A program or library that is linked to this one defines the symbol. Its NEEDED entry is the "
    "proof. A private library that borrows from whatever else that user loads remains a warning. "
    "A program that needs the library and lacks the symbol is still reported.",
    risk="it doesn't link a library that it uses, and works only because its users load that",
    fix="Link the library that defines these symbols.",
)


def lend(hosts: Hosts, library: Binary, symbols: Symbols) -> Iterator[Loan]:
    """What its users define; for a private library, what the best of them loads."""
    users = hosts.users(library)
    is_private = bool(users) and hosts.plugins.is_private(library)
    own = symbols if is_private else unknown(symbols)
    for user in users:
        if lent := defined_in([user.root], own):
            yield Loan(CALLBACK, lent, hosts.defines(user, lent), proven=True)
    if is_private:
        best = min(users, key=lambda user: len(not_in(user.loaded, symbols)))
        lent = defined_in(best.loaded, symbols)
        yield Loan(CALLBACK, lent, hosts.defines(best, lent))
