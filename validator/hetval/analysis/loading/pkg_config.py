"""The libraries that a package's pkg-config files have consumers link together."""

import re

from hetval.analysis.loading.roles import related
from hetval.knowledge.providers import library_stem
from hetval.model.binary import Binary
from hetval.model.scene import Scene


def companions(scene: Scene, library: Binary) -> list[Binary]:
    """Those of its own package that whoever links it through pkg-config links too."""
    texts = {file.path.stem: file.text for file in scene.build_files if file.kind == "pkg-config"}
    own = f"-l{library_stem(library.name)}"
    names = [name for name, text in texts.items() if own in _words(text, "Libs")]
    for name in names:
        names += set(_words(texts[name], "Requires")) & texts.keys() - set(names)
    flags = {word for name in names for word in _words(texts[name], "Libs")} - {own}
    beside = {
        other: f"-l{library_stem(other.name)}"
        for other in (scene.binaries if flags else ())
        if other.kind == "library" and other.path.parent == library.path.parent
        if other is not library and related(scene, other, library)
    }
    # A name that is no library's own is a link, which may lead to any of them.
    links = (library.path.with_name(f"lib{flag[2:]}.so") for flag in flags - set(beside.values()))
    any_of_them = any(link in scene.target.files for link in links)
    return [other for other, flag in beside.items() if any_of_them or flag in flags]


def _words(text: str, key: str) -> list[str]:
    """The names and `-l` flags of one field."""
    value = " ".join(re.findall(rf"(?m)^{key}:(.*)", text))
    return re.findall(r"(?<![^\s,])(?:-l)?\w[\w.+-]*", value)
