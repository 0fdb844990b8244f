"""A claim on the command line is judged, or else the check is incomplete."""

import pytest


@pytest.fixture
def archive(shop):
    shop.write("../k.c", "int cudaMalloc(); int f() { return cudaMalloc(); }")
    shop.run("gcc -c ../k.c -o ../k.o && ar rc libk.a ../k.o")


def test_an_archive_that_calls_cuda(archive, verdicts):
    assert verdicts(None, "--cuda", "none") == [("error", "variant-mismatch", "libk.a")]


@pytest.mark.parametrize("claim", ["--cuda=12", "--mpi=mpich", "--compiler=intel", "--gpu-arch=80"])
def test_what_an_archive_cannot_show(archive, shop, hetval, claim):
    assert hetval("check", shop.root).status == 0
    assert hetval("check", shop.root, claim).status == 3


def test_another_compilers_mark_beside_gccs(shop, hetval):
    shop.library("liba.so")
    assert hetval("check", shop.root, "--compiler=gcc").status == 0
    shop.library("libb.so", '__asm__(".ident \\"clang version 18\\"");')
    outcome = hetval("check", shop.root, "--compiler=gcc")
    assert (outcome.status, outcome.json["unchecked"][0]["subject"]) == (3, "libb.so")
