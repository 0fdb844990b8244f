"""spack.yaml as text: what can be told without Spack, and what must be told before it starts."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hetval import yamlfile
from hetval.errors import InputError

FILE_NAME = "spack.yaml"
MOST_SPECS = 2000


def find_manifest(recipes: Path) -> Path:
    """The spack.yaml that `recipes` is or holds."""
    file = recipes if recipes.name == FILE_NAME else recipes / FILE_NAME
    if not file.is_file():
        raise InputError(f"{file} does not exist; name the folder that holds the Spack environment")
    return file.absolute()


class Manifest:
    """A spack.yaml that is well formed and whose matrix is within the limit."""

    def __init__(self, file: Path):
        document = yamlfile.load(file, strings=True)
        if not isinstance(document, dict) or not isinstance(document.get("spack"), dict):
            raise InputError(f"{file}: expected a mapping under the key `spack`")
        self.file = file
        self.data = document["spack"]
        self.conditional = ""  # the specs defined under a `when:`, as one text
        self.excluded = ""  # likewise those under an `exclude:`
        self.toolchains = self.data.get("toolchains") or {}
        if not isinstance(self.toolchains, dict):
            raise InputError(f"{file}: `toolchains` must be a mapping")
        self._lists: dict[str, list[str]] = {}
        try:
            for definition in self.data.get("definitions") or ():
                for name in set(definition) - {"when"}:
                    specs = self._expand(definition[name])
                    self._lists.setdefault(name, []).extend(specs)
                    self._refuse_over_limit(len(self._lists[name]))
                    self.conditional += " ".join(specs) if "when" in definition else ""
            self.specs = self._expand(self.data.get("specs") or ())  # with those it excludes
        except (TypeError, KeyError, AttributeError) as error:
            raise InputError(f"{file}: `definitions` and `specs` must be lists of specs") from error

    def _expand(self, items: Any) -> list[str]:
        if isinstance(items, str):
            raise TypeError(items)
        specs: list[str] = []
        for item in items:
            specs += self._specs(item)
            self._refuse_over_limit(len(specs))
        return specs

    def _specs(self, item: Any) -> Iterator[str]:
        if isinstance(item, dict) and "matrix" in item:
            rows = [self._expand(row) for row in item["matrix"]]
            self.excluded += " ".join(item.get("exclude") or ())
            self._refuse_over_limit(math.prod(map(len, rows)))
            # Cut, because definitions that repeat each other double a spec at each step.
            yield from (" ".join(cell)[: 1 << 12] for cell in itertools.product(*rows))
        elif isinstance(item, dict):  # a group
            yield from self._expand(item["specs"])
        elif item.startswith("$"):
            name = item[1:].lstrip("^%")
            sigil = item[1:].removesuffix(name)
            yield from (sigil + spec for spec in self._lists.get(name, [item]))
        else:
            yield item

    def _refuse_over_limit(self, count: int) -> None:
        if count > MOST_SPECS:
            raise InputError(f"{self.file}: the matrix is over the limit of {MOST_SPECS:,} specs")
