"""The site has upgraded its MPICH under a Spack package."""

import json

MPICH, SOLVER = "a" * 32, "b" * 32
EDGE = {"name": "mpich", "hash": MPICH, "parameters": {"deptypes": ["link"], "virtuals": ["mpi"]}}
NODES = [
    {"name": "solver", "version": "1.0", "hash": SOLVER, "dependencies": [EDGE]},
    {"name": "mpich", "version": "4.2.3", "hash": MPICH, "external": {"path": "SITE"}},
]

TOOLCHAIN = "gnu"
FILES = {
    "solver.c": "int solve(void) { return 0; }",
    "spec.json": json.dumps({"spec": {"nodes": NODES}}),
}
BUILD = """mkdir -p out/.spack out/lib site/include
gcc -shared -fPIC solver.c -o out/lib/libsolver.so"""
INSTALL = """sed "s|SITE|$PWD/site|" spec.json > out/.spack/spec.json
echo '#define MPICH_VERSION "%s"' > site/include/mpi.h"""
BROKEN = INSTALL % "4.3.0"
FIXED = INSTALL % "4.2.3"
SEVERITY = "warning"
EXPECT = ["mpich was recorded as 4.2.3, and is now 4.3.0", "in solver@1.0/bbbbbbb", "packages.yaml"]
