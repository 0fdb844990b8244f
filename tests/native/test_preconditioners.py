"""GMRES, the incomplete factors and the ways of stopping, against SciPy and the definitions."""

import re

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sparse
import scipy.sparse.linalg as linalg

from tests.native.test_solver import save, stencil


def relative_residual(matrix, b, x):
    return np.linalg.norm(b - matrix @ x) / np.linalg.norm(b)


def history(solved):
    lines = re.findall(r"^iteration (\d+) residual (\S+)$", solved.output, re.MULTILINE)
    assert [int(number) for number, _ in lines] == list(range(int(solved.report["iterations"]) + 1))
    return np.array([float(residual) for _, residual in lines])


def scattered(symmetric):
    """A pattern with triangles, so that elimination changes more than the diagonal."""
    rng = np.random.default_rng(3)
    matrix = sparse.random(150, 150, density=0.06, random_state=rng).toarray()
    matrix = -(matrix + matrix.T) if symmetric else -matrix
    np.fill_diagonal(matrix, 0)
    return matrix + np.diag(-matrix.sum(axis=1) + rng.uniform(0.01, 0.1, 150))


def incomplete(block):
    """L U, for the factors that have the block's pattern and reproduce its entries."""
    work, pattern = block.copy(), block != 0
    for k in range(len(work)):
        rest = slice(k + 1, None)
        work[rest, k] /= work[k, k]
        work[rest, rest] -= np.outer(work[rest, k], work[k, rest]) * pattern[rest, rest]
    product = (np.tril(work, -1) + np.eye(len(work))) @ np.triu(work)
    assert np.allclose(product[pattern], block[pattern])
    return product


def inverse_of(preconditioner, matrix, ranks):
    if preconditioner in ("none", "jacobi"):
        return np.diag(1 / matrix.diagonal()) if preconditioner == "jacobi" else np.eye(len(matrix))
    shares = np.split(np.arange(len(matrix)), ranks)
    blocks = [incomplete(matrix[np.ix_(rows, rows)]) for rows in shares]
    return np.linalg.inv(scipy.linalg.block_diag(*blocks))


def scipy_history(method, matrix, b, inverse):
    seen = [1.0]
    if method == "gmres":  # SciPy's own M would be on the left
        settings = {"restart": 7, "callback_type": "pr_norm"}
        linalg.gmres(matrix @ inverse, b, rtol=1e-10, callback=seen.append, **settings)
    else:
        note = lambda x: seen.append(relative_residual(matrix, b, x))  # noqa: E731
        getattr(linalg, method)(matrix, b, rtol=1e-10, M=inverse, callback=note)
    return seen


METHODS = ("gmres", "bicgstab", "cg")
PAIRS = [(method, kind) for method in METHODS for kind in ("none", "jacobi", "ilu", "ic")]
ON_RANKS = [("gmres", "ilu", 3), ("bicgstab", "ilu", 3), ("cg", "ic", 3)]


@pytest.mark.parametrize(("method", "kind", "ranks"), [(*pair, 1) for pair in PAIRS] + ON_RANKS)
def test_each_iteration_is_scipys(method, kind, ranks, full, tmp_path):
    matrix = scattered(symmetric=method == "cg" or kind == "ic")
    b = np.random.default_rng(4).standard_normal(150)
    save(tmp_path, matrix, b)
    options = ["--method", method, "--preconditioner", kind, "--tol", "1e-10", "--monitor"]
    options += ["--restart", "7"] if method == "gmres" else []

    solved = full.solve(tmp_path, *options, ranks=ranks)

    assert (solved.exits, solved.report["preconditioner"]) == ([0] * ranks, kind)
    assert relative_residual(matrix, b, solved.x) <= 1e-10
    expected = scipy_history(method, matrix, b, inverse_of(kind, matrix, ranks))
    compared = 6 if method == "bicgstab" else 11  # BiCGStab soon amplifies rounding
    assert history(solved)[:compared] == pytest.approx(expected[:compared], rel=1e-4)
    assert len(history(solved)) == pytest.approx(len(expected), rel=0.2, abs=2)


def test_many_parts_and_wide_levels(full, tmp_path):
    """Several CPU threads give the bits of one. A GPU meets levels wider than a block."""
    matrix = sparse.block_diag([stencil(3, 0.4)] * 700).tocsr()
    b = np.random.default_rng(5).standard_normal(matrix.shape[0])
    save(tmp_path, matrix, b)
    options = ["--method", "gmres", "--preconditioner", "ilu", "--threads"]
    one, three = (full.solve(tmp_path, *options, count).x for count in "13")
    assert relative_residual(matrix, b, one) <= 1e-8
    assert np.array_equal(one, three)


def test_gmres_without_restarts_ends_within_the_order(full, tmp_path):
    """One pass of classical Gram-Schmidt loses orthogonality here, and would not."""
    matrix, b = np.diag(np.logspace(0, 9, 60)), np.ones(60)
    save(tmp_path, matrix, b)
    options = ["--method", "gmres", "--preconditioner", "none", "--restart", "500", "--tol", "1e-6"]
    solved = full.solve(tmp_path, *options)
    assert solved.exits == [0]
    assert int(solved.report["iterations"]) <= 60


@pytest.mark.parametrize("scale", [1, 1e60])
def test_a_large_slow_solve_keeps_scipys_pace(scale, full, tmp_path):
    """From the second cycle the basis is stored as floats, if they have the range."""
    order = 2**16
    matrix = sparse.diags([-1.1 * scale, 2.01 * scale, -0.9 * scale], [-1, 0, 1], (order, order))
    b = np.random.default_rng(7).standard_normal(order)
    save(tmp_path, matrix, b)
    options = ["--method", "gmres", "--preconditioner", "none", "--restart", "9", "--keep-best"]
    solved = full.solve(tmp_path, *options, "--max-iterations", "36")
    expected, _ = linalg.gmres(matrix, b, restart=9, maxiter=4)
    error = np.linalg.norm(solved.x - expected) / np.linalg.norm(expected)
    assert error <= (1e-5 if scale == 1 else 1e-11)


def saddle_point(constraints_first):
    constraints = sparse.eye(10, 64, 3) - sparse.eye(10, 64, 20)
    matrix = sparse.bmat([[stencil(4, 0), constraints.T], [constraints, None]]).toarray()
    return matrix[::-1, ::-1] if constraints_first else matrix


ZERO_DIAGONALS = {
    "shuffled": lambda: np.random.default_rng(6).permutation(stencil(6, 0.4).toarray()),
    "cyclic": lambda: np.roll(np.eye(200), 1, axis=0),
    "saddle-point": lambda: saddle_point(False),
    "constraints-first": lambda: saddle_point(True),
    "pivot-cancels": lambda: np.array([[1.0, 1, 0], [1, 1, 1], [0, 1, 1]]),
}


@pytest.mark.parametrize("name", ZERO_DIAGONALS)
def test_ilu_with_zeros_on_the_diagonal(name, sanitized, tmp_path):
    matrix = ZERO_DIAGONALS[name]()
    b = np.arange(1.0, len(matrix) + 1)
    save(tmp_path, matrix, b)
    solved = sanitized.solve(tmp_path, "--method", "gmres", "--preconditioner", "ilu")
    assert solved.x == pytest.approx(np.linalg.solve(matrix, b), rel=1e-5, abs=1e-4)
    assert int(solved.report["iterations"]) <= 30


@pytest.mark.parametrize("sign", [1, -1])
def test_ic_shifts_a_definite_matrix_that_it_cannot_factor(sign, sanitized, tmp_path):
    kershaw = sign * np.array([[3, -2, 0, 2], [-2, 3, -2, 0], [0, -2, 3, -2], [2, 0, -2, 3]])
    save(tmp_path, kershaw, [1, 2, 3, 4])
    solved = sanitized.solve(tmp_path, "--method", "cg", "--preconditioner", "ic")
    assert solved.x == pytest.approx(np.linalg.solve(kershaw, [1, 2, 3, 4]))


@pytest.mark.parametrize("seed", range(24))
def test_the_residual_reported_is_that_of_the_x_returned(seed, sanitized, tmp_path):
    """Small matrices with many zeros, of which about half are singular."""
    rng = np.random.default_rng(seed)
    order = rng.integers(1, 9)
    matrix = rng.integers(-3, 4, (order, order)) * (rng.random((order, order)) < 0.5)
    b = rng.integers(1, 4, order)
    save(tmp_path, matrix, b)
    method, kind = PAIRS[seed % len(PAIRS)]
    solved = sanitized.solve(tmp_path, "--method", method, "--preconditioner", kind, "--keep-best")
    assert solved.exits in ([0], [3], [4], [5]), solved.errors
    residual = float(solved.report["residual"])
    rounding = 1e-14 * max(1, np.abs(solved.x).max())
    assert residual == pytest.approx(relative_residual(matrix, b, solved.x), rel=1e-3, abs=rounding)
    assert residual <= (1e-8 if solved.exits == [0] else 1)
    if method == "gmres" and np.linalg.matrix_rank(matrix) == order:
        assert solved.exits == [0]


STOPS = {
    "diverged": (
        lambda: np.diag(np.arange(90.0)),
        ["--method", "cg", "--preconditioner", "none"],
        "method gmres",
    ),
    "stagnated": (ZERO_DIAGONALS["cyclic"], ["--method", "gmres"], "preconditioner ilu"),
    "iteration limit": (lambda: scattered(False), ["--max-iterations", "9"], "more iterations"),
}


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("reason", STOPS)
def test_says_why_it_stopped_and_returns_the_best_x(reason, ranks, full, tmp_path):
    make, options, advice = STOPS[reason]
    matrix = make()
    b = np.eye(len(matrix))[0] if reason == "stagnated" else np.ones(len(matrix))
    save(tmp_path, matrix, b)
    solved = full.solve(tmp_path, *options, "--keep-best", "--monitor", ranks=ranks)
    assert (solved.exits, solved.report["reason"]) == ([3] * ranks, reason)
    assert re.fullmatch(f"hetsolve: not converged.*{reason}.*; try .*{advice}.*\n", solved.errors)
    assert int(solved.report["iterations"]) < 1000
    assert relative_residual(matrix, b, solved.x) == pytest.approx(history(solved).min(), rel=1e-5)
