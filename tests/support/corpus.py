"""Old and new libraries, built from the descriptions in pairs/."""

import re
import shutil
import tomllib
from dataclasses import dataclass
from pathlib import Path

SUFFIXES = {"c": "c", "cxx": "cpp", "fortran": "f90"}
GNU = {"c": "gcc", "cxx": "g++", "fortran": "gfortran -ffree-line-length-none"}
CLANG = {"c": "clang", "cxx": "clang++"}


@dataclass(frozen=True)
class Pair:
    name: str
    language: str
    source: str
    breaks: bool = False
    header: str = ""
    private: str = ""  # a header that is not installed
    script: str = ""  # a version script
    soname: str = "libx.so.1"
    flags: str = ""
    support: str = ""  # what the program needs besides the header
    main: str = ""
    says: str = ""
    change: str = ""
    needs: str = ""  # "dwarf", "headers" or "no headers", if only that shows the truth
    slow: bool = False

    def build(self, tools, folder, new, compilers=GNU, flags="-g -O2"):
        """Install one release under `folder`, and return its library."""

        def pick(text):
            return re.sub(r"«([^|»]*)\|([^»]*)»", r"\2" if new else r"\1", text) + "\n"

        build = folder.with_name(f"{folder.name}-build")
        for path in (folder / "lib", folder / "include", build):
            path.mkdir(parents=True)
        includes = ""
        for text, path in ((self.header, folder / "include/x.h"), (self.private, build / "db.h")):
            if text:
                path.write_text(pick(text))
                includes += f'#include "{path.name}"\n'
        source, soname = f"x.{SUFFIXES[self.language]}", pick(self.soname).strip()
        (build / source).write_text(includes + pick(self.source))
        flags += f" {pick(self.flags).strip()} -I'{folder}/include' -Wl,-soname,{soname}"
        if self.script:
            (build / "x.map").write_text(pick(self.script))
            flags += " -Wl,--version-script=x.map"
        if self.language == "fortran":
            flags += f" -J'{folder}/include'"
        library = folder / "lib" / soname
        tools.run(
            f"{compilers[self.language]} -shared -fPIC {source} {flags} -o '{library}'", build
        )
        return library

    def program_status(self, tools, old, new):
        """The exit status of a program built against `old`, with each library."""
        folder, source = old.parents[2], f"main.{SUFFIXES[self.language]}"
        include = '#include "x.h"\n' if self.header else ""
        text = f"{include}{self.support}\nint main(void) {{ {self.main} }}\n"
        (folder / source).write_text(f"{self.main}\nend\n" if self.language == "fortran" else text)
        include_path = old.parents[1] / "include"
        pic = "-fPIC" if "const" in self.name else ""  # a copy relocation would be writable
        tools.run(f"{GNU[self.language]} {source} {pic} -I'{include_path}' '{old}' -o main", folder)
        return [
            tools.run(["./main"], folder, False, {"LD_LIBRARY_PATH": str(path.parent)}).returncode
            for path in (old, new)
        ]


def stripped(tools, library):
    """A copy of a library's prefix without debug information."""
    prefix = library.parents[1]
    copy = shutil.copytree(prefix, prefix.with_name(f"{prefix.name}-stripped"))
    tools.run(["strip", copy / "lib" / library.name])
    return copy


def load_pairs():
    pairs = []
    for path in sorted(Path(__file__).with_name("pairs").glob("*.toml")):
        language, _, kind = path.stem.partition("-")
        for name, fields in tomllib.loads(path.read_text(encoding="utf-8")).items():
            pairs.append(Pair(f"{language}-{name}", language, breaks=kind == "breaking", **fields))
    return pairs
