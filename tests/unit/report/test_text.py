import subprocess
import sys
from dataclasses import replace

import pytest

from hetval.model.report import Finding, Report
from hetval.report import digest, render
from tests.support import samples


def test_matrix_then_causes_then_unchecked_then_verdict():
    table, rest = render(samples.pull_request(), "text").split("\n\n", 1)
    assert table.splitlines()[:2] == [
        "package  version  cuda  compiler  mpi      status",
        "solver   1.0      none  gcc       none     passed",
    ]
    assert rest.splitlines() == [
        "error[undefined-symbol] lib/libsolver.so.1 (new)",
        "  2 symbols of cudart are undefined.",
        "    | cudaMalloc",
        "    | cudaFree",
        "  in: 6 variants, all CUDA 13.0",
        "  at: recipes/solver/meta.yaml:12",
        "  fix: Link with `-lcudart`.",
        "",
        "warning[path-leak] lib/pkgconfig/solver.pc (already in the base)",
        "  It names the build folder.",
        "  in: all 18 variants",
        "",
        "unchecked[GPU tests] lib/libsolver.so.1",
        "  this machine has no GPU",
        "",
        "Selected 18 of 36 variants.",
        "fail: 1 error, 1 warning; 18 variants (12 passed, 6 failed); 18 binaries examined; "
        "1 check not done",
    ]


def test_long_evidence_is_cut_and_counted():
    finding = Finding("r", "error", "s", "m", tuple(f"symbol{n}" for n in range(500)))
    text = render(Report((finding,)), "text")
    assert len(text.splitlines()) < 20
    assert "and 488 more" in text


def test_one_cause_in_two_files_keeps_whose_evidence_is_whose():
    findings = tuple(Finding("r", "error", name, "m", (f"in {name}",)) for name in "ab")
    (cause,) = digest.causes(findings)
    assert (cause.subjects, cause.evidence) == (("a", "b"), ("a: in a", "b: in b"))


@pytest.mark.parametrize(
    ("chosen", "words"),
    [
        (lambda v: v.cuda == "13.0" and v.compiler == "gcc", "3 variants, all CUDA 13.0, gcc"),
        (lambda v: v.cuda != "none", "12 variants, all with CUDA"),
        (lambda v: v.mpi == "none", "6 variants, all without MPI"),
        (lambda v: v.id == "solver-none-gcc-none", "solver-none-gcc-none"),
    ],
)
def test_variants_are_described_by_what_they_share(chosen, words):
    variants = samples.matrix()
    assert digest.Matrix(variants).describe([v.id for v in variants if chosen(v)]) == words


def test_a_recipes_own_key_is_shown_only_if_it_tells_variants_apart():
    base = samples.variant()
    variants = tuple(
        replace(base, id=scalar, keys={"scalar": scalar, "zlib": "1"})
        for scalar in ("real", "complex")
    )
    header = render(Report(variants=variants), "text").splitlines()[0]
    assert header.split() == ["package", "version", "cuda", "compiler", "mpi", "scalar", "status"]


@pytest.mark.parametrize("text", samples.HOSTILE)
def test_control_characters_never_reach_the_terminal(text):
    assert render(samples.filled_with(text), "text").replace("\n", "").isprintable()


def test_an_incomplete_run_says_so():
    text = render(samples.incomplete(), "text")
    assert "incomplete[every variant] shard 2/2" in text
    assert text.splitlines()[-1].startswith("incomplete: ")


def test_text_and_policy_import_no_heavy_library():
    code = "import sys, hetval.report.text, hetval.commands.check; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"yaml", "rich", "jinja2", "rattler", "msgspec"}.intersection(loaded)
