"""Solve real matrices with hetsolve and with PETSc, by the same method and preconditioner.

Usage: python -m ci.benchmarks.matrices PREFIX FOLDER

FOLDER holds .mtx or .mtx.gz files. Both solvers run on one thread, from x = 0, on b = A times a
random vector. A time covers the preconditioner and the solve, not loading the matrix. A system is
solved if SciPy finds the true residual within the tolerance. It needs petsc4py and SciPy.
"""

import argparse
import ctypes
import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ci.benchmarks.solver import METHODS, Hetsolve, Report

TOLERANCE = 1e-8
LIMIT = 10_000
REPEATS = 5
PRECONDITIONERS = {"jacobi": 0, "ilu": 1, "ic": 2}
PETSC_NAMES = {"bicgstab": "bcgs", "ic": "icc"}
GENERAL = [(method, kind) for method in ("gmres", "bicgstab") for kind in ("jacobi", "ilu")]
SYMMETRIC = [("cg", "jacobi"), ("cg", "ic")]


@dataclass(frozen=True)
class System:
    """What both solvers are given."""

    matrix: Any
    b: Any
    method: str
    preconditioner: str

    def solved_by(self, x: Any) -> bool:
        """Whether the true residual is within the tolerance, give or take its own rounding."""
        from numpy.linalg import norm

        return bool(norm(self.b - self.matrix @ x) <= 1.01 * TOLERANCE * norm(self.b))


@dataclass(frozen=True)
class Outcome:
    """One solve."""

    solved: bool
    iterations: int
    seconds: float

    def __str__(self) -> str:
        time_taken = f"{self.seconds * 1e3:.2f} ms" if self.solved else "failed"
        return f"{self.iterations:7}{time_taken:>12}"


def with_hetsolve(library: ctypes.CDLL, system: System) -> Outcome:
    """Solve with a new solver, which has no factors yet."""
    ours = Hetsolve(library, "cpu", 1, system.matrix)
    kind = PRECONDITIONERS[system.preconditioner]
    ours.expect(library.hetsolve_set_preconditioner(ours.solver, kind))
    x, report = 0 * system.b, Report()
    settings = (METHODS[system.method], ctypes.c_double(TOLERANCE), LIMIT)
    vectors = (system.b.ctypes, x.ctypes, ctypes.byref(report))
    start = time.process_time()
    library.hetsolve_solve(ours.solver, *settings, *vectors)
    seconds = time.process_time() - start
    library.hetsolve_destroy(ours.solver)
    return Outcome(system.solved_by(x), report.iterations, seconds)


def with_petsc(system: System) -> Outcome:
    """PETSc's defaults, except that it also stops on the residual of Ax = b itself."""
    from petsc4py import PETSc

    matrix = system.matrix
    operator = PETSc.Mat().createAIJ(matrix.shape, csr=(matrix.indptr, matrix.indices, matrix.data))
    solver = PETSc.KSP().create()
    solver.setOperators(operator)
    solver.setType(PETSC_NAMES.get(system.method, system.method))
    solver.getPC().setType(PETSC_NAMES.get(system.preconditioner, system.preconditioner))
    solver.setNormType(PETSc.KSP.NormType.UNPRECONDITIONED)
    solver.setTolerances(rtol=TOLERANCE, atol=0, max_it=LIMIT)
    x = 0 * system.b
    vectors = [PETSc.Vec().createWithArray(array) for array in (system.b, x)]
    start = time.process_time()
    try:
        solver.solve(*vectors)
    except PETSc.Error:  # its factorisations refuse a matrix that lacks a diagonal entry
        return Outcome(False, 0, 0)
    seconds = time.process_time() - start
    return Outcome(system.solved_by(x), solver.getIterationNumber(), seconds)


def race(*solvers: Callable[[], Outcome]) -> list[Outcome]:
    """Each solver's fastest solve, taking turns. Failures are not worth repeating."""
    rounds = [[solve() for solve in solvers]]
    while len(rounds) < REPEATS and all(outcome.solved for outcome in rounds[0]):
        rounds.append([solve() for solve in solvers])
    return [min(own, key=lambda outcome: outcome.seconds) for own in zip(*rounds, strict=True)]


def systems(path: Path) -> list[System]:
    """The methods and preconditioners that suit a file's matrix."""
    import numpy as np
    import scipy.io

    matrix = scipy.io.mmread(path, spmatrix=False).tocsr().astype(float)
    b = matrix @ np.random.default_rng(0).standard_normal(matrix.shape[0])
    symmetric = (matrix != matrix.T).nnz == 0
    return [System(matrix, b, *pair) for pair in GENERAL + (SYMMETRIC if symmetric else [])]


def summarise(name: str, results: list[list[Outcome]]) -> None:
    """Print how many each solved, and the ratio of times where both did."""
    both = [ours.seconds / peer.seconds for ours, peer in results if ours.solved and peer.solved]
    counts = [sum(outcome.solved for outcome in own) for own in zip(*results, strict=True)]
    line = f"{name:18}of {len(results)}, hetsolve solved {counts[0]} and PETSc {counts[1]}"
    line += f", {counts[1] - len(both)} of them alone"
    if both:
        line += f"; hetsolve took {statistics.geometric_mean(both):.2f} of PETSc's time"
    print(line)


def main() -> None:
    """Print a line for each system, and then the totals."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("prefix", type=Path, help="where hetsolve is installed")
    parser.add_argument("folder", type=Path, help="of Matrix Market files")
    options = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    library = ctypes.CDLL(str(options.prefix / "lib/libhetsolve.so"))
    results: dict[str, list[list[Outcome]]] = {}
    print(f"{'':40}{'hetsolve':>19}{'PETSc':>19}")
    for path in sorted([*options.folder.glob("*.mtx"), *options.folder.glob("*.mtx.gz")]):
        for system in systems(path):
            name = f"{system.method} {system.preconditioner}"
            ours, peer = race(partial(with_hetsolve, library, system), partial(with_petsc, system))
            print(f"{path.name:22}{name:18}{ours}{peer}", flush=True)
            results.setdefault(name, []).append([ours, peer])
    for name, own in results.items():
        summarise(name, own)
    if not results:
        parser.error(f"{options.folder} has no .mtx or .mtx.gz file")
    summarise("all", [pair for own in results.values() for pair in own])


if __name__ == "__main__":
    main()
