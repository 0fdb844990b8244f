"""Every kind of target, and what is wrong with the ones that can't be checked."""

import json
import os

import pytest

from hetval.analysis.loading.specs import lower_bound
from hetval.ecosystems.conda.prefix import claims_of
from hetval.model.target import Claims
from tests.support.packages import index_channel, make_package

HERE = "-Wl,-rpath,'$ORIGIN'"
GLIBC = "__glibc >=2.34"


@pytest.fixture
def channel(shop, tmp_path):
    """A channel with libmesh, and with `tools`, which has a library and depends on libmesh."""
    folder = tmp_path / "channel"
    mesh = shop.library("libmesh.so.1", "mesh() {}")
    unused = shop.library("libbroken.so", "f() { nowhere(); }")
    make_package(folder, "libmesh", files={"lib/libmesh.so.1": mesh, "lib/libbroken.so": unused})
    tools = {"lib/libtools.so": shop.library("libtools.so")}
    make_package(folder, "tools", files=tools, depends=["libmesh >=1"])
    make_package(folder, "mesh", depends=["libmesh >=1"])
    index_channel(folder)
    return folder


@pytest.mark.parametrize(
    ("depends", "suffix", "expected"),
    [
        ("libmesh", ".conda", None),
        ("mesh", ".tar.bz2", None),
        ("tools", ".conda", ("warning", "undeclared-dependency")),
        (GLIBC, ".conda", ("error", "missing-library")),
    ],
)
def test_a_package_has_only_what_it_declares(depends, suffix, expected, channel, shop, verdicts):
    files = {
        "lib/libsolver.so": shop.library("libsolver.so", "f() { mesh(); }", f"libmesh.so.1 {HERE}")
    }
    path = make_package(shop.root, "solver", files=files, depends=[depends], suffix=suffix)
    assert verdicts(path, "-c", channel) == ([(*expected, "lib/libsolver.so")] if expected else [])
    assert verdicts.outcome.json["binaries"] == 1


def test_a_spec(channel, verdicts, hetval):
    assert verdicts("tools >=1", "-c", channel) == []
    assert verdicts("libmesh", "-c", channel) == [("error", "undefined-symbol", "lib/libbroken.so")]
    unknown = hetval("check", "tools >=2", "-c", channel)
    assert unknown.status == 2 and "tools >=2" in unknown.err


def test_a_package_whose_dependencies_are_not_to_be_had(channel, shop, hetval):
    path = make_package(shop.root, "solver", depends=["absent"])
    outcome = hetval("check", path, "-c", channel)
    assert outcome.status == 3 and "absent" in outcome.json["unchecked"][0]["why"]
    # What can be told without them is told.
    library = shop.library("liba.so", "f() { getrandom(); mesh(); }", "libmesh.so.1")
    depends = ["absent", "__glibc >=2.17"]
    path = make_package(shop.root, "solver", files={"lib/liba.so": library}, depends=depends)
    outcome = hetval("check", path, "-c", channel)
    assert [item["rule"] for item in outcome.findings()] == ["version-floor"]
    assert hetval("check", path, "--platform", "linux64").status == 2


def test_the_machines_libraries_hide_nothing(shop, verdicts):
    loose = shop.library("libsolver.so", flags="-lgcc_s")
    assert verdicts(loose) == []
    path = make_package(shop.root, "solver", files={"lib/libsolver.so": loose})
    assert verdicts(path) == [("error", "missing-runtime", "lib/libsolver.so")]
    shop.library("libmesh.so.1")
    loose = shop.library("libsolver.so", flags=f"libmesh.so.1 -Wl,-rpath,'{shop.root}'")
    path = make_package(shop.root, "solver", files={"lib/libsolver.so": loose})
    assert ("error", "undeclared-dependency", "lib/libsolver.so") in verdicts(path)


@pytest.mark.parametrize(
    ("depends", "severity"),
    [(["__glibc >=2.17,<3.0.a0"], "error"), ([], "warning"), ([GLIBC], None)],
)
def test_glibc_against_the_metadata(depends, severity, shop, verdicts):
    files = {"lib/libsolver.so": shop.library("libsolver.so", "f() { getrandom(); }")}
    found = verdicts(make_package(shop.root, "solver", files=files, depends=depends))
    assert found == ([(severity, "version-floor", "lib/libsolver.so")] if severity else [])
    assert not severity or "getrandom@GLIBC_2.25" in verdicts.outcome.findings()[0]["evidence"]


def environment(shop, *records):
    for record in records:
        shop.write(f"conda-meta/{record['name']}.json", json.dumps({"version": "1", **record}))


@pytest.mark.parametrize(("bound", "fails"), [(">=9", True), (">=12", False)])
def test_libstdcxx_against_the_metadata(bound, fails, shop, verdicts):
    shop.write("map", "GLIBCXX_3.4.30 { global: *; };")
    shop.library("lib/libstdc++.so.6", "wait_() {}", "-Wl,--version-script,map")
    shop.library("lib/liba.so", "f() { wait_(); }", f"lib/libstdc++.so.6 {HERE}")
    environment(
        shop,
        {"name": "libstdcxx-ng", "files": ["lib/libstdc++.so.6"]},
        {"name": "a", "files": ["lib/liba.so"], "depends": [f"libstdcxx-ng {bound}"]},
    )
    assert verdicts() == [("error", "version-floor", "lib/liba.so")] * fails


def test_a_file_that_two_packages_ship(shop, verdicts):
    shop.library("lib/libleaf.so")
    for folder in ("lib", "__clobbers__/mesh/lib"):
        shop.library(f"{folder}/libmesh.so", flags=f"lib/libleaf.so {HERE}")
    shop.library("lib/liba.so", flags=f"lib/libmesh.so {HERE}")
    environment(
        shop,
        {"name": "mesh", "files": ["__clobbers__/mesh/lib/libmesh.so"]},
        {"name": "fork", "files": ["lib/libmesh.so", "lib/libleaf.so"]},
        {"name": "a", "files": ["lib/liba.so"], "depends": ["mesh"]},
    )
    assert verdicts() == []
    environment(shop, {"name": "a", "files": ["lib/liba.so"]})
    assert verdicts() == [("error", "undeclared-dependency", "lib/liba.so")]


def test_what_another_output_of_the_recipe_brings_is_declared(shop, verdicts):
    shop.library("lib/libmesh.so")
    shop.library("lib/libGL.so.1")
    shop.library("lib/libcore.so")
    shop.library("lib/liba.so", flags=f"lib/libmesh.so {HERE}")
    user = {"name": "a", "files": ["lib/liba.so"]}
    environment(
        shop,
        {"name": "mesh", "files": ["lib/libmesh.so"]},
        {"name": "gl", "files": ["lib/libGL.so.1"]},
        {"name": "core", "files": ["lib/libcore.so"], "depends": ["mesh >=1"]},
        {**user, "depends": ["core 1 h0_0"]},
    )
    assert verdicts() == []
    environment(shop, {**user, "depends": ["core >=1"]})
    assert verdicts() == [("note", "undeclared-dependency", "lib/liba.so")]
    shop.library("lib/liba.so", flags=f"lib/libGL.so.1 {HERE}")  # every desktop has it
    assert verdicts() == [("warning", "undeclared-dependency", "lib/liba.so")]


def test_a_plugins_host_may_take_a_library_from_the_machine(shop, verdicts):
    shop.library("lib/app/libvm.so", "run() { dlopen(); }", "-lgcc_s -ldl")
    shop.library("lib/app/auth.so", flags="lib/app/libvm.so")
    files = ["lib/app/libvm.so", "lib/app/auth.so"]
    environment(shop, {"name": "a", "files": files, "depends": [GLIBC]})
    assert verdicts() == [("warning", "undeclared-dependency", "lib/app/libvm.so")]


def test_mpi_variants_in_an_environment(shop, verdicts):
    shop.library("../libmpi.so.40", "MPI_Init() {}")
    shop.library("lib/liba.so", "f() { MPI_Init(); }", "../libmpi.so.40")
    shop.library("lib/libserial.so")
    external = {"name": "openmpi", "build": "external_1"}
    serial = {"name": "serial", "build": "nompi_h1_0", "files": ["lib/libserial.so"]}
    user = {"name": "a", "files": ["lib/liba.so"], "depends": ["openmpi", "serial"]}
    environment(shop, external, serial, {**user, "build": "mpi_openmpi_h1_0"})
    assert verdicts() == []
    for build in ("nompi_h1_0", "mpi_mpich_h1_0"):
        environment(shop, {**user, "build": build})
        assert verdicts() == [("error", "variant-mismatch", "lib/liba.so")]


def test_an_extension_against_the_environments_python(shop, verdicts):
    shop.program("bin/python3.12", "PyModule_Create2() {} main() {}", "-rdynamic")
    name = "lib/python3.12/site-packages/fast.so"
    environment(shop, {"name": "python", "files": ["bin/python3.12"], "depends": [GLIBC]})
    shop.library(name, "PyInit_fast() { PyModule_Create2(); }")
    assert verdicts() == []
    shop.library(name, "PyInit_fast() { PyModule_Create2(); PyList_GetItemRef(); }")
    assert verdicts() == [("error", "undefined-symbol", name)]


def test_a_claim_that_nothing_uses(shop, verdicts):
    shop.library("liba.so")
    assert verdicts(None, "--cuda", "none", "--mpi", "none", "--compiler", "gcc") == []
    for claim in (("--cuda", "12.9"), ("--mpi", "mpich"), ("--compiler", "intel")):
        assert verdicts(None, *claim) == [("error", "variant-mismatch", "liba.so")]


@pytest.mark.parametrize(
    ("build", "claims"),
    [
        ("cuda129_intel_mpi_mpich_h1234567_0", Claims("12.9", "intel", "mpich")),
        ("mpi_openmpi_cuda_h1_0", Claims(mpi="openmpi")),
        ("cuda12_nompi_py312h1_0", Claims(cuda="12", mpi="none")),
        ("cpu_mkl_h1_0", Claims(cuda="none")),
        ("intel_1234", Claims()),
        ("py312hcda120f_0", Claims()),
    ],
)
def test_claims_of_a_build_string(build, claims):
    assert claims_of(build) == claims


@pytest.mark.parametrize(
    ("spec", "bound"),
    [
        ("__glibc >=2.17,<3.0.a0", (2, 17)),
        ("libgcc>= 14", (14,)),
        ("libgcc <15, >=12.1 *_1", (12, 1)),
        ("a 1.2.*|>=3", (1, 2)),
        ("a <3", ()),
        ("a", ()),
    ],
)
def test_lower_bounds(spec, bound):
    assert lower_bound(spec) == bound


def test_a_spack_prefix(shop, verdicts):
    mesh, solver = f"mesh-1.0-{'a' * 32}", f"solver-1.0-{'b' * 32}"
    shop.library(f"{mesh}/lib/libmesh.so", "mesh() {}")
    shop.library(f"{mesh}/lib/libbroken.so", "f() { nowhere(); }")
    flags = f"{mesh}/lib/libmesh.so -Wl,-rpath,'{shop.root}/{mesh}/lib'"
    shop.library(f"{solver}/lib/libsolver.so", "f() { mesh(); }", flags)

    def check(kinds, **variants):
        edge = {"name": "mesh", "hash": "a" * 32, "parameters": {"deptypes": kinds}}
        top = {"name": "solver", "hash": "b" * 32, "parameters": variants, "dependencies": [edge]}
        nodes = [{**node, "version": "1.0"} for node in (top, {"name": "mesh", "hash": "a" * 32})]
        shop.write(f"{solver}/.spack/spec.json", json.dumps({"spec": {"nodes": nodes}}))
        return verdicts(shop.root / solver)

    assert check(["build", "link"], cuda=False) == []
    assert check(["build"]) == [("error", "undeclared-dependency", "lib/libsolver.so")]
    assert "depends_on" in verdicts.outcome.findings()[0]["fix"]


def test_waivers_come_from_the_folders_policy(shop, verdicts):
    shop.library("liba.so", "f() { nowhere(); }")
    waiver = "waivers:\n- {rule: undefined-symbol, subject: %s, reason: the host has it}\n"
    shop.write("hetval.yaml", waiver % "liba.so")
    assert verdicts() == [("note", "undefined-symbol", "liba.so")]
    shop.write("hetval.yaml", waiver % "libb.so")
    assert [rule for _, rule, _ in verdicts()] == ["undefined-symbol", "unused-waiver"]


def test_nothing_to_check_is_not_a_pass(shop, hetval):
    text = shop.write("notes.txt", "no binary")
    os.mkfifo(shop.root / "libpipe.so")
    (shop.root / "loop").symlink_to(".")
    (shop.root / "libself.so").symlink_to("libself.so")
    assert hetval("check", shop.root).status == 3
    assert hetval("check", text).status == 2
    data = shop.library("liba.so").read_bytes()
    assert hetval("check", shop.write("libcross.so", data[:18] + b"\x15" + data[19:])).status == 3


@pytest.mark.parametrize("name", ["lib/absent", "libabsent.so.1", "absent.conda", "", "a >>= 1"])
def test_a_mistyped_target(name, hetval):
    outcome = hetval("check", name)
    assert (outcome.status, outcome.out) == (2, "") and repr(name) in outcome.err


@pytest.mark.parametrize("name", ["conda-meta/a.json", ".spack/spec.json"])
@pytest.mark.parametrize("text", ["", "[]", '{"name": 1, "version": 2}', "[" * 100_000])
def test_damaged_metadata(name, text, shop, hetval):
    shop.write(name, text)
    outcome = hetval("check", shop.root)
    assert outcome.status == 2 and name in outcome.err


def test_spaces_other_letters_and_cycles(shop, verdicts):
    shop.library("größe x/liba.so", "a() {}")
    shop.library("größe x/libb.so", "b() { a(); }", f"'größe x/liba.so' {HERE}")
    shop.library("größe x/liba.so", "a() { b(); c(); }", f"'größe x/libb.so' {HERE}")
    assert verdicts() == [("error", "undefined-symbol", "größe x/liba.so")]
