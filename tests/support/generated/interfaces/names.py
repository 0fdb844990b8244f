"""Identifiers. A case is written with placeholders, so that it can be spelled in many ways."""

import re

_HIDDEN = "{}_impl {}_private {}_internal {}_detail {}_priv _{} __{} "
# Names that a heuristic might trust. `{}` is the name's stem.
SUGGESTIVE = {
    "member": "pad pad_h padding __pad0 reserved reserved1 {}_reserved unused _unused spare dummy "
    "private_data priv impl internal opaque field_mask comp_mask size struct_size version",
    "type": _HIDDEN + "{}_state {}_ctx {}_handle {}_params",
    "symbol": _HIDDEN + "{}_unused {}_test {}_create {}_free {}_",
    "constant": "{}_END {}_COUNT {}_MAX {}_LAST NUM_{} {}_SIZE {}_SENTINEL {}_RESERVED {}_UNUSED "
    "{}_PRIVATE {}_INTERNAL _{}",
    "header": "{}_int {}_internal {}_private {}_impl {}_p detail/{} internal/{} private/{}",
    "namespace": "detail internal impl priv __{}",
    "version": "{}_PRIVATE {}_INTERNAL {}_EXPERIMENTAL {}_PLUGIN_1",
}
_PLACEHOLDER = re.compile(r"@(\d+)@")


class Names:
    def __init__(self):
        self._drawn = []

    def new(self, kind, family=None, form=None):
        """A placeholder. Names of one `family` share a stem; a `form` holds in any spelling."""
        self._drawn.append((kind, family, form))
        return f"@{len(self._drawn) - 1}@"

    def spelling(self, rng, suggestive, letter_first=False):
        """A function that spells a text, with about that share of suggestive names."""
        spelled, stems, taken = {}, {}, set()
        for index, (kind, family, fixed) in sorted(
            enumerate(self._drawn), key=lambda d: not d[1][2]
        ):
            stem = stems.setdefault(family or index, _word(rng))
            plain = f"{{}}_{_word(rng)}" if family else "{}"
            form = rng.choice(SUGGESTIVE[kind].split()) if rng.random() < suggestive else plain
            name = (fixed or form).format(stem).lstrip("_" if letter_first else "")
            while not fixed and name.lower() in taken:
                name += str(rng.randrange(10))
            taken.add(name.lower())
            spelled[index] = name.upper() if kind in ("constant", "version") else name
        return lambda text: _PLACEHOLDER.sub(lambda found: spelled[int(found[1])], text)


def number(placeholder):
    return int(placeholder.strip("@"))


def _word(rng):
    return "".join(map(rng.choice, ("bdfgklmnprstv", "aeiou", "bdfgklmnprstv", "aiou", "kz")))
