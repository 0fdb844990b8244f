"""A recipe's `run_exports` with another pin.

The packager's own text is edited, because one build's rendered exports lack the selectors and
variables that give each variant its own. Only the bounds of the package's pin change.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hetval.analysis.loading.specs import spec_name
from hetval.ecosystems.conda.packager import RECIPE_YAML, packager_for
from hetval.ecosystems.conda.run_exports import KINDS, Exports
from hetval.model.release import Advice

_KEY = re.compile(r"( *(?:- +)?)run_exports *:")
_COMMENT = re.compile(r"(?:^|\s)#.*|\{#.*?#\}")
_WORD = r"(?:\$?\{\{[^{}]*\}\}|[\w.*+-])++"  # of a spec, with any expressions in it
_BOUND = rf"[<>=~!]* *{_WORD}(?:!{_WORD})?"
_GLOB = rf"(?: +(?P<glob>{_WORD}))?"
_CALL = re.compile(rf"\$?\{{\{{-? *pin_subpackage *\((?P<arguments>.*?)\) *-?\}}\}}{_GLOB}")
_SPEC = re.compile(
    rf"(?:- |: |\[|, ) *(?P<entry>(?P<quote>[\"']?)(?P<name>{_WORD})"
    rf"(?: *(?P<version>{_BOUND}(?:(?:\||,(?= *[<>=~!])) *{_BOUND})*){_GLOB})?(?P=quote))"
    r"(?= *(?:[,\]}]|$))"
)
_ARGUMENT = re.compile(r"""(?:"[^"]*"|'[^']*'|\([^()]*\)|[^,])+""")
_EXPRESSION = re.compile(r"\$?\{\{ *(.*?) *\}\}")
# What a build string has before its hash or its number.
_BUILD_STRING = re.compile(
    r"""\bstring: *["']?(.*?\}\}.*?_)"""
    r"""(?:h?\$?\{\{ *(?:PKG_|(?:hash|build|build_number|number) *\})|\d+\b)"""
)
_SETTING = re.compile(
    r"""^\s*(?:\{%-?\s*set\s+(\w+)\s*=|(\w+):)\s*["']?([\w.+-]*)["']?\s*(?:-?%\}|$)""", re.MULTILINE
)


class RecipeText(NamedTuple):
    """A recipe as its packager wrote it."""

    name: str  # meta.yaml or recipe.yaml
    text: str


def advise(
    package: str, recipe: RecipeText, exports: Exports, parts: int, rendered_by: str
) -> Advice:
    """The pin that holds `parts` numbers, or the exact build for 0, in the recipe's own words.

    Where the recipe has no pin to edit, the section is written from the `exports` of a build.
    """
    editor = _Editor(package, recipe, parts)
    kinds = {kind: list(exports[kind]) for kind in KINDS if exports.get(kind)}
    pinned = any(spec_name(spec) == package for specs in kinds.values() for spec in specs)
    if advice := editor.edit(recipe.text, pinned):
        return advice
    if not pinned:
        kinds.setdefault("weak", []).append(package)
    advice = editor.edit(_section(kinds, recipe.name), True)
    assert advice
    return advice._replace(line=None, rendered_by=rendered_by if any(exports.values()) else "")


def variant_entry(package: str, recipe: str) -> str:
    """The entry that keeps users to a build's variant, if one build string puts it first."""
    heads = set(_BUILD_STRING.findall(_COMMENT.sub("", recipe)))
    return f"{package} * {heads.pop()}*" if len(heads) == 1 else ""


def _section(kinds: Exports, recipe: str) -> str:
    if list(kinds) == ["weak"]:
        return "run_exports:\n" + "".join(f"  - {spec}\n" for spec in kinds["weak"])
    text = "run_exports:\n"
    for kind, specs in kinds.items():
        key = kind.replace("constrains", "constraints") if recipe == "recipe.yaml" else kind
        text += f"  {key}:\n" + "".join(f"    - {spec}\n" for spec in specs)
    return text


def _sections(lines: list[str]) -> Iterator[range]:
    """The lines of each `run_exports`. Jinja's statements and comments may stand at any depth."""
    for start, line in enumerate(lines):
        if not (key := _KEY.match(line)):
            continue
        depth, end, opened = len(key[1]), start + 1, 0
        for at, text in enumerate(lines[start + 1 :], start + 1):
            indent, word = len(text) - len(text.lstrip()), text.strip()
            closes = len(re.findall(r"\{%-?\s*end(?:if|for)", word))
            opened += len(re.findall(r"\{%-?\s*(?:if|for)\b", word)) - closes
            aside = not word or word.startswith(("#", "{#", "{%"))
            inside = indent > depth or (indent == depth and word.startswith("- "))
            if opened < 0 or not (aside or inside):
                break
            if not opened and (closes or not aside):
                end = at + 1
        yield range(start, end)


class _Entry(NamedTuple):
    """An entry that may be the package's pin."""

    doubt: tuple[bool, bool]  # it bounds no version; its name has a variable of unknown value
    at: int
    span: tuple[int, int]
    repinned: str


class _Editor:
    def __init__(self, package: str, recipe: RecipeText, parts: int):
        self._package, self._parts, self._name = package, parts, recipe.name
        self._rattler = packager_for(recipe.name) is RECIPE_YAML
        # `name:` is a variable only in recipe.yaml's `context`, which comes first.
        found = reversed(_SETTING.findall(recipe.text.replace("\r", "")))
        self._values = {a or b: value for a, b, value in found if a or (self._rattler and value)}

    def edit(self, text: str, pinned: bool) -> Advice | None:
        """An entry of unknown name counts only if the package is known to be `pinned`."""
        lines = text.splitlines()
        sections = list(_sections(lines))
        entries = [e for section in sections for at in section for e in self._entries(lines, at)]
        if not (entries := [entry for entry in entries if pinned or not entry.doubt[1]]):
            return None
        least = min(entry.doubt for entry in entries)
        chosen = [entry for entry in entries if entry.doubt == least]
        for _, at, (start, end), repinned in reversed(chosen):
            lines[at] = lines[at][:start] + repinned + lines[at][end:]
        edited = (s for s in sections if any(entry.at in s for entry in chosen))
        texts = dict.fromkeys(_dedented(lines[s.start : s.stop]) for s in edited)
        return Advice(self._name, chosen[0].repinned, tuple(texts), chosen[0].at + 1)

    def _entries(self, lines: list[str], at: int) -> Iterator[_Entry]:
        line = _COMMENT.sub(lambda comment: " " * len(comment[0]), lines[at])
        if re.match(r"\s*(\{%.*%\}\s*$|- if:)", line):
            return
        for call in _CALL.finditer(line):
            name, *arguments = (text.strip() for text in _ARGUMENT.findall(call["arguments"]))
            if (guessed := self._names_it(name)) is not None:
                repinned = self._call(name, arguments, call["glob"])
                yield _Entry((False, guessed), at, call.span(), repinned)
        for spec in () if "pin_subpackage" in line else _SPEC.finditer(line):
            if (guessed := self._names_it(name := _as_expression(spec["name"]))) is not None:
                glob = spec["glob"]
                repinned = self._call(name, [], None if glob == "*" else glob)
                unbounded = spec["version"] in (None, "*")
                yield _Entry((unbounded, guessed), at, spec.span("entry"), repinned)

    def _names_it(self, expression: str) -> bool | None:
        """`None` if it is another package's name; true if it is this one's only for some value."""
        pattern = ""
        for literal, variable in re.findall(r"""["']([^"']*)["']|\|\s*\w+|(\w+)""", expression):
            known = self._values.get(variable) if variable else literal
            pattern += ".*" if known is None else re.escape(known.lower())
        return ".*" in pattern if re.fullmatch(pattern, self._package) else None

    def _call(self, name: str, arguments: list[str], glob: str | None) -> str:
        lower, upper = ("lower_bound", "upper_bound") if self._rattler else ("min_pin", "max_pin")
        named: dict[str, str] = {}
        for argument, position in zip(arguments, (lower, upper, "exact", ""), strict=False):
            keyword = re.fullmatch(r"(\w+) *=(?!=) *(.*)", argument)
            named[keyword[1] if keyword else position] = keyword[2] if keyword else argument
        if not self._parts:  # it names the build itself
            named, glob = {"exact": "True"}, None
        else:
            quote = '"' if '"' in name + named.get(upper, "") else "'"
            named.pop("exact", None)
            named[upper] = f"{quote}{'.'.join('x' * self._parts)}{quote}"
            # A shorter lower bound would admit the releases before a break.
            if re.fullmatch(rf"(?i)none|.(x\.?){{0,{self._parts - 1}}}.", named.get(lower, "-")):
                del named[lower]
        if glob and self._rattler:  # there a call is the whole entry
            named["build"], glob = _as_expression(glob), None
        call = ", ".join([name, *(f"{key}={value}" for key, value in named.items())])
        return f"{'$' * self._rattler}{{{{ pin_subpackage({call}) }}}} {glob or ''}".rstrip()


def _as_expression(text: str) -> str:
    """`mpi ~ '_*'` for `{{ mpi }}_*`."""
    pieces = _EXPRESSION.split(text)
    pieces[0::2] = [literal and f"'{literal}'" for literal in pieces[0::2]]
    pieces[1::2] = [code if code.isidentifier() else f"({code})" for code in pieces[1::2]]
    return " ~ ".join(filter(None, pieces))


def _dedented(lines: list[str]) -> str:
    """With the key at the margin."""
    head, _, rest = lines[0].partition("run_exports")
    body = (re.sub(rf"^ {{0,{len(head)}}}", "", line) for line in lines[1:])
    return "\n".join([f"run_exports{rest}", *body])
