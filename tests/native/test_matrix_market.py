"""The hetsolve command's input and output. It runs under the sanitizers."""

import bz2
import gzip
import io
import os
import subprocess
import tarfile

import numpy as np
import pytest
import scipy.io
import scipy.sparse as sparse
from hypothesis import given, settings
from hypothesis import strategies as st

GENERAL = "%%MatrixMarket matrix coordinate real general\n"
ARRAY = "%%MatrixMarket matrix array real general\n"
CLEAN = GENERAL + "2 2 3\n1 1 4\n1 2 -1\n2 2 2.5\n"
MATRIX = [[4, -1], [0, 2.5]]
SYMMETRIC = [[4, -1], [-1, 2]]


def archive(*names):
    """A .tar.gz in which only m.mtx is the matrix, and m_b.mtx the right-hand side."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for name in names:
            text = {"m.mtx": CLEAN, "m_b.mtx": ARRAY + "2 1\n3\n5\n"}.get(name.split("/")[-1])
            member = tarfile.TarInfo(name)
            member.size = len(data := (text or "other\n" * 200).encode())
            tar.addfile(member, io.BytesIO(data))
    return packed.getvalue()


READABLE = {
    "gzip": (gzip.compress(CLEAN.replace("\n", "\r\n").encode()), MATRIX),
    "gzip-in-pieces": (b"".join(gzip.compress(c.encode()) for c in CLEAN), MATRIX),
    "archive": (archive("m/m_coord.mtx", "m/m_b.mtx", "m/m.mtx", "m/m_x.mtx"), MATRIX),
    "flat-archive": (archive("._m.mtx", "m_b.mtx", "./m.mtx"), MATRIX),
    "crlf": (CLEAN.replace("\n", "\r\n"), MATRIX),
    "cr": (CLEAN.replace("\n", "\r"), MATRIX),
    "bom": ("\ufeff" + CLEAN, MATRIX),
    "upper-case": (CLEAN.upper(), MATRIX),
    "blank-lines": ("\n" + CLEAN.replace("\n", "\n \t\n"), MATRIX),
    "comments": (CLEAN.replace("\n", "\n% größe 1 1 1\n").replace("-1", "-1 % why"), MATRIX),
    "tabs": (CLEAN.replace(" ", "\t ").replace("\n", " \n "), MATRIX),
    "no-break-spaces": (CLEAN.replace(" ", "\u00a0"), MATRIX),
    "no-last-newline": (CLEAN.rstrip(), MATRIX),
    "one-percent-sign": (CLEAN[1:], MATRIX),
    "duplicates": (GENERAL + "2 2 5\n2 2 .25\n1 1 5\n1 2 -1\n2 2 2.25\n1 1 -1\n", MATRIX),
    "fortran": (GENERAL + "2 2 4\n1 1 +.4D+01\n1 2 -1.Q0\n2 2 .25+001\n2 1 0.1-400\n", MATRIX),
    "real-indices": (GENERAL + "2 2 3.0\n1.0e+00 1 4\n+1 2. -1\n2 2 2.5\n", MATRIX),
    "array": (ARRAY + "2 2\n4\n0\n-1\n2.5\n", MATRIX),
    "lower": (GENERAL.replace("general", "symmetric") + "2 2 3\n1 1 4\n2 1 -1\n2 2 2", SYMMETRIC),
    "upper": (GENERAL.replace("general", "hermitian") + "2 2 3\n1 1 4\n1 2 -1\n2 2 2", SYMMETRIC),
    "symmetric-array": (ARRAY.replace("general", "symmetric") + "2 2\n4\n-1\n2\n", SYMMETRIC),
    "integer": (GENERAL.replace("real", "integer") + "2 2 2\n1 1 4\n2 2 -2", [[4, 0], [0, -2]]),
    "pattern": (GENERAL.replace("real", "pattern") + "2 2 3\n1 1\n2 1\n2 2", [[1, 0], [1, 1]]),
}

UNREADABLE = {
    "empty": ("", 1, "empty"),
    "no-banner": ("2 2 1\n1 1 1\n", 1, "banner"),
    "complex": (CLEAN.replace("real", "complex"), 1, "'complex' is not supported"),
    "format": (CLEAN.replace("coordinate", "sparse"), 1, "'sparse'"),
    "symmetry": (CLEAN.replace("general", "lower"), 1, "'lower'"),
    "no-size": (GENERAL + "% nothing\n", 2, "before its size"),
    "short-size": (GENERAL + "2 2\n", 2, "rows, columns and entries"),
    "negative-size": (GENERAL + "-2 2 1\n", 2, "row count"),
    "not-square": (GENERAL + "2 3 0\n", 2, "2 x 3, not square"),
    "too-few": (CLEAN.replace("2 2 3", "2 2 4"), 5, "ends after 3 entries"),
    "too-many": (CLEAN + "2 1 1\n", 6, "more entries"),
    "index-zero": (CLEAN.replace("1 2 -1", "0 2 -1"), 4, "row '0'"),
    "index-high": (CLEAN.replace("1 2 -1", "1 3 -1").replace("\n", "\r\n"), 4, "column '3'"),
    "index-fraction": (CLEAN.replace("1 2 -1", "1.5 2 -1"), 4, "row '1.5'"),
    "no-value": (CLEAN.replace("1 2 -1", "1 2"), 4, "found 2 words"),
    "two-values": (CLEAN.replace("1 2 -1", "1 2 -1 0"), 4, "found 4 words"),
    "decimal-comma": (CLEAN.replace("2.5", "0,5"), 5, "'0,5' is not a number"),
    "hexadecimal": (CLEAN.replace("2.5", "0x1d"), 5, "not a number"),
    "subtraction": (CLEAN.replace("2.5", "1.5-1"), 5, "not a number"),
    "nan": (CLEAN.replace("2.5", "NaN"), 5, "NaN"),
    "overflow": (CLEAN.replace("2.5", "1e999"), 5, "too large"),
    "skew-diagonal": (CLEAN.replace("general", "skew-symmetric"), 3, "diagonal"),
    "array-by-rows": (ARRAY + "2 2\n4 -1\n0 .5\n", 3, "one value"),
    "utf-16": (CLEAN.encode("utf-16"), 1, "UTF-8"),
    "bzip2": (bz2.compress(CLEAN.encode() * 9) + b"\0", 1, "unpack"),
    "inside-gzip": (gzip.compress(CLEAN.replace("2.5", "x").encode()), 5, "'x' is not a number"),
}


def write(path, text):
    path.write_bytes(text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize("name", READABLE)
def test_readable(name, sanitized, tmp_path):
    text, matrix = READABLE[name]
    write(tmp_path / "A.mtx", text)
    assert sanitized.solve(tmp_path).x == pytest.approx(np.linalg.solve(matrix, [1, 1]))


@pytest.mark.parametrize("name", UNREADABLE)
def test_unreadable(name, sanitized, tmp_path):
    text, line, words = UNREADABLE[name]
    write(tmp_path / "A.mtx", text)
    solved = sanitized.solve(tmp_path)
    assert solved.exits == [2]
    assert solved.errors.startswith(f"hetsolve: A.mtx: line {line}: ")
    assert words in solved.errors


@pytest.mark.parametrize(
    "text", [GENERAL + "2 2 1\n2 1 3\n", ARRAY + "2 2\n3\n"], ids=["coordinate", "array"]
)
def test_skew_symmetry_is_not_read_as_symmetry(text, sanitized, tmp_path):
    """BiCGStab breaks down on any skew-symmetric matrix, but solves [[0, 3], [3, 0]]."""
    write(tmp_path / "A.mtx", text.replace("general", "skew-symmetric"))
    assert sanitized.solve(tmp_path).report["status"] == "breakdown"


@pytest.mark.parametrize(
    "text",
    [
        ARRAY + "2 1\n0\n3\n",
        ARRAY + "1 2\n0 3\n",
        GENERAL + "2 1 2\n2 1 1\n2 1 2\n",
        GENERAL + "1 2 1\n1 2 3\n",
    ],
)
def test_right_hand_sides(text, sanitized, tmp_path):
    write(tmp_path / "A.mtx", CLEAN)
    write(tmp_path / "b.mtx", text)
    assert sanitized.solve(tmp_path).x == pytest.approx([0.3, 1.2])


def test_right_hand_side_of_another_length(sanitized, tmp_path):
    write(tmp_path / "A.mtx", CLEAN)
    write(tmp_path / "b.mtx", ARRAY + "3 1\n1\n2\n3\n")
    assert "b.mtx: line 2: the right-hand side is 3 x 1" in sanitized.solve(tmp_path).errors


def test_output_keeps_every_bit(sanitized, tmp_path):
    b = np.random.default_rng(0).standard_normal(50) * np.logspace(-30, 30, 50)
    scipy.io.mmwrite(tmp_path / "A.mtx", sparse.identity(50))
    write(tmp_path / "b.mtx", ARRAY + "50 1\n" + "\n".join(map(repr, b.tolist())))
    assert np.array_equal(sanitized.solve(tmp_path).x, b)


def test_right_hand_side_from_the_same_archive(sanitized, tmp_path):
    write(tmp_path / "A.mtx", archive("m/m.mtx", "m/m_b.mtx"))
    solved = sanitized.solve(tmp_path, "--rhs", "A.mtx")
    assert solved.x == pytest.approx(np.linalg.solve(MATRIX, [3, 5]))


@pytest.mark.parametrize("name", ["gzip", "archive"])
@pytest.mark.parametrize(("end", "words"), [(b"", "cut short"), (b"12345678", "damaged")])
def test_gzip_is_checked_to_its_end(name, end, words, sanitized, tmp_path):
    write(tmp_path / "A.mtx", READABLE[name][0][:-8] + end)
    solved = sanitized.solve(tmp_path)
    assert solved.exits == [2]
    assert words in solved.errors


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--method", "qmr"], "bicgstab, cg or gmres"),
        (["--preconditioner", "amg"], "jacobi, ilu, ic or none"),
        (["--restart", "5"], "needs --method gmres"),
        (["--method", "gmres", "--restart", "10001"], "from 1 to 10000"),
        (["--tol", "1,5"], "positive number"),
        (["--tol", "-1"], "positive number"),
        (["--tol"], "needs a value"),
        (["--threads", "1.5"], "whole number"),
        (["--frob"], "unknown option '--frob'"),
        (["extra.mtx"], "one matrix file"),
        (["--rhs", "no such ü.mtx"], "no such ü.mtx: No such file"),
        (["--rhs", "."], "Is a directory"),
        (["--out", "/dev/full"], "cannot write /dev/full"),
    ],
)
def test_bad_usage(options, words, sanitized, tmp_path):
    write(tmp_path / "A.mtx", CLEAN)
    solved = sanitized.solve(tmp_path, *options)
    assert solved.exits == [2]
    assert words in solved.errors


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (GENERAL + "2000000000 2000000000 1\n1 1 1\n", "line 2: the matrix is singular"),
        (GENERAL + "2 2 5000000000\n1 1 1\n", "line 3: the file ends after 1"),
        (GENERAL + "99999999999999999999 2 1\n", "line 2: the row count"),
        (ARRAY + "2000000000 2000000000\n1\n", "line 2: more than 4503599627370496 entries"),
        (ARRAY + "40000 40000\n1\n", "line 3: the file ends after 1"),
        (GENERAL + "%" * 2**21, "line 2: the line is longer than 1 MiB"),
    ],
    ids=["order", "entries", "digits", "array", "short-array", "line"],
)
def test_limits_cost_little(text, words, sanitized, tmp_path):
    write(tmp_path / "A.mtx", text)
    command = [sanitized.prefix / "bin/hetsolve", tmp_path / "A.mtx"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert words in process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == 2
    assert usage.ru_maxrss < 2**20  # KiB
    assert usage.ru_utime + usage.ru_stime < 2


@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**32),
    order=st.integers(1, 9),
    symmetry=st.sampled_from(["general", "symmetric"]),
    kind=st.sampled_from([int, float]),
    form=st.sampled_from([np.array, sparse.coo_matrix]),
    case=st.sampled_from([str.lower, str.upper]),
    exponent=st.sampled_from("ed"),
    newline=st.sampled_from(["\n", "\r\n", " \n\n", "\n%\n"]),
)
def test_what_scipy_writes(
    sanitized, tmp_path, seed, order, symmetry, kind, form, case, exponent, newline
):
    rng = np.random.default_rng(seed)
    matrix = rng.uniform(-9, 9, (order, order)) * rng.integers(0, 2, (order, order))
    matrix = matrix + matrix.T if symmetry == "symmetric" else matrix
    matrix = (matrix + 200 * np.identity(order)).astype(kind)
    scipy.io.mmwrite(tmp_path / "A.mtx", form(matrix), symmetry=symmetry, precision=17)
    banner, body = (tmp_path / "A.mtx").read_text().lower().split("\n", 1)
    text = f"{banner}\n{body.replace('e', exponent)}".replace("\n", newline)
    write(tmp_path / "A.mtx", case(text))
    expected = np.linalg.solve(matrix, np.ones(order))
    assert sanitized.solve(tmp_path, "--tol", "1e-13").x == pytest.approx(expected, rel=1e-10)


DAMAGE = st.sampled_from([b"", b" ", b"\n", b"-", b"9" * 12, b"e", b"%", b"0"]) | st.binary(
    max_size=3
)


@settings(max_examples=120)
@given(
    name=st.sampled_from(["duplicates", "fortran", "array", "lower", "symmetric-array", "pattern"]),
    edits=st.lists(st.tuples(st.integers(1, 45), DAMAGE), min_size=1, max_size=3),
)
def test_damaged_files_never_crash(sanitized, tmp_path, name, edits):
    text = bytearray(READABLE[name][0].encode())
    for from_end, replacement in edits:
        place = len(text) - from_end
        text[place : place + 1] = replacement
    write(tmp_path / "A.mtx", bytes(text))
    solved = sanitized.solve(tmp_path)
    assert solved.exits in ([0], [2], [3], [4], [5]), solved.errors
    assert (solved.exits == [2]) == solved.errors.startswith("hetsolve: A.mtx: line ")
