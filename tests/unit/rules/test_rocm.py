"""The GPU rules, on HIP code."""

import pytest

from hetval.ecosystems.spack import prefix as spack_prefix
from hetval.errors import InputError
from hetval.knowledge import amd, gpus
from hetval.knowledge.providers import provider_of_symbol
from tests.support import hip
from tests.support.toolchains import toolchain


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runtime.c").write_text(hip.RUNTIME)
    for name in "ab":
        (tmp_path / f"{name}.hip").write_text(hip.source(name))
    return lambda command: toolchain("hip").run(f"set -e; {command}", cwd=tmp_path)


def runtime(folder, major=6):
    name = f"libamdhip64.so.{major}"
    return f"mkdir -p {folder}; gcc -shared -fPIC runtime.c -Wl,-soname,{name} -o {folder}/{name}"


def library(folder, *targets):
    link = f"gcc -shared -Wl,-rpath,'$ORIGIN' a.o {folder}/libamdhip64.so.6 -o {folder}/liba.so"
    return f"{runtime(folder)}; {hip.CLANG} {hip.offload(*targets)} -c a.hip; {link}"


def said(outcome):
    return [(item["rule"], item["severity"], item["message"]) for item in outcome.findings()]


@pytest.mark.parametrize(
    ("code", "gpu", "runs"),
    [
        ("gfx90a", "MI250X", True),
        ("gfx90a", "gfx90a:xnack+", True),
        ("gfx90a:xnack-", "gfx90a:xnack+:sramecc+", False),
        ("gfx90a:xnack-", "gfx90a:sramecc+:xnack-", True),
        ("gfx908", "gfx90a", False),
        ("gfx1100", "gfx1101", False),
        ("gfx9-generic", "gfx906", True),
        ("gfx9-generic", "gfx90a", False),
        ("gfx9-4-generic", "AMD Instinct MI355X", True),
        ("gfx9-4-generic:xnack+", "mi300x:xnack-", False),
        ("gfx10-3-generic", "gfx1036", True),
        ("gfx10-1-generic", "gfx1030", False),
        ("gfx11-generic", "Radeon RX 7900 XTX", True),
        ("gfx12-generic", "gfx1250", False),
        ("amdgcnspirv", "gfx942", True),
        ("compute_50", "gfx942", False),
    ],
)
def test_which_gpu_runs_which_code(code, gpu, runs):
    assert gpus.runs_on(gpus.arch_named(code), amd.gpu_named(gpu)) is runs


@pytest.mark.parametrize(
    "text",
    [
        "gfx90a;gfx942",
        "GFX90A, gfx942\r\n",
        "mi250x mi300x",
        "--offload-arch=gfx90a --offload-arch=gfx942",
        '-DCMAKE_HIP_ARCHITECTURES="gfx90a;gfx942"',
        "amdgpu_target=gfx90a,gfx942",
    ],
)
def test_lists_as_people_write_them(text):
    assert gpus.names_of(gpus.parse_archs(text)) == ("gfx90a", "gfx942")


@pytest.mark.parametrize("text", ["gfx", "gfx90a:xnack", "gfx90a:xnack+:xnack-", "mi999"])
def test_a_wrong_target_is_refused(text):
    with pytest.raises(InputError, match="not a GPU architecture"):
        gpus.parse_archs(text)


def test_promises(run, hetval):
    run(library("out", "gfx90a:xnack+", "gfx11-generic"))

    def check(promise):
        return hetval("check", "out", "--gpu-arch", promise)

    assert said(check("gfx90a:xnack+;gfx1100;gfx1151;gfx11-generic")) == []
    lacking = check("gfx1100;gfx942")
    assert said(lacking) == [("gpu-arch", "error", "has no code for gfx942")]
    assert "--offload-arch=gfx942" in lacking.findings()[0]["fix"]
    assert check("gfx90a:xnack-").status == check("sm_80").status == 1
    assert said(check("gfx90a")) == [
        ("gpu-arch", "warning", "has no code for a GPU that is set to gfx90a:xnack-")
    ]
    assert "gfx1151</th>" in hetval("check", "out", format="html").out


def test_each_source_file_is_judged(run, hetval):
    run(f"{library('out', 'gfx90a', 'gfx942')}; {hip.CLANG} {hip.offload('gfx90a')} -c b.hip")
    run("gcc -shared -Wl,-rpath,'$ORIGIN' a.o b.o out/libamdhip64.so.6 -o out/liba.so")
    assert said(hetval("check", "out", "--gpu-arch", "gfx90a;gfx942")) == [
        ("gpu-arch", "error", "has no code for gfx942 in 1 of its 2 HIP source files")
    ]


def test_code_objects_serve_together(run, hetval):
    device = f"mkdir -p out; {hip.CLANG} --cuda-device-only -c a.hip"
    run(f"{device} {hip.offload('gfx90a')} --no-gpu-bundle-output -o out/a.hsaco")
    run(f"{device} {hip.offload('gfx942')} --offload-compress -o out/a.co")
    assert hetval("check", "out", "--gpu-arch", "gfx90a;gfx942").status == 0
    assert said(hetval("check", "out", "--gpu-arch", "gfx90a;gfx950")) == [
        ("gpu-arch", "error", "has no code for gfx950")
    ]
    assert hetval("check", "out/a.hsaco", "--gpu-arch", "gfx942").status == 1


def test_dropped_targets(run, hetval):
    run(library("old", "gfx908", "gfx90a", "gfx1100"))
    run(library("new", "gfx90a:xnack-", "gfx11-generic"))
    assert hetval("snapshot", "old", "-o", "old.json").status == 0
    (dropped,) = hetval("diff", "old.json", "new").findings("gpu-arch-dropped")
    assert dropped["message"] == "It no longer runs on gfx908, gfx90a:xnack+."


def test_unlinked_providers(run, hetval, tmp_path):
    (tmp_path / "blas.c").write_text("int rocblas_dgemm(); int f() { return rocblas_dgemm(); }")
    run(f"{hip.CLANG} {hip.offload('gfx90a')} -c a.hip; gcc -shared -fPIC a.o blas.c -o liba.so")
    fixes = " ".join(
        item["fix"] for item in hetval("check", "liba.so").findings("undefined-symbol")
    )
    assert "-lamdhip64" in fixes and "-lrocblas" in fixes
    assert not any(map(provider_of_symbol, ("hip_joint", "hipster", "hiprand")))


def test_a_missing_device_link(run, hetval):
    run(f"! ({library('out', 'gfx90a').replace('-c a.hip', '-fgpu-rdc -c a.hip')}) 2>log")
    assert ["--hip-link" in item["fix"] for item in hetval("explain", "log").findings()] == [True]


def test_lacking_xnack_is_usual(run, hetval):
    run(library("out", "gfx90a:xnack-"))
    assert [kind for _, kind, _ in said(hetval("check", "out", "--gpu-arch", "mi250"))] == ["note"]


def test_two_rocm_majors(run, hetval):
    run(f"{library('out', 'gfx90a')}; {runtime('out', 5)}")
    needs = "-Wl,--no-as-needed,-rpath,'$ORIGIN' -Lout -la out/libamdhip64.so.5"
    run(f"gcc -shared -x c /dev/null -x none {needs} -o out/libb.so")
    assert said(hetval("check", "out")) == [
        ("cuda-mix", "error", "libraries of ROCm 5 and 6 are loaded together")
    ]


@pytest.mark.parametrize(("rocm", "promised"), [(True, ("gfx90a:xnack-", "gfx942")), (False, ())])
def test_a_spack_spec_promises_its_targets(rocm, promised):
    node = {"parameters": {"rocm": rocm, "amdgpu_target": ["gfx942", "gfx90a:xnack-", "none"]}}
    assert gpus.names_of(spack_prefix._claims(node, {}).gpu_archs) == promised
