"""A package that bounds `__cuda_arch` promises the GPUs that it admits, and no others."""

import random
from dataclasses import replace

import pytest
from rattler import Version, VersionSpec

from hetval.analysis.loading.specs import admits
from hetval.ecosystems.targets import open_target
from hetval.findings.check import check_target
from hetval.knowledge.nvidia import parse_archs
from hetval.model.abi import GpuCode, Snapshot
from hetval.model.target import Claims
from hetval.rules.abi.gpu_arch_dropped import dropped_gpus
from tests.support.recipes import write
from tests.support.toolchains import toolchain

BUILD = """set -e
echo '__global__ void scale(float *x) { *x *= 2; }' >k.cu
cu() { nvcc -shared -Xcompiler -fPIC -cudart none k.cu "$@"; }
cu -arch=sm_80 -o ptx80.so
cu -gencode arch=compute_80,code=sm_80 -o sm80.so
cu -gencode arch=compute_90,code=sm_90 -o sm90.so
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    toolchain("cuda12").run(BUILD, cwd=folder)
    return folder


@pytest.fixture
def judged(built, tmp_path):
    def judge(files, depends=(), constrains=(), **claims):
        record = {"name": "k", "version": "1", "files": files.split()}
        record |= {"depends": list(depends), "constrains": list(constrains)}
        write(tmp_path, {"conda-meta/k-1-0.json": str(record).replace("'", '"')})
        for name in files.split():
            (tmp_path / name).write_bytes((built / name).read_bytes())
        with open_target(str(tmp_path), (), None) as target:
            report = check_target(replace(target, claims=Claims(**claims)))
        found = (item for item in report.findings if item.rule == "gpu-arch")
        return [f"{item.severity}: {item.subject} {item.message}" for item in found]

    return judge


@pytest.mark.parametrize(
    ("file", "spec", "said"),
    [
        ("ptx80.so", "__cuda_arch >=8.0", ""),
        ("ptx80.so", "cuda-arch >=8.6", ""),
        ("ptx80.so", "__cuda_arch", ""),
        ("ptx80.so", "__cuda_arch >=7.0", "error: ptx80.so has no code for sm_70, sm_75, which"),
        ("ptx80.so", "cuda-arch 7.5.*", "error: ptx80.so has no code for sm_75, which"),
        ("sm80.so", "__cuda_arch >=8.0,<9.0a0", ""),
        ("sm80.so", "__cuda_arch <9", ""),
        ("sm80.so", "__cuda_arch >=8,<10", "error: sm80.so has no code for sm_90, which"),
        ("sm80.so", "__cuda_arch ==8.7", "error: sm80.so has no code for sm_87, which"),
        ("sm80.so", "__cuda_arch 8.*|>=13", "warning: sm80.so has no PTX for later GPUs, which"),
    ],
)
def test_an_admitted_gpu_needs_code(judged, file, spec, said):
    assert [text[: len(said)] for text in judged(file, [spec])] == [said] * bool(said)


def test_a_constraint_counts_unless_it_is_on_the_metapackage(judged):
    assert judged("ptx80.so", constrains=["cuda-arch >=7.5"]) == []
    assert judged("ptx80.so", constrains=["__cuda_arch >=7.5"]) == [
        "error: ptx80.so has no code for sm_75, which `__cuda_arch >=7.5` admits"
    ]


def test_one_library_for_each_gpu_is_no_error(judged):
    found = judged("sm80.so sm90.so", ["__cuda_arch >=8,<10"])
    assert [text.partition(":")[0] for text in found] == ["warning", "warning"]


def test_a_gpu_that_is_shut_out_is_not_demanded(judged):
    promised = parse_archs("70;80")
    assert judged("sm80.so", ["__cuda_arch 8.*"], gpu_archs=promised) == []
    assert judged("sm80.so", ["__cuda_arch >=8,<10"], gpu_archs=promised) == [
        "error: sm80.so has neither machine code nor usable PTX for sm_90"
    ]


def test_the_compilers_default_is_only_a_warning(judged):
    assert judged("sm80.so", default_gpu_archs=parse_archs("80-real;86-real")) == []
    assert judged("sm80.so", default_gpu_archs=parse_archs("75-real;80-real")) == [
        "warning: sm80.so has no code for sm_75, which the compiler's activation lists"
    ]


@pytest.mark.parametrize(("cuda", "severity"), [("11", "error"), ("12", "note"), ("14.0", "note")])
def test_ptx_is_held_against_any_claimed_cuda(judged, cuda, severity):
    (found,) = judged("ptx80.so", cuda=cuda, gpu_archs=parse_archs("sm_90"))
    assert found.startswith(severity)


@pytest.mark.parametrize(("floor", "severity"), [("7.5", "error"), ("8.0", "note")])
def test_a_dropped_gpu_that_is_shut_out_is_a_note(floor, severity):
    old = Snapshot("old", (), (), (GpuCode("k.so", ("sm_70", "sm_80")),))
    new = Snapshot("new", (), (), (GpuCode("k.so", ("sm_80",)),), depends=(f"cuda-arch >={floor}",))
    (finding,) = dropped_gpus(old, new)
    assert (finding.severity, "sm_70" in finding.message) == (severity, severity == "note")


def test_specs_admit_what_rattler_does():
    pick = random.Random(0).choice

    def term():
        version = pick(["7", "8", "8.0", "8.6", "9.0", "10.0", "8.6.0"])
        ordered = pick(["<", "<=", ">", ">="]) + version + pick(["", "a0"])
        return pick(
            [
                ordered,
                ordered,
                pick(["{}", "{}.*", "=={}", "={}", "!={}", "!={}.*"]).format(version),
            ]
        )

    for _ in range(500):
        spec = term() + "".join(pick(",|") + term() for _ in range(pick([0, 1, 2])))
        for release in (7, 5), (8, 0), (8, 6), (9, 0), (10, 0), (12, 1):
            truth = VersionSpec(spec).matches(Version("{}.{}".format(*release)))
            assert admits(f"__cuda_arch {spec}", release) == truth, (spec, release)
