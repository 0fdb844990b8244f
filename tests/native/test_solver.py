"""hetsolve's answers and statuses, alone and on several ranks, against SciPy."""

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sparse
import scipy.sparse.linalg as linalg

from tests.native.builds import PROGRAMS


def stencil(side, wind):
    line = sparse.diags([-1.0 - wind, 2.0, -1.0 + wind], [-1, 0, 1], shape=(side, side))
    return sparse.kronsum(sparse.kronsum(line, line), line).tocsr()


def irregular(symmetric):
    """Entries everywhere, one full row, and a diagonal that spans orders of magnitude."""
    rng = np.random.default_rng(1)
    matrix = sparse.random(2500, 2500, density=0.002, random_state=rng, format="lil")
    matrix[7, :] = rng.random(2500)
    matrix = matrix + matrix.T if symmetric else matrix.tocsr()
    weights = (1 + np.asarray(matrix.sum(axis=1)).ravel()) * 10 ** rng.uniform(0, 2, 2500)
    return (matrix + sparse.diags(weights)).tocsr()


SYSTEMS = {
    "convection": ("bicgstab", lambda: stencil(12, 0.4)),
    "poisson": ("cg", lambda: stencil(12, 0)),
    "irregular": ("bicgstab", lambda: irregular(symmetric=False)),
    "irregular-symmetric": ("cg", lambda: irregular(symmetric=True)),
}


def save(folder, matrix, b):
    scipy.io.mmwrite(folder / "A.mtx", sparse.coo_matrix(matrix, dtype=float))
    scipy.io.mmwrite(folder / "b.mtx", np.array(b, dtype=float).reshape(-1, 1))


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("system", SYSTEMS)
def test_agrees_with_scipy(system, ranks, full, tmp_path):
    method, make = SYSTEMS[system]
    matrix = make()
    b = np.random.default_rng(2).standard_normal(matrix.shape[0])
    save(tmp_path, matrix, b)
    steps = []
    jacobi = sparse.diags(1 / matrix.diagonal())
    expected, _ = getattr(linalg, method)(matrix, b, rtol=1e-10, M=jacobi, callback=steps.append)

    solved = full.solve(tmp_path, "--method", method, "--tol", "1e-10", ranks=ranks)

    assert solved.exits == [0] * ranks
    assert (solved.report["status"], solved.report["ranks"]) == ("converged", str(ranks))
    assert np.linalg.norm(solved.x - expected) <= 1e-7 * np.linalg.norm(expected)
    assert int(solved.report["iterations"]) == pytest.approx(len(steps), rel=0.1, abs=2)
    residual = np.linalg.norm(b - matrix @ solved.x) / np.linalg.norm(b)
    assert residual <= 1e-10
    assert float(solved.report["residual"]) == pytest.approx(residual, rel=0.01)


@pytest.mark.parametrize(
    ("matrix", "b", "options", "status", "exit_status"),
    [
        ([[0, 1], [-1, 0]], [1, 2], [], "breakdown", 4),
        ([[0, 0], [0, 0]], [1, 2], [], "breakdown", 4),
        ([[1, 0], [0, -1]], [1, 1], ["--method", "cg"], "breakdown", 4),
        ([[1e-300, 1e300], [1e300, 1e-300]], [1, 2], [], "NaN", 5),
        ([[1e-300]], [1e300], [], "NaN", 5),
        (stencil(4, 0.4), range(64), ["--max-iterations", "2"], "not converged", 3),
        (stencil(4, 0.4), range(64), ["--tol", "1e-25"], "not converged", 3),
        (stencil(4, 3), range(64), ["--method", "cg"], "not converged", 3),
    ],
)
def test_failures_are_distinct(matrix, b, options, status, exit_status, full, tmp_path):
    save(tmp_path, matrix, b)
    solved = full.solve(tmp_path, *options)
    assert (solved.report["status"], solved.exits) == (status, [exit_status])
    assert status in solved.errors
    assert solved.x is None


@pytest.mark.parametrize("seed", range(30))
def test_converged_is_never_wrong(seed, sanitized, tmp_path):
    """Small integer matrices are often singular or indefinite, or break the method down."""
    rng = np.random.default_rng(seed)
    order = rng.integers(1, 7)
    matrix, b = rng.integers(-1, 2, (order, order)), rng.integers(-2, 3, order)
    save(tmp_path, matrix, b)
    solved = sanitized.solve(tmp_path, "--method", "cg" if seed % 3 == 0 else "bicgstab")
    if solved.exits == [0]:
        assert np.linalg.norm(b - matrix @ solved.x) <= 1.001e-8 * np.linalg.norm(b)
    else:
        assert solved.exits in ([3], [4], [5]), solved.errors
        assert solved.x is None


def test_thread_count_does_not_change_the_result(full, tmp_path):
    save(tmp_path, stencil(33, 0.4), np.ones(33**3))
    one, three = (full.solve(tmp_path, "--cpu", "--threads", count).x for count in "13")
    assert len(one) == 33**3
    assert np.array_equal(one, three)


def test_more_ranks_than_rows(full, tmp_path):
    save(tmp_path, [[2, 1], [0, 4]], [4, 8])
    assert full.solve(tmp_path, ranks=3).x == pytest.approx([1, 2])


@pytest.mark.parametrize(
    ("entries", "options", "exit_status", "message"),
    [
        ("1 1 1\n2 2 1\n3 3 oops", [], 2, "A.mtx: line 5: 'oops' is not a number"),
        ("1 1 1\n3 2 1\n2 3 1", [], 2, "A.mtx: line 5: this entry mirrors the one on line 4"),
        ("1 1 1\n2 2 1\n3 3 1", ["--out", "absent/x.mtx"], 2, "cannot write absent/x.mtx"),
        ("1 1 0\n2 2 0\n3 3 0", [], 4, "breakdown"),
    ],
)
def test_all_ranks_fail_and_one_says_why(entries, options, exit_status, message, full, tmp_path):
    banner = "%%MatrixMarket matrix coordinate real symmetric"
    (tmp_path / "A.mtx").write_text(f"{banner}\n3 3 3\n{entries}\n")
    solved = full.solve(tmp_path, *options, ranks=3)
    assert solved.exits == [exit_status] * 3
    assert solved.errors.count("hetsolve: ") == 1
    assert message in solved.errors


def test_c_api_on_ranks(full, tmp_path):
    source = PROGRAMS / "solver_checks.cpp"
    program = full.compile("g++", source, package="hetsolve", folder=tmp_path)
    assert full.run([program]) == "passed\n"
    assert full.run(["mpiexec", "-n", "3", program]).count("passed") == 3


def test_c_api_under_sanitizers(sanitized, tmp_path):
    source = PROGRAMS / "solver_checks.cpp"
    compiler = "g++ -fsanitize=address,undefined"
    program = sanitized.compile(compiler, source, package="hetsolve", folder=tmp_path)
    assert sanitized.run([program]) == "passed\n"


def test_two_halves_of_the_ranks(full, tmp_path):
    source = PROGRAMS / "halves.c"
    program = full.compile("mpicc", source, package="hetsolve hetrun", folder=tmp_path)
    assert full.run(["mpiexec", "-n", "4", program]).count("passed") == 4


def test_a_build_without_mpi_refuses_a_communicator(sanitized, tmp_path):
    (tmp_path / "alone.c").write_text("""
        #include <hetrun.h>
        #include <hetsolve.h>
        #include <stdio.h>
        int main(void) {
          hetrun_runtime* runtime;
          hetsolve_solver* solver;
          if (hetrun_create_comm(1, 0, 0, &runtime)) puts(hetrun_last_error());
          if (hetsolve_create_comm(1, 0, 0, &solver)) puts(hetsolve_last_error());
        }""")
    compiler = "gcc -fsanitize=address,undefined"
    program = sanitized.compile(compiler, "alone.c", package="hetsolve hetrun", folder=tmp_path)
    assert sanitized.run([program]).count("this build has no MPI") == 2
