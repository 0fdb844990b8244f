"""One seed's two releases, and how they are built."""

import copy
import random
from dataclasses import dataclass

from tests.support.generated.interfaces import c_draw, c_edits, fortran, fortran_edits
from tests.support.generated.interfaces.edits import CUSTOMARY, RISKY, SAFE, make_one, shuffled
from tests.support.generated.interfaces.names import Names
from tests.support.toolchains import toolchain

COMPILERS = {"c": "gcc", "cc": "g++", "f90": "gfortran -ffree-line-length-none -fno-range-check"}
# The tests' wrapper of the linker would double a case's cost.
_PLAIN_LINKER = {"COMPILER_PATH": "/dev/null"}


@dataclass
class Case:
    seed: int
    old: object
    new: object
    names: Names
    edits: list
    risky: bool  # the first edit may break the old program
    headers: bool  # or Fortran's modules: whether they are shipped
    dwarf: str  # the option that asks for it, if any

    def __str__(self):
        shipped = [self.old.suffix, *["headers"] * self.headers, self.dwarf]
        return f"{', '.join(self.edits)} ({' '.join(shipped).strip()})"

    def spelling(self, renamed):
        rng = random.Random(f"{self.seed} {renamed}")
        share = 1 if renamed else rng.choice([0, 0.3])
        return self.names.spelling(rng, share, letter_first=self.old.suffix == "f90")

    def build(self, folder, spell):
        """The releases `old` and `new`."""
        for side, api in (("old", self.old), ("new", self.new)):
            files = {f"{self._include}/{name}": text for name, text in api.headers().items()}
            files |= {f"src/{name}": text for name, text in api.sources().items()}
            for name, text in files.items():
                _write(folder / "work" / side / spell(name), spell(text))
            for made in (folder / side / "lib", folder / "work" / side / self._include):
                made.mkdir(parents=True, exist_ok=True)
            options = f"{self.dwarf} -shared -fPIC -nodefaultlibs -Wl,-soname,libx.so.1"
            options += f" -{'J' if api.suffix == 'f90' else 'I'}{self._include}"
            options += " -Wl,--version-script=src/lib.map" * bool(api.version)
            output = f"src/lib.{api.suffix} -o ../../{side}/lib/libx.so.1"
            self.compile(folder / "work" / side, f"{options} {output}")
            if self.headers:
                (folder / "work" / side / "include").rename(folder / side / "include")

    def build_program(self, folder, spell):
        """The program `work/app`, against the old release."""
        source = f"app.{self.old.suffix}"
        _write(folder / "work/old" / source, spell(self.old.program()))
        library = "-Isrc -I../../old/include -L../../old/lib -l:libx.so.1"
        self.compile(folder / "work/old", f"{source} {library} -o ../app")

    @property
    def _include(self):
        return "include" if self.headers else "src"

    def compile(self, folder, arguments):
        command = f"{COMPILERS[self.old.suffix]} -w -pipe -fno-use-linker-plugin {arguments}"
        toolchain("gnu").run(command.split(), folder, env=_PLAIN_LINKER)


def draw_case(seed):
    rng = random.Random(seed)
    language = rng.choices(list(COMPILERS), (7, 9, 4))[0]
    headers = rng.random() < 0.55
    dwarf = rng.choice(["-g", "-gdwarf-4"]) * (rng.random() < (0.5 if headers else 0.85))
    edits = fortran_edits.EDITS if language == "f90" else c_edits.EDITS
    risky = rng.random() < 0.6
    # A break has only safe edits beside it, so that no other's warning can pass for its own.
    kinds, others = ([RISKY], [SAFE]) if risky else ([SAFE, CUSTOMARY],) * 2
    # The edit comes first, so that one which few interfaces allow is made as often as any.
    for first in (edit for edit in shuffled(edits.of(kinds), rng) for _ in range(12)):
        names = Names()
        draw = (
            fortran.Draw(rng, names)
            if language == "f90"
            else c_draw.Draw(rng, names, language == "cc")
        )
        # DWARF holds no macros and no module's parameters, so with it alone they stay.
        if first.targets(old := draw.api(macros_show=headers or not dwarf)):
            break
    new, done = copy.deepcopy(old), set()
    choices = [[first], *[edits.of(others)] * rng.randint(0, 2)]
    made = [said for among in choices if (said := make_one(among, new, draw, done))]
    return Case(seed, old, new, names, made, risky, headers, dwarf)


def _write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
