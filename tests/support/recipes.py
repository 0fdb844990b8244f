"""Small conda recipes for the tests. They use the system's `cc`, so a build takes seconds."""

import platform
import textwrap

GLIBC = f"__glibc >={platform.libc_ver()[1]}"  # what the system's `cc` links against
# A variant that names an MPI must use one. A weak reference does, without one being installed.
USES_MPI = "int MPI_Init() __attribute__((weak));\nvoid *leaf_mpi = MPI_Init;\n"

LIBRARY = """
package: {name: leaf, version: "1.0"}
source:
  path: src
build:
  number: {{ 1 if mpi == "nompi" else 0 }}
  string: {{ mpi }}_h{{ PKG_HASH }}_{{ PKG_BUILDNUM }}
  run_exports:
    - leaf 1.* {{ mpi }}_*
  script: mkdir -p $PREFIX/lib && cc -shared -fPIC *.c -o $PREFIX/lib/libleaf.so
test:
  commands:
    - test -f $PREFIX/lib/libleaf.so
"""

PROGRAM = """
package: {name: stem, version: "1.0"}
source:
  path: src
build:
  string: {{ mpi }}_h{{ PKG_HASH }}_0
  script:
    - mkdir -p $PREFIX/bin
    - cc stem.c -L$PREFIX/lib -lleaf -Wl,-rpath,$PREFIX/lib -o $PREFIX/bin/stem
requirements:
  host:
    - leaf 1.* {{ mpi }}_*
  run:
    - GLIBC
test:
  commands:
    - stem
"""


def write(folder, files):
    """Create files, given as {relative path: text}, and return the folder."""
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
    return folder


def leaf_and_stem(folder, mpis=("nompi", "mpich")):
    """A library and a program that needs it, in one variant for each MPI named."""
    return write(
        folder,
        {
            "conda_build_config.yaml": "mpi:\n" + "".join(f"  - {mpi}\n" for mpi in mpis),
            "leaf/meta.yaml": LIBRARY,
            "leaf/src/leaf.c": "int leaf(void) { return 0; }\n",
            "leaf/src/mpi.c": USES_MPI,
            "stem/meta.yaml": PROGRAM.replace("GLIBC", GLIBC),
            "stem/src/stem.c": "int leaf(void);\nint main(void) { return leaf(); }\n",
        },
    )
