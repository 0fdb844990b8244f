"""A package's public headers, and what their text alone tells."""

import re
from collections import Counter
from collections.abc import Iterable, Set
from functools import cached_property
from itertools import accumulate
from pathlib import Path

from hetval import patterns
from hetval.groups import group, reachable

SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".h++", ".H", ".cuh")
_FRAGMENTS = (".inc", ".inl", ".ipp", ".tcc", ".tpp", ".txx", ".icc", ".def")  # only ever included
WORD = patterns.lazy(r"[A-Za-z_]\w*")
_TO_SPACES = {code: " " for code in range(128) if not chr(code).isalnum() and chr(code) != "_"}
_COMMENT = patterns.lazy(r'("(?:\\.|[^"\\\n])*+")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_INCLUDE = patterns.lazy(r'^[ \t]*#[ \t]*include[ \t]*[<"](?:[^>"\n]*/)?([^>"\n]+)', re.MULTILINE)
_INSTANTIATION = patterns.lazy(r"\bextern\s+template\b[^;<]{0,200}?(\w+)\s*<")
_PARAMETER = patterns.lazy(r"[(,]\s*(?:const\s+)?(?:enum\s+)?(\w+)[\s*&]+\w+\s*[,)]")
_FORTRAN = patterns.lazy(
    r"^[ \t]*(![ \t]|!$|integer\b[ *(,]|parameter *\(|interface$)", re.I | re.M
)
_CALLED = patterns.lazy(r"\b(\w++)(?=\s*+\)?\s*+\()")
_MACRO = patterns.lazy(r"^[ \t]*#[ \t]*define[ \t]+(\w++)(?!\()(.*)", re.MULTILINE)
BODY = patterns.lazy(
    r"\b(?:struct|class|union|enum)\b[^;{}()<>,:]{0,200}?\b(?!final\b)(\w++)\s*+(?:final\s*+)?"
    r"(?::(?!:)[^;{}()]{0,400}+)?\{"
)
_NOT_A_DEFINITION = patterns.lazy(r"^[ \t]*#(?![ \t]*define\b).*", re.MULTILINE)
_GUARD = patterns.lazy(r"^[ \t]*(#[ \t]*(include|define|pragma)|struct|class|namespace)\b", re.M)
_PRIVATE_FOLDERS = {"private", "internal", "impl", "detail", "details"}


def words_in(text: str) -> set[str]:
    """Its identifiers. Splitting is faster than the pattern, and most words recur."""
    return set(WORD.findall(" ".join(set(text.translate(_TO_SPACES).split()))))


def is_header(path: Path, root: Path | None = None) -> bool:
    """Whether a file is named as C and C++ headers are, or may be in `root`'s include folder."""
    if path.suffix in SUFFIXES:
        return True
    if not root or path.suffix not in ("", *_FRAGMENTS) or "include" not in path.parts:
        return False
    return "include" in path.parts[len(root.parts) - 1 : -1] and path.name[0] != "."


class Headers:
    """The headers that programs include, and those that these include in turn."""

    def __init__(self, files: Iterable[Path], root: Path):
        self._root = root
        texts = {path: _code(path) for path in sorted(files) if path.is_file()}
        self._texts = {path: text for path, text in texts.items() if _is_c(path, text)}
        self._includes = {path: set(_INCLUDE.findall(text)) for path, text in self._texts.items()}
        self._splittable: dict[str, bool] = {}

    @cached_property
    def entry_points(self) -> list[Path]:
        """What a program might include. Those that no other header includes come first."""
        included = {name for names in self._includes.values() for name in names}
        whole = [path for path in self._texts if path.suffix not in _FRAGMENTS]
        public = [path for path in whole if _PRIVATE_FOLDERS.isdisjoint(self._folders(path))]
        return sorted(public or whole, key=lambda path: (path.name in included, len(path.parts)))

    @cached_property
    def visible(self) -> frozenset[str]:
        """The names of all the files that programs see, other packages' too."""
        names = {path.name for path in self.entry_points}
        while True:
            reached = [found for path, found in self._includes.items() if path.name in names]
            if (more := names.union(*reached)) == names:
                return frozenset(names)
            names = more

    @cached_property
    def words(self) -> frozenset[str]:
        """Every identifier, whatever the conditions around it."""
        return frozenset().union(*self._words_in.values())

    @cached_property
    def _words_in(self) -> dict[Path, set[str]]:
        return {path: words_in(text) for path, text in self._texts.items()}

    @cached_property
    def hidden(self) -> dict[Path, set[str]]:
        """The headers that no public one includes, with the identifiers that only such have."""
        hidden = [path for path in self._texts if path.name not in self.visible]
        words = self._words_in if hidden else {}
        public = {word for path in words.keys() - set(hidden) for word in words[path]}
        return {path: words[path] - public for path in hidden if path.suffix not in _FRAGMENTS}

    @cached_property
    def called(self) -> frozenset[str]:
        """The identifiers that stand before a bracket, as a function's name does."""
        return frozenset(word for text in self._texts.values() for word in _CALLED.findall(text))

    @cached_property
    def names(self) -> frozenset[str]:
        """The names of the package's own headers."""
        return frozenset(path.name for path in self._texts)

    @cached_property
    def macros(self) -> dict[str, str]:
        """The text of each macro that takes no arguments, whatever the conditions around it."""
        return dict(found for text in self._texts.values() for found in _MACRO.findall(text))

    @cached_property
    def text(self) -> str:
        """All of them, without comments."""
        return "\n".join(self._texts.values())

    def public_texts(self) -> list[str]:
        """Each that programs see, without comments."""
        return [text for path, text in self._texts.items() if path.name in self.visible]

    def text_about(self, symbols: Set[str]) -> str:
        """Those that name one of these C symbols, and all that they include."""
        by_name = group(self._texts, lambda path: path.name)
        found = (path for path, words in self._words_in.items() if not symbols.isdisjoint(words))
        paths = reachable(
            found, lambda p: (x for n in self._includes[p] for x in by_name.get(n, ()))
        )
        return "\n".join(self._texts[path] for path in paths)

    def sure_macros(self, files: Iterable[Path]) -> dict[str, str]:
        """Those that these files define in one way only, which takes no compiler to tell."""
        found = {item for path in files for item in _MACRO.findall(self._texts[path])}
        ways = Counter(name for name, _ in found)
        return {name: text for name, text in found if ways[name] == 1}

    @cached_property
    def defined(self) -> frozenset[str]:
        """The records and enums that have a body where programs see it, under any condition."""
        return frozenset(name for text in self.public_texts() for name in BODY.findall(text))

    @cached_property
    def unconditional(self) -> str:
        """All the text with its macros, and without any other directive."""
        return _NOT_A_DEFINITION.sub("", self.text)

    def may_paste(self, name: str) -> bool:
        """Whether a macro could make a name of up to four of the headers' words and numbers."""
        if name not in self._splittable:
            self._splittable[name] = self._pastes and self._splits(name[:200], 4)
        return self._splittable[name]

    def _splits(self, rest: str, pieces: int) -> bool:
        if not rest or rest in self.words or rest.isdigit():
            return True
        words = self.words
        for at, head in enumerate(accumulate(rest[:-1] if pieces > 1 else ""), 1):
            if (head in words or head.isdigit()) and self._splits(rest[at:], pieces - 1):
                return True
        return False

    @cached_property
    def _pastes(self) -> bool:
        return any("##" in text for text in self._texts.values())

    @cached_property
    def instantiated(self) -> frozenset[str]:
        """The templates that are declared `extern`, so that programs rely on the library's."""
        found = (_INSTANTIATION.findall(text) for text in self._texts.values())
        return frozenset(name for names in found for name in names)

    @cached_property
    def parameter_types(self) -> frozenset[str]:
        """The names that start a parameter's declaration."""
        return frozenset(name for text in self._texts.values() for name in _PARAMETER.findall(text))

    @cached_property
    def search_path(self) -> tuple[list[Path], list[Path]]:
        """The folders that users put on the include path, and those that they might."""
        folders = list(dict.fromkeys(path.parent for path in self._texts))
        above = [up for path in folders for up in (path, *path.parents) if up.name == "include"]
        parents = [path.parent for path in folders if path.parent.is_relative_to(self._root)]
        usual = list(dict.fromkeys(path for path in above if path.is_relative_to(self._root)))
        return usual, [path for path in dict.fromkeys(folders + parents) if path not in usual]

    def _folders(self, path: Path) -> tuple[str, ...]:
        return path.relative_to(self._root).parts[:-1] if path.is_relative_to(self._root) else ()


def _code(path: Path) -> str:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    return _COMMENT.sub(r"\1 ", text.replace("\\\n", ""))


def _is_c(path: Path, text: str) -> bool:
    """Not Fortran, nor a README, nor a file without a suffix that only includes another."""
    if not path.suffix:
        return ";" in text and _GUARD.search(text) is not None
    return not _FORTRAN.search(text) or text.count(";\n") * 20 >= text.count("\n")
