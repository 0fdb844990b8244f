"""From one binary to the little that is kept of it."""

import sys
from collections.abc import Mapping, Sequence

from hetval.analysis.impact.changes import Changes
from hetval.analysis.impact.compiled import compiled_in, handed_on, has_callers, passing_of
from hetval.analysis.impact.linking import Linking
from hetval.analysis.symbols.names import listed
from hetval.groups import distinct
from hetval.model.binary import Binary
from hetval.model.impact import IMPACTS, Hit, Passing, Use, Witness

_MOST_DOUBTS = 5


def use_of(
    path: str,
    binary: Binary,
    witness: Witness,
    changes: Changes,
    passing: Mapping[str, Sequence[Passing]],
    is_idle: bool,
) -> Use:
    """`passing` has the users' libraries that hand changes on, by name.

    `is_idle`: its package is said to use the library, and shows no use. It may open it by a name
    that it works out, or have been built with the headers alone.
    """
    linking = Linking(binary, changes, witness, is_idle)
    hits, pairs = list(linking.hits()), linking.pairs
    if not pairs and is_idle and has_callers(binary) and not linking.siblings:
        pairs = tuple(pair for pair in changes.pairs if not pair.old.plugin)
    for compiled in {id(one): one for one in map(changes.compiled, pairs)}.values():
        hits += compiled_in(linking, compiled, witness)
    for name in linking.needed:
        hits += handed_on(binary, name, passing[name]) if name in passing else ()
    is_library = binary.kind == "library"
    passes = None
    if is_library and has_callers(binary) and any(hit.of_types for hit in hits):
        sources = (changes.compiled(pair) for pair in pairs or changes.pairs)
        compiled = max(sources, key=lambda one: len(one.carriers) + len(one.values))
        reached = {effect for item in linking.imports for effect, _ in item.fate.effects}
        for one in (one for name in linking.needed for one in passing.get(name, ())):
            reached |= {one.symbols[s.name] for s in binary.imports if s.name in one.symbols}
        passes = passing_of(binary, compiled, witness, bool(linking.pairs), reached)
    defines = changes.removed & binary.export_names if is_library and changes.removed else ()
    return Use(
        path,
        binary.name if is_library else "",
        tuple(map(sys.intern, linking.needed)),
        _how(linking),
        _fewer(hits),
        tuple(defines),
        passes,
    )


def _how(linking: Linking) -> str:
    if not linking.pairs:
        return f"was built for {linking.siblings[0]}" if linking.siblings else ""
    count, names = len(linking.imports), listed([pair.old.name for pair in linking.pairs])
    if not count:
        return f"loads {names}, and imports nothing from it"
    return f"imports {count:,} symbol{'s' * (count != 1)} from {names}, and no change reaches it"


def _fewer(hits: Sequence[Hit]) -> tuple[Hit, ...]:
    """All that breaks it, and the first few doubts. Many users have the same words."""
    ordered = sorted(distinct(hits), key=lambda h: (-IMPACTS.index(h.impact), bool(h.strangers)))
    kept = ordered[: sum(hit.impact == "breaks" for hit in ordered) + _MOST_DOUBTS]
    if rest := ordered[len(kept) :]:
        strangers = rest[0].strangers
        kept.append(Hit("unknown", f"has {len(rest):,} more such doubts", strangers=strangers))
    return tuple(hit._replace(text=sys.intern(hit.text)) for hit in kept)
