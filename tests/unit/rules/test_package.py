"""The cases of gpu-arch, fortran-module and path-leak that their examples leave out."""

import gzip
import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetval import ecosystems
from hetval.binary.devfiles import build_files, fortran_modules
from hetval.ecosystems.conda.packager import META_YAML
from hetval.findings.ledger import settle
from hetval.knowledge.gpus import arch_named
from hetval.model.binary import Binary
from hetval.model.devfiles import BuildFile
from hetval.model.gpu import Fatbin, GpuImage
from hetval.model.packager import LOOSE
from hetval.model.report import Report
from hetval.model.scene import Process, Scene
from hetval.model.target import Claims, Package, Target
from hetval.rules.package import fortran_module, gpu_arch, path_leak
from tests.support.toolchains import toolchain

ROOT = Path("/tmp/my build/env")


def library(**fields):
    return Binary(ROOT / "lib/libx.so", "elf", "library", "x86_64", None, **fields)


def judge_gpus(promised, *sources, cuda=None):
    units = [
        Fatbin(tuple(GpuImage(arch_named(a), (12, 9)) for a in source.split()))
        for source in sources
    ]
    claims = Claims(cuda=cuda, gpu_archs=tuple(map(arch_named, promised.split())))
    target = Target("x", META_YAML, ROOT, (), claims=claims)
    return settle(gpu_arch.check(Scene(target, (library(),), (), fatbins=lambda _: units)))


@pytest.mark.parametrize(
    ("promised", "sources", "severity", "words"),
    [
        ("sm_86 sm_90 compute_90", ["sm_80 sm_90a compute_80"], None, ""),
        ("sm_80", ["sm_86 compute_86"], "error", "for sm_80"),
        ("sm_90 compute_90", ["sm_90"], "error", "for compute_90 (PTX for later GPUs)"),
        ("sm_100", ["sm_90a compute_90a"], "error", "for sm_100"),
        ("sm_103 sm_120", ["sm_100f compute_100f"], "error", "for sm_120"),
        ("sm_100f", ["sm_100a"], "error", "for sm_100f"),
        ("sm_80 sm_90", ["sm_80 sm_90", "sm_90a"], "warning", "sm_80 in 1 of its 2 CUDA source"),
        ("sm_90", ["compute_80"], "note", "a driver for CUDA 12.9 (575 or later)"),
    ],
)
def test_promised_gpus(promised, sources, severity, words):
    findings = judge_gpus(promised, *sources).findings
    assert [(f.severity, words in f.message) for f in findings] == [(severity, True)] * bool(words)


def test_ptx_newer_than_the_variants_cuda_is_not_usable():
    (finding,) = judge_gpus("sm_90", "compute_80", cuda="12.4").findings
    assert finding.severity == "error"
    assert "compute_80 needs a driver for CUDA 12.9 (575 or later)" in finding.evidence


def test_a_promise_without_kernels_is_unchecked():
    assert [item.why for item in judge_gpus("sm_90").unchecked] == ["no binary holds a CUDA kernel"]


def gfortran_module(version):
    return gzip.compress(f"GFORTRAN module version '{version}' created from m.f90\n".encode())


FLANG_MODULE = "\ufeff!mod$ v1 sum:0123456789abcdef\nmodule m\nend\n".encode()


def judge_modules(root, files, installed=(), depends=(), pinned=None):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    own = Package("mpich", "5.0", "0", root, tuple(files), tuple(depends))
    others = tuple(Package(*text.split(), "0", root, ()) for text in installed)
    target = Target("x", META_YAML, root, (), (own, *others), own, Claims(fortran=pinned))
    modules = tuple(fortran_modules(root / name for name in files))
    return settle(fortran_module.check(Scene(target, (), (), fortran_modules=modules)))


@pytest.mark.parametrize(
    ("content", "setting", "severity"),
    [
        (gfortran_module(16), {"installed": ["gfortran_impl_linux-64 14.3.0"]}, "error"),
        (gfortran_module(16), {"depends": ["libgfortran5 >=14.3.0"]}, "error"),
        (gfortran_module(16), {"depends": ["libgfortran5 >=15.1.0"]}, None),
        (gfortran_module(16), {"installed": ["libgfortran5 14.3.0", "gfortran 15.2.0"]}, None),
        (gfortran_module(15), {"pinned": "gfortran 15.2"}, None),
        (gfortran_module(14), {"pinned": "GCC@14"}, "error"),
        (gfortran_module(15), {"pinned": "ifx"}, "error"),
        (FLANG_MODULE, {"pinned": "gfortran"}, "error"),
        (FLANG_MODULE, {"installed": ["gfortran 14.3.0"]}, "warning"),
        (b"module example.org/tool\n\ngo 1.22\n", {"pinned": "gfortran 14"}, None),
    ],
    ids=range(10),
)
def test_who_reads_a_module(tmp_path, content, setting, severity):
    report = judge_modules(
        tmp_path, {"include/a.mod": content, "include/b.mod": content}, **setting
    )
    assert [finding.severity for finding in report.findings] == [severity] * bool(severity)
    assert not report.unchecked


def test_a_module_for_each_compiler_is_healthy(tmp_path):
    files = {"include/14/m.mod": gfortran_module(15), "include/15/m.mod": gfortran_module(16)}
    assert judge_modules(tmp_path, files, pinned="gfortran 14") == Report()


def test_modules_without_a_known_compiler_are_unchecked(tmp_path):
    (item,) = judge_modules(tmp_path, {"m.mod": gfortran_module(15)}).unchecked
    assert "--fortran" in item.why


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "command", "expected"),
    [
        (("ifx",), "ifx", ("ifx", 0)),
        (("gfortran16", "gfortran 16.*"), "gfortran", ("gfortran", 16)),
    ],
)
def test_real_compilers_modules_are_recognised(tmp_path, name, command, expected):
    (tmp_path / "m.f90").write_text("module m\n  integer :: i\nend module\n")
    toolchain(*name).run([command, "-c", "m.f90"], tmp_path)
    assert [module[1:] for module in fortran_modules([tmp_path / "m.mod"])] == [expected]


BUILT = "/home/conda/feedstock_root/build_artifacts/x_1700000000000"
TOOLS = f"{BUILT}/_build_env/bin/x86_64-conda-linux-gnu"


@pytest.mark.parametrize(
    ("name", "text", "severity"),
    [
        ("x.pc", f"prefix={BUILT}/work\r\nCflags: -I${{prefix}}/include\r\n", "error"),
        ("x.pc", f"Libs: -L${{libdir}} -L{BUILT}/_build_env/lib -lx", "warning"),
        ("x.pc", f"Libs.private: {BUILT}/_build_env/lib/libm.so", "warning"),
        ("x.pc", f"ccompiler={TOOLS}-cc\nLibs: -lx", None),
        ("x.pc", f"Cflags: -fdebug-prefix-map={BUILT}/work=/usr/src", None),
        ("x.pc", f"prefix={ROOT}\nCflags: -I${{prefix}}/build/include", None),
        ("x.pc", "Libs: ${prefix}/build/libx.a\nURL: https://example.org/build/x.a", None),
        ("xTargets.cmake", f'  INTERFACE_LINK_LIBRARIES "m;{BUILT}/lib/librt.so"', "error"),
        ("xTargets.cmake", '  INTERFACE_INCLUDE_DIRECTORIES "/tmp/spack-stage/x/src"', "error"),
        ("xTargets.cmake", f'  INTERFACE_LINK_LIBRARIES "-L{BUILT}/lib"', "warning"),
        ("xConfig.cmake", f'set(X_C_COMPILER "{TOOLS}-cc")', None),
        ("xConfig.cmake", f'# include("{BUILT}/x.cmake")', None),
        ("bin/mpicc", f'#!/bin/sh\nCC="{TOOLS}-gcc"\n$CC "$@"', "error"),
        ("bin/h5fc", f'#!/bin/sh\nFC="${{HDF5_FC:-{TOOLS}-gfortran}}"\n$FC "$@"', "error"),
        ("bin/xc", f'#!/usr/bin/env bash\nexec {TOOLS}-c++ "$@"', "error"),
        ("bin/mpicc", f'#!/bin/sh\nBUILT_WITH="{TOOLS}-gcc"\ncc "$@"', None),
        ("bin/nc-config", f'#!/bin/sh\ncc="{TOOLS}-cc"\necho $cc', None),
        ("bin/tool", "#!/bin/sh\nlog=/tmp/build/log\necho > $log", None),
        ("bin/h4cc", f'#!/bin/sh\nBASE="{TOOLS}-cc"\nCC="${{X:-$BASE}}"\n  $SHOW $CC -c', "error"),
        ("bin/bug", f'#!/bin/sh\nCC="{TOOLS}-cc"\ncat <<END\nCompiler: $CC\nEND', None),
        ("bin/xf", '#!/bin/sh\nexec /w/x_1700000000000/env/bin/mpif90 "$@"', "error"),
        ("bin/x", f'#!/bin/sh\nD={BUILT}/_build_env/bin\n"$D"/sed s/a/b/', "error"),
        ("bin/x", f'#!/bin/sh\nF={TOOLS}-f95\n"${{X_FC:-$F}}" "$@"', "error"),
        ("bin/x", f"#!/bin/sh\nv=$({TOOLS}-cc -dumpversion)", "error"),
        ("bin/x", f'#!/bin/sh\ncase $1 in\n -c) {TOOLS}-cc "$@";;\nesac', "error"),
        ("bin/x", f'#!/bin/sh\nNM={TOOLS}-nm\nif [ "$1" ]; then\n  $NM "$1"\nfi', "warning"),
        ("bin/x", f'#!/bin/sh\nCC={TOOLS}-cc\n[ -x "$CC" ] || CC=cc\n$CC "$@"', "warning"),
        ("bin/x", f"#!/bin/sh\n{TOOLS}-nm x\necho done", "warning"),
        ("bin/x", f"#!/bin/sh\n{TOOLS}-nm -V\nif test $? = 0; then\n {TOOLS}-nm x\nfi", None),
        ("bin/x", f"#!{BUILT}/_build_env/bin/perl\nprint 1;", "error"),
        ("bin/x", f'#!/bin/sh\necho "compiler (C): {TOOLS}-cc"\necho "(C) {TOOLS}-cc"', None),
        ("bin/x", f"#!/bin/sh\ncat <<END\n{TOOLS}-cc built it\nEND", None),
        ("bin/x", f'#!/bin/sh\nabout="Options:\n {TOOLS}-cc -L{BUILT}"\necho "$about"', None),
        ("bin/x", f'#!/bin/sh\nhelp="{TOOLS}-cc"\n$help "$@"', "error"),
        ("xConfig.cmake", f'  include("{BUILT}/x.cmake")', "error"),
        ("xConfig.cmake", f'if(IN_TREE)\ninclude("{BUILT}/x.cmake")\nendif()', "warning"),
        ("share/x/xcc-wrapper-data.txt", f"compiler={TOOLS}-cc", "error"),
        ("share/x/absent-wrapper-data.txt", f"compiler={TOOLS}-cc", None),
        ("xConfig.cmake", f'set(X_INCLUDE_DIRS "{BUILT}/work")', "warning"),
        ("xConfig.cmake", f'if(IN_TREE)\n  set(X_INCLUDE_DIRS "{BUILT}/work")\nendif()', None),
        ("notes.txt", f"Libs: {BUILT}/libx.so", None),
    ],
)
def test_only_build_paths_in_use_are_leaks(tmp_path, name, text, severity):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/xcc").touch()
    (tmp_path / "share/x").mkdir(parents=True)
    (tmp_path / name).write_bytes(text.encode())
    files = tuple(build_files([tmp_path / name]))
    scene = Scene(Target("x", META_YAML, ROOT, ()), (), (), build_files=files)
    assert [f.severity for f in settle(path_leak.check(scene)).findings] == [severity] * bool(
        severity
    )


@pytest.mark.parametrize(
    ("packager", "entry", "severity"),
    [
        ("conda", f"{BUILT}/work/lib", "warning"),
        ("conda", "/tmp/scratch/lib", "warning"),
        ("conda", f"{ROOT}/lib", None),
        ("conda", "$ORIGIN/../build", None),
        ("conda", "$ORIGIN/../targets/x86_64-linux/lib/stubs", "warning"),
        ("none", "/usr/local/cuda/lib64/stubs/", "error"),
        ("none", "/tmp/scratch/lib", None),
        ("none", "/opt/mocks/stubs", None),
        ("spack", "/scratch/spack-stage/spack-stage-x-1.0-abc/spack-build-abc", "warning"),
        ("spack", "/opt/easybuild/software/OpenMPI/lib", None),
    ],
)
def test_rpaths(packager, entry, severity):
    binary = library(rpath=(entry, entry))
    scene = Scene(
        Target("x", ecosystems.named(packager).packager, ROOT, ()),
        (binary,),
        (Process(binary, (binary,), ()),),
    )
    assert [f.severity for f in settle(path_leak.check(scene)).findings] == [severity] * bool(
        severity
    )


@pytest.mark.parametrize(("left", "severity"), [("README", "warning"), ("CMakeCache.txt", "error")])
def test_a_folder_that_is_merely_named_build(tmp_path, left, severity):
    (tmp_path / "build/include").mkdir(parents=True)
    (tmp_path / "build" / left).touch()
    files = (BuildFile(ROOT / "x.pc", "pkg-config", f"Cflags: -I{tmp_path}/build/include"),)
    scene = Scene(Target("x", LOOSE, ROOT, ()), (), (), build_files=files)
    assert [f.severity for f in settle(path_leak.check(scene)).findings] == [severity]


def test_a_build_tree_may_refer_to_itself():
    binary = library(rpath=("/home/me/x/build/lib",))
    target = Target("x", LOOSE, Path("/home/me/x/build/bin"), ())
    assert not list(path_leak.check(Scene(target, (binary,), (Process(binary, (binary,), ()),))))


@pytest.mark.parametrize("kind", ["pkg-config", "cmake", "script"])
def test_long_lines_of_build_paths(kind):
    files = (BuildFile(ROOT / "x", kind, ("x " + "/build/a " * 1700 + "\n") * 50),)
    started = time.process_time()
    assert not list(
        path_leak.check(Scene(Target("x", META_YAML, ROOT, ()), (), (), build_files=files))
    )
    assert time.process_time() - started < 3


PIECES = ["/build", "/a", "-L", " ", "\n", "=", "a", "${a}", "Libs:", "set(", '"', ".so", ":-", "#"]


@given(
    st.sampled_from(["pkg-config", "cmake", "script"]),
    st.lists(st.sampled_from(PIECES), max_size=12).map("".join),
)
def test_repetitive_text_takes_no_longer_than_its_length(kind, piece):
    files = (BuildFile(ROOT / "x", kind, piece * 300),)
    started = time.process_time()
    list(path_leak.check(Scene(Target("x", META_YAML, ROOT, ()), (), (), build_files=files)))
    assert time.process_time() - started < 1
