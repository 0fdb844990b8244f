"""Measure `hetval impact` beside abicompat, which is run once for each of the same users.

abicompat comes from the PATH (Debian's abigail-tools). Both get two library files and no headers.
"""

import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from ci.benchmarks.diff import conda_library, generated
from ci.benchmarks.measure import HETVAL, measure
from hetval.binary.read import Reader
from hetval.cache import cache_dir
from hetval.ecosystems.conda.network import Network, file_in
from hetval.ecosystems.conda.solver import Solver, tool_environment
from hetval.ecosystems.conda.targets import unpacked_target

USERS = 100
FUNCTIONS = 1_000
_EACH = 'for user in "$1"/*; do abicompat "$user" "$2" "$3" >/dev/null; done; true'


def _published_users(package: str, pin: str, soname: str) -> Path:
    """The first binaries that link the library, from the smallest packages with that pin."""
    folder = cache_dir("benchmarks", f"users-of-{package}")
    records = [r for r in Solver().dependants(package) if pin in r.depends]
    for record in sorted(records, key=lambda record: (record.size, record.file_name)):
        if (count := len(list(folder.iterdir()))) == USERS:
            break
        with tempfile.TemporaryDirectory() as scratch:
            Network().download({(file := file_in(Path(scratch), record)): record})
            with unpacked_target(file) as target:
                read, files = Reader(), (path for path in target.files if not path.is_symlink())
                linking = [path for path in files if any(soname in b.needed for b in read(path))]
                for number, path in enumerate(linking[: USERS - count], count):
                    shutil.copy(path, folder / f"{number}-{path.name}")
    return folder


def _generated_users(library: Path, count: int) -> Path:
    """Stripped programs that each import 20 functions. Past the first hundred, they repeat."""
    folder = cache_dir("benchmarks", f"generated-users-{count}")
    gcc = tool_environment("benchmark-gcc", ["gcc 14.*"]) / "bin/gcc"
    for number in range(len(list(folder.iterdir())), count):
        user = folder / f"user{number}"
        if number >= USERS:
            user.hardlink_to(folder / f"user{number % USERS}")
            continue
        calls = "".join(f"f{n}();" for n in random.Random(number).sample(range(FUNCTIONS), 20))
        source = f"int {calls.replace(';', ',')} main(); int main() {{ {calls} }}"
        link = [f"-L{library.parent}", f"-l:{library.name}"]
        subprocess.run(
            [gcc, "-s", "-xc", "-", *link, "-o", user], input=source.encode(), check=True
        )
    return folder


def _row(name: str, old: Path, new: Path, users: Path) -> dict[str, str]:
    command = [*HETVAL, "impact", old, new, "--users", users]
    count = len(list(users.iterdir()))
    ours = measure(command, check=False)
    if ours.status not in (0, 1):
        raise RuntimeError(f"hetval could not judge {name}:\n{ours.output}")
    row = {"Library": name, "Users": f"{count:,}", "hetval, CPU seconds": f"{ours.cpu:.2f}"}
    row["Peak memory, MB"] = f"{ours.megabytes:.0f}"
    if count <= USERS and shutil.which("abicompat"):
        peer = measure(["sh", "-c", _EACH, "sh", users, old, new])
        row["abicompat"] = f"{peer.cpu:.1f} ({peer.cpu / ours.cpu:.0f}x)"
    print(*row.values(), sep="; ", file=sys.stderr, flush=True)
    return row


def _as_one_library(old: Path, new: Path) -> tuple[Path, Path]:
    """Copies under one name, which stands in for the SONAME that they lack."""
    sides = (cache_dir("benchmarks", "impact", side) / "libx.so" for side in ("old", "new"))
    return Path(shutil.copy(old, next(sides))), Path(shutil.copy(new, next(sides)))


def rows() -> list[dict[str, str]]:
    """CPU seconds of single runs, abicompat's with its ratio to ours."""
    name, *built = generated(FUNCTIONS)
    old, new = _as_one_library(*built)
    measure([*HETVAL, "impact", old, old, "--users", old])  # so that Python's bytecode is cached
    found = [_row(name, old, new, _generated_users(old, n)) for n in (USERS, 1_000, 10_000)]
    old, new = (conda_library(f"hdf5=={v} nompi*", "libhdf5.so") for v in ("1.14.3", "1.14.4"))
    users = _published_users("hdf5", "hdf5 >=1.14.3,<1.14.4.0a0", "libhdf5.so.310")
    return [*found, _row("libhdf5 1.14.3 to 1.14.4", old, new, users)]
