"""Targets against machines."""

import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import hetval as api
from tests.support import hip
from tests.support.packages import files_in, index_channel, make_package
from tests.support.project import statuses
from tests.support.toolchains import toolchain

PRELUDE = r"""
set -e; mkdir -p out; HERE='-Wl,-rpath,$ORIGIN'
prog() {
  mkdir -p "$(dirname "$1")"
  gcc -w -fPIC -x c - -x none -o "$1" -Wl,--no-as-needed "${@:3}" <<<"$2"
}
lib() { prog "$1" "$2" -shared -Wl,-soname,"${1##*/}" "${@:3}"; }
# A library of one version, and a library that uses it.
versioned() { echo "$2 { f; };" >map; lib "$1" 'int f() { return 0; }' -Wl,--version-script=map; }
user() { lib "$1" 'int f(); int g() { return f(); }' "${@:2}"; }
"""
ZSTD = 0x8000


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda script, tools="gnu": toolchain(tools).run(
        ["bash", "-c", PRELUDE + script], tmp_path
    )


def said(outcome):
    return sorted((item["rule"], item["severity"]) for item in outcome.findings())


def kernels(*files):
    """C for fatbins whose images are just a kernel's mark: (GPU, PTX version or none, flags)."""
    words = []
    for images in files:
        words += [0xBA55ED50, 0x100001, 88 * len(images), 0]
        for gpu, ptx, flags in ((*image, None, 0)[:3] for image in images):
            version = ptx[0] << 16 | ptx[1] if ptx else 0
            words += [1 if ptx else 2, 64, 24, 0, 0, 0, version, gpu, 0, 0, flags or 0, *[0] * 5]
            words += [0x766E2E00, 0x6E6F632E, 0x6E617473, 0x2E3074, 0, 0]
    array = ", ".join(map(str, words))
    return f"'__attribute__((section(\".nv_fatbin\"))) const unsigned code[] = {{{array}}};'"


ARCH, DRIVER = [("gpu-arch", "error")], [("driver-floor", "error")]


@pytest.mark.parametrize(
    ("files", "machines"),
    [
        (
            [[(80,)]],
            {"a40": [], "h100": ARCH, "gpu=a100,t4": ARCH, "mi300x": ARCH, "gpu=a100,gfx1036": []},
        ),
        ([[(80,)]], {"gpu=none": [("gpu-arch", "warning")], "glibc=2.36": []}),
        ([[(100, None, 0x10_0000)]], {"b200": [], "b300": ARCH}),
        ([[(100, None, 0x20_0000)]], {"b300": [], "rtx5090": ARCH}),
        ([[(80,)], [(80,), (90,)]], {"a100": [], "h100": ARCH}),
        (
            [[(80,), (80, (8, 8))]],
            {
                "a100,driver=525": [],
                "h100,driver=570.1": DRIVER,
                "h100,driver=575": [],
                "h100,driver=535,cuda=12.9": [],
                "h100": [],
                "driver=525": [],
                "v100,driver=525": ARCH,
            },
        ),
        ([[(80, (8, 8))]], {"driver=535": DRIVER, "cuda=12.8": DRIVER}),
        ([[(80, (9, 9))]], {"driver=580": DRIVER, "driver=700": [("driver-floor", "warning")]}),
        ([[(80, None, ZSTD)]], {"a100,driver=535": DRIVER, "a100,driver=550": []}),
    ],
)
def test_nvidia_code(run, hetval, files, machines):
    run(f"lib out/libk.so {kernels(*files)}")
    assert {on: said(hetval("check", "out", "--on", on)) for on in machines} == machines


@pytest.mark.parametrize(("tools", "old", "new"), [("cuda12", 520, 525), ("cuda13", 575, 580)])
def test_a_static_runtime_shows_its_major_when_stripped(run, hetval, tools, old, new):
    lib = toolchain(tools).prefix / "lib"
    source = "'int cudaFree(void *); int f() { return cudaFree(0); }'"
    flags = f"-s -Wl,--gc-sections {lib}/libcudart_static.a -ldl -lrt -lpthread"
    run(f"lib out/libk.so {source} {flags}", tools)
    (finding,) = hetval("check", "out", "--on", f"driver={old}").findings("driver-floor")
    assert finding["evidence"] == [f"it holds the runtime of CUDA {tools[-2:]}"]
    assert hetval("check", "out", "--on", f"driver={new}").findings("driver-floor") == []


@pytest.mark.parametrize(
    ("library", "on", "expected"),
    [
        ("libcudart.so.13", "driver=575.57.08", DRIVER),
        ("libcublas.so.12", "driver=470", DRIVER),
        ("libcudart.so.11.0", "driver=450.80.02", []),
        ("libcudart.so.10.2", "driver=418", DRIVER),
        ("libnvrtc.so.13", "driver=535", []),
        ("libcudart.so.13", "h100,driver=none", DRIVER),
        ("libcudart.so.13", "gpu=none,driver=none", []),
    ],
)
def test_a_shared_runtime(run, hetval, library, on, expected):
    run(f'lib out/{library} "int f() {{ return 0; }}"; user out/libk.so out/{library} "$HERE"')
    assert said(hetval("check", "out", "--on", on)) == expected


@pytest.mark.parametrize(
    ("body", "flags", "expected"),
    [
        ("cuGraphAddNode_v2()", "", DRIVER),
        ("cuMemPrefetchAsync_v2_ptsz()", "", []),
        ("cuDriverGetVersion() && cuGraphAddNode_v2()", "-Wl,-z,now", DRIVER),
        (
            "cuDriverGetVersion() && cuGraphAddNode_v2()",
            "-Wl,-z,lazy",
            [("driver-floor", "warning")],
        ),
    ],
)
def test_linked_driver_functions(run, hetval, body, flags, expected):
    names = "cuGraphAddNode_v2(), cuMemPrefetchAsync_v2_ptsz(), cuDriverGetVersion()"
    source = f"'int {names}; int f() {{ return {body}; }}'"
    run(f"lib stub/libcuda.so.1 ''; lib out/libk.so {source} stub/libcuda.so.1 {flags}")
    assert said(hetval("check", "out", "--on", "driver=535")) == expected
    assert said(hetval("check", "out", "--on", "driver=545")) == []
    assert said(hetval("check", "out", "--on", "gpu=none,driver=none")) == [
        ("missing-library", "error")
    ]


def test_a_dependency_must_run_too_unless_it_is_nvidias_and_chooses(run, hetval):
    code = kernels([(80,)], [(80,), (90,)])
    for name, expected in ("libdep.so", ARCH), ("libcublas.so.12", []):
        run(f'lib out/{name} {code}; lib out/libtop.so "" out/{name} "$HERE"')
        outcome = hetval("check", "out/libtop.so", "--on", "h100")
        assert said(outcome) == expected
        assert name in str(outcome.findings() or outcome.json["excused"])


@pytest.mark.parametrize(
    ("spec", "short", "enough", "rule"),
    [
        ("__glibc >=2.28,<3.0.a0", "glibc=2.17", "glibc=2.28", "version-floor"),
        ("__cuda >=13", "driver=575", "driver=580", "driver-floor"),
        ("__archspec 1.* x86_64_v4", "zen2", "zen4", "cpu-baseline"),
    ],
)
def test_what_a_package_requires_of_the_machine(run, hetval, tmp_path, spec, short, enough, rule):
    run("lib out/lib/libk.so 'int f() { return 0; }'")
    package = make_package(tmp_path / "c", "k", files=files_in(tmp_path / "out"), depends=[spec])
    check = ("check", package, "-c", index_channel(tmp_path / "c"))
    (finding,) = hetval(*check, "--on", short, "--on", enough).findings()
    assert (finding["rule"], finding["severity"], finding["machines"]) == (rule, "error", [short])
    assert spec in finding["message"]


def test_a_wheels_tag_and_its_code_are_one_cause(hetval, wheels):
    plain = wheels.wheel("plain", {"plain.so": wheels.ext("plain")})
    source = "int getentropy(); int f() { return getentropy(); }"
    newer = wheels.wheel("newer", {"newer/libn.so": wheels.lib("libn.so", source, "-lc")})
    for wheel, words in ((plain, "its tag is manylinux_2_"), (newer, "it needs GLIBC_2.25")):
        outcome = hetval("check", wheel, "--no-index", "--on", "glibc=2.17")
        (finding,) = outcome.findings("version-floor")
        assert words in finding["message"]


def test_a_file_of_tables_needs_no_code_for_the_gpu(run, hetval, tmp_path):
    """As in cuRAND 10.4."""
    (tmp_path / "kernel.cu").write_text("__global__ void k(float *x) { ++*x; }")
    (tmp_path / "table.cu").write_text("__device__ int table[20000] = {1};")
    run(
        "nvcc -c -Xcompiler -fPIC -arch=sm_90 kernel.cu;"
        "nvcc -c -Xcompiler -fPIC -arch=sm_75 table.cu;"
        "nvcc -shared kernel.o table.o -o out/libk.so",
        "cuda13",
    )
    assert said(hetval("check", "out", "--on", "h100,driver=535,cuda=13.0")) == []
    assert said(hetval("check", "out", "--on", "t4")) == ARCH


def test_the_fix_names_a_toolkit_that_has_the_gpu(run, hetval):
    run(f"lib out/libk.so {kernels([(80,)])}")
    fixes = [hetval("check", "out", "--on", gpu).findings()[0]["fix"] for gpu in ("v100", "t4")]
    assert ["CUDA 12 is the last" in fix for fix in fixes] == [True, False]


def test_a_package_with_one_file_for_each_gpu(run, hetval, tmp_path):
    run("; ".join(f"lib out/lib/libk_sm{n}.so {kernels([(n,)])}" for n in (80, 90)))
    depends = ["__glibc >=2.17"]
    package = make_package(tmp_path / "c", "k", files=files_in(tmp_path / "out"), depends=depends)
    check = ("check", package, "-c", index_channel(tmp_path / "c"), "--on")
    assert said(hetval(*check, "h100")) == [("gpu-arch", "warning")]
    assert said(hetval(*check, "t4")) == ARCH


@pytest.mark.parametrize(
    ("constrains", "severity"), [(["cuda-version >=13"], "warning"), ([], "error")]
)
def test_a_plugin_for_the_gpu(run, hetval, tmp_path, constrains, severity):
    run(
        f"lib stub/libcuda.so.1 ''; lib out/lib/net/libnet_cuda.so {kernels([(80,)])} stub/*;"
        "lib out/lib/libnet.so 'void *dlopen(); void *f(char *x) { return dlopen(x, 2); }' -ldl"
    )
    fields = {"depends": ["__glibc >=2.17"], "constrains": constrains}
    package = make_package(tmp_path / "c", "net", files=files_in(tmp_path / "out"), **fields)
    check = ("check", package, "-c", index_channel(tmp_path / "c"), "--on")
    outcome = hetval(*check, "driver=none", "--on", "h100")
    found = {(f["rule"], f["severity"]) for f in outcome.findings() if f["machines"]}
    assert found == {("missing-library", "warning"), ("gpu-arch", severity)}


def test_amd_code(run, hetval, tmp_path):
    (tmp_path / "a.hip").write_text(hip.source("a"))
    (tmp_path / "runtime.c").write_text(hip.RUNTIME)
    targets = hip.offload("gfx90a:xnack-", "gfx942:sramecc+", "gfx11-generic")
    run(
        f"{hip.CLANG} {targets} -c a.hip; lib out/libamdhip64.so.6 '' runtime.c;"
        'lib out/liba.so "" a.o out/libamdhip64.so.6 "$HERE"',
        "hip",
    )
    machines = {
        "gpu=gfx90a:sramecc+:xnack-": [],
        "gpu=mi250x:xnack+": ARCH,
        "mi250x": [("gpu-arch", "note")],
        "mi300x": [("gpu-arch", "warning")],
        "gpu=gfx942:sramecc-": ARCH,
        "rx7900xtx,driver=none": [],
        "mi100": ARCH,
        "h100,driver=580": ARCH,
    }
    assert {on: said(hetval("check", "out", "--on", on)) for on in machines} == machines


FLOOR = [("version-floor", "error")]


def test_glibc_of_a_dependency_and_one_later_than_this_machines(run, hetval):
    run(
        "versioned new/libm.so.6 GLIBC_2.99; user out/libdep.so new/libm.so.6;"
        'lib out/libtop.so "" out/libdep.so "$HERE"'
    )
    (finding,) = hetval(
        "check", "out/libtop.so", "--on", "glibc=2.99", "--on", "glibc=2.98"
    ).findings()
    assert (finding["subject"], finding["machines"]) == ("libtop.so", ["glibc=2.98"])
    assert finding["evidence"] == ["it loads libdep.so, which needs GLIBC_2.99", "f@GLIBC_2.99"]
    assert said(hetval("check", "out")) == FLOOR


def test_only_a_libstdcxx_that_is_the_machines_counts(run, hetval):
    run(
        "versioned new/libstdc++.so.6 GLIBCXX_3.4.99; echo 'int f(); int g() { return f(); }' >x.c;"
        "gcc -c -fPIC x.c; ld -shared x.o new/* -rpath '$ORIGIN' -o out/libx.so"
    )
    (finding,) = hetval("check", "out", "--on", "libstdcxx=8").findings()
    assert "the machine has a libstdc++.so.6 that goes up to GLIBCXX_3.4.25" in finding["message"]
    assert said(hetval("check", "out", "--on", "libstdcxx=3.4.99")) == []
    run("cp new/* out")
    assert said(hetval("check", "out", "--on", "libstdcxx=8")) == []


def test_an_executable_stack_fails_from_glibc_2_41_on(run, hetval):
    run("lib out/fast.so 'int start;' -Wl,-z,execstack")
    outcome = hetval("check", "out", "--on", "glibc=2.40", "--on", "glibc=2.41")
    assert said(outcome) == [("cannot-dlopen", "error")]
    assert [row["verdict"] for row in outcome.json["machines"]] == ["pass", "fail"]


def test_an_external_mpi(run, hetval, tmp_path):
    run("lib site/libmpi.so.40 ''; lib out/lib/libx.so '' site/libmpi.so.40")
    make_package(tmp_path / "c", "openmpi", "5.0", "external_1")
    depends = ["__glibc >=2.17", "openmpi"]
    package = make_package(tmp_path / "c", "x", files=files_in(tmp_path / "out"), depends=depends)
    check = ("check", package, "-c", index_channel(tmp_path / "c"), "--on")
    (finding,) = hetval(*check, "mpi=mpich").findings()
    assert finding["message"] == "it takes Open MPI from the machine, which has only MPICH"
    assert "a build for MPICH" in finding["fix"]
    assert said(hetval(*check, "mpi=openmpi")) == said(hetval(*check, "glibc=2.28")) == []
    assert said(hetval("check", "out", "--on", "mpi=openmpi")) == []


@pytest.mark.skipif(
    not (shutil.which("qemu-aarch64") and shutil.which("aarch64-linux-gnu-gcc")),
    reason="needs Debian's qemu-user and gcc-aarch64-linux-gnu",
)
@pytest.mark.parametrize("linked", [4096, 16384, 65536])
def test_page_sizes_as_the_loader_takes_them(run, hetval, linked):
    run(
        'gcc() { /usr/bin/aarch64-linux-gnu-gcc "$@"; }; unset COMPILER_PATH;'
        f"lib out/libf.so 'int x; int f() {{ return x++; }}' -Wl,-z,max-page-size={linked};"
        "prog out/app 'int f(); int main() { return f(); }' out/libf.so \"$HERE\""
    )
    for page in ("4096", "16384", "65536"):
        qemu = ["qemu-aarch64", "-p", page, "-L", "/usr/aarch64-linux-gnu", "out/app"]
        ran = subprocess.run(qemu, capture_output=True, text=True)
        if "deprecated" in ran.stderr:
            pytest.skip("needs a qemu before 9.0, which can change the page size")
        outcome = hetval("check", "out/app", "--on", f"page-size={page}")
        assert said(outcome) == [("page-size", "error")] * bool(ran.returncode)
        assert outcome.status == bool(ran.returncode)


def test_another_processor_is_one_finding_and_x86_has_no_page_size(run, hetval):
    run("lib out/liba.so ''; lib out/libb.so ''")
    outcome = hetval("check", "out", "--on", "power9,glibc=2.1,page-size=64k")
    assert said(outcome) == [("wrong-platform", "error")]
    assert said(hetval("check", "out", "--on", "cpu=x86-64-v3,page-size=64k")) == []


def test_every_format_has_the_table(run, hetval, tmp_path):
    run(f"lib out/libk.so {kernels([(80,)])}")
    (tmp_path / "node.yaml").write_text("name: <b>|@hopper\ngpu: h100")
    check = ("check", "out", "--on", "a100", "--on", "node.yaml", "--on", "a100")
    rows = [(row["name"], row["verdict"]) for row in hetval(*check).json["machines"]]
    assert rows == [("a100", "pass"), ("<b>|@hopper", "fail")]
    sarif = json.loads(hetval(*check, format="sarif").out)["runs"][0]["properties"]["machines"]
    assert [(row["name"], row["verdict"]) for row in sarif] == rows
    suite = ElementTree.fromstring(hetval(*check, format="junit").out)
    cases = suite.findall(".//testcase[@classname='hetval.machine']")
    assert [case.find("failure") is None for case in cases] == [True, False]
    assert "<b>|@hopper  sm_90" in hetval(*check, format="text").out
    assert r"| `<b>\|@hopper` | `sm_90` |" in hetval(*check, format="markdown").out
    assert '<th scope="row">&lt;b&gt;|@hopper</th>' in hetval(*check, format="html").out
    assert [f.machines for f in api.check("out", on=tmp_path / "node.yaml").errors] == [
        (rows[1][0],)
    ]


def test_check_keeps_the_promises_for_its_processor_and_takes_waivers(run, hetval, tmp_path):
    run(f"lib out/libk.so {kernels([(80,)])}")
    text = "machines: [grace, 'zen2,h100', {gpu: t4, variant: cuda=12}]\n"
    (tmp_path / "hetval.yaml").write_text(text)
    outcome = hetval("check", "out")
    assert (said(outcome), [m["name"] for m in outcome.json["machines"]]) == (ARCH, ["zen2,h100"])
    text += "waivers: [{rule: gpu-arch, subject: libk.so, reason: Later.}]"
    (tmp_path / "hetval.yaml").write_text(text)
    assert [row["verdict"] for row in hetval("check", "out").json["machines"]] == ["pass"]


def test_validate_checks_again_when_a_promised_machine_changes(project):
    project.mpis("nompi")
    promise = "machines: [../node.yaml, {glibc: 2.1, variant: mpi=mpich}]"
    project.write({"recipes/hetval.yaml": promise, "node.yaml": "glibc: 2.99"})
    assert (project.validate().status, len(project.ran())) == (0, 2)
    project.write({"node.yaml": "glibc: 2.1"})
    outcome = project.validate()
    assert (statuses(outcome.json)["stem-cpu-nompi"], project.ran()) == ("failed", [])
    saved = project.hetval("report", "run").json
    assert [(row["glibc"], row["verdict"]) for row in saved["machines"]] == [("2.1", "fail")]


def test_a_plain_check_imports_nothing_for_machines(run):
    run("lib out/liba.so ''")
    code = "import hetval, sys; hetval.check('out'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    heavy = ("archspec", "pynvml", "iced_x86", "hetval.machines", "hetval.rules.machine")
    assert [name for name in modules if name.startswith(heavy)] == []
