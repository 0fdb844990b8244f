"""Time an iteration of hetsolve beside CuPy's on the GPU and SciPy's on the CPU.

Usage: python ci/benchmarks/solver.py PREFIX [--side 200] [--devices gpu cpu]

The system is a 7-point stencil on a cube: Poisson for CG, convection-diffusion for the others. All
solvers get the same matrix, right-hand side and Jacobi preconditioner. An iteration's time is the
difference between a long and a short solve, which leaves out setting up and copying b and x.
"""

import argparse
import ctypes
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

METHODS = {"bicgstab": 0, "cg": 1, "gmres": 2}
CPU_ONLY = 1
NOT_CONVERGED = 1
UNREACHABLE = 1e-100
RESTART = 30  # hetsolve's default. The solves are whole cycles of GMRES.
SHORT = {"gpu": RESTART, "cpu": RESTART}
LONG = {"gpu": 7 * RESTART, "cpu": 2 * RESTART}
REPEATS = {"gpu": 11, "cpu": 3}
# In one of hetsolve's iterations: matrix products, and vectors read or written. After
# its first cycle, GMRES keeps its basis as floats.
PASSES = {"bicgstab": (2, 25), "cg": (1, 13), "gmres": (1 + 1 / RESTART, RESTART / 2 + 7)}

Solve = Callable[[int], Any]


class Report(ctypes.Structure):
    """hetsolve_report."""

    _fields_ = (("residual", ctypes.c_double), ("iterations", ctypes.c_int))


class Hetsolve:
    """A hetsolve solver with its matrix, through the C API."""

    def __init__(self, library: ctypes.CDLL, device: str, threads: int, matrix: Any) -> None:
        self.library = library
        self.solver = ctypes.c_void_p()
        flags = CPU_ONLY if device == "cpu" else 0
        self.expect(library.hetsolve_create(threads, flags, ctypes.byref(self.solver)))
        arrays = (matrix.indptr.ctypes, matrix.indices.ctypes, matrix.data.ctypes)
        self.expect(library.hetsolve_set_matrix(self.solver, matrix.shape[0], *arrays, 0))
        info = (ctypes.c_int * 5)()
        self.expect(library.hetsolve_get_info(self.solver, info))
        self.threads, gpu = info[:2]
        if device == "gpu" and gpu < 0:
            raise SystemExit("hetsolve found no GPU; hetrun-info says why")

    def expect(self, status: int, expected: int = 0) -> None:
        """Stop on any other status."""
        if status != expected:
            self.library.hetsolve_last_error.restype = ctypes.c_char_p
            raise SystemExit(f"status {status}: {self.library.hetsolve_last_error().decode()}")

    def iterations(self, method: str, b: Any) -> Solve:
        """A function that runs exactly so many iterations from zero, and returns x."""
        x = b.copy()

        def solve(count: int) -> Any:
            x[:] = 0
            report = Report()
            settings = (METHODS[method], ctypes.c_double(UNREACHABLE), count)
            vectors = (b.ctypes, x.ctypes, ctypes.byref(report))
            status = self.library.hetsolve_solve(self.solver, *settings, *vectors)
            self.expect(status, NOT_CONVERGED)
            assert report.iterations == count
            return x

        return solve


def stencil(side: int, wind: float) -> Any:
    """The matrix, in CSR form with 32-bit indices."""
    from scipy import sparse

    line = sparse.diags([-1.0 - wind, 2.0, -1.0 + wind], [-1, 0, 1], shape=(side, side))
    matrix = sparse.kronsum(sparse.kronsum(line, line), line).tocsr()
    assert matrix.indices.dtype == matrix.indptr.dtype == "int32"
    return matrix


def peer_iterations(device: str, method: str, matrix: Any, b: Any) -> Solve:
    """The same function for CuPy or SciPy. CuPy's x stays on the GPU until the end."""
    linalg: ModuleType
    if device == "gpu":
        import cupy
        from cupyx.scipy import sparse
        from cupyx.scipy.sparse import linalg

        matrix, b = sparse.csr_matrix(matrix), cupy.asarray(b)
    else:
        from scipy.sparse import linalg

    inverse = 1 / matrix.diagonal()
    jacobi = linalg.LinearOperator(matrix.shape, lambda vector: inverse * vector, dtype=float)

    def solve(count: int) -> Any:
        settings = {"restart": RESTART} if method == "gmres" else {}
        if settings and device == "cpu":
            count //= RESTART  # SciPy counts cycles
        run = getattr(linalg, method)
        x, done = run(matrix, b, rtol=UNREACHABLE, maxiter=count, M=jacobi, **settings)
        assert done == count
        return x.get() if device == "gpu" else x

    return solve


def seconds(action: Callable[..., Any], *arguments: Any) -> float:
    """The wall time of one call."""
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def iteration_times(device: str, solvers: dict[str, Solve]) -> dict[str, list[float]]:
    """Seconds for an iteration, with the solvers taking turns."""
    times: dict[str, list[float]] = {name: [] for name in solvers}
    for _ in range(REPEATS[device]):
        for name, solve in solvers.items():
            extra = seconds(solve, LONG[device]) - seconds(solve, SHORT[device])
            times[name].append(extra / (LONG[device] - SHORT[device]))
    return times


def gpu_bandwidth() -> float:
    """Bytes read and written each second by a large copy on the GPU."""
    import cupy

    source = cupy.random.random(2**28)
    target = cupy.empty_like(source)

    def copy_ten_times() -> None:
        for _ in range(10):
            target.data.copy_from_device_async(source.data, source.nbytes)
        cupy.cuda.Device().synchronize()

    return float(20 * source.nbytes / statistics.median(seconds(copy_ten_times) for _ in range(7)))


def compare(library: ctypes.CDLL, device: str, method: str, matrix: Any) -> None:
    """Print the times of one method on one device."""
    import numpy as np

    b = np.random.default_rng(0).standard_normal(matrix.shape[0])
    peer = "CuPy" if device == "gpu" else "SciPy"
    solvers = {peer: peer_iterations(device, method, matrix, b)}
    ours = [Hetsolve(library, device, n, matrix) for n in ([0] if device == "gpu" else [1, 0])]
    for solver in ours:
        name = "hetsolve" if device == "gpu" else f"hetsolve, {solver.threads} thread(s)"
        solvers[name] = solver.iterations(method, b)

    # This also warms them up. hetsolve returns its best iterate, and the peer its last.
    count = SHORT[device] if method == "gmres" else 2
    expected = solvers[peer](count)
    for solve in solvers.values():
        difference = solve(count) - expected
        assert np.linalg.norm(difference) <= 1e-6 * np.linalg.norm(expected)

    products, vectors = PASSES[method]
    moved = products * (12 * matrix.nnz + 4 * len(b)) + vectors * b.nbytes
    times = iteration_times(device, solvers)
    for name, samples in times.items():
        median = statistics.median(samples)
        line = f"{device} {method:9}{name:24}{median * 1e3:8.3f} ms"
        line += f" ({min(samples) * 1e3:.3f} to {max(samples) * 1e3:.3f})"
        if name != peer:
            line += f", {statistics.median(times[peer]) / median:.2f} times as fast"
            line += f", {moved / median / 1e9:.0f} GB/s"
            if device == "gpu":
                bandwidth = gpu_bandwidth()
                line += f" = {moved / median / bandwidth:.0%} of a copy's {bandwidth / 1e9:.0f}"
        print(line, flush=True)
    for solver in ours:
        library.hetsolve_destroy(solver.solver)


def main() -> None:
    """Run the comparisons that the command line asks for."""
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("prefix", type=Path, help="where hetsolve is installed")
    parser.add_argument("--side", type=int, default=200, help="points on an edge of the cube")
    parser.add_argument("--devices", nargs="+", choices=LONG, default=list(LONG))
    options = parser.parse_args()
    # Before NumPy, which would bring in the system's libstdc++, perhaps too old for the package.
    library = ctypes.CDLL(str(options.prefix / "lib/libhetsolve.so"))
    for method in METHODS:
        matrix = stencil(options.side, 0 if method == "cg" else 0.1)
        print(f"{matrix.shape[0]:,} unknowns, {matrix.nnz:,} entries")
        for device in options.devices:
            compare(library, device, method, matrix)


if __name__ == "__main__":
    main()
