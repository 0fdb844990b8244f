"""Ten times the binaries, symbols or read-only data costs a rule at most 15 times the work.

Work is counted, not timed: the lines of ours that run, and the bytes of sections handed out.
"""

import importlib
import json
import os
import pkgutil
import sys
from collections import Counter
from dataclasses import replace

import pytest

from hetval.analysis.excuses.spare_file import lower_spares
from hetval.commands.check import machines_for
from hetval.ecosystems.targets import folder_target
from hetval.facts.scene import gather
from hetval.findings.ledger import as_faults, settle
from hetval.knowledge.gpus import parse_archs
from hetval.model.binary import Binary
from hetval.model.target import Claims
from hetval.policy import Policy
from hetval.rules import package
from hetval.rules.machine import check_machines
from tests.support.project import write
from tests.support.shop import Shop
from tests.support.toolchains import toolchain

MOST = 15
FEW = 10
BUSY = 5000  # lines
RULES = [module.name for module in pkgutil.iter_modules(package.__path__)]
MARK = "NNN"  # in a file's name and contents, each copy has its number here
HERE = "-Wl,-rpath,'$ORIGIN:$ORIGIN/../lib'"
OPENS = 'void *dlopen(); int open_it() { return !dlopen("", 0); }'
TLS = '__thread char block[2000] __attribute__((tls_model("initial-exec")));'


def calling(*names):
    return f"int use() {{ {' '.join(f'{name}();' for name in names)} }}"


def defining(*names):
    return " ".join(f"int {name}() {{ return 0; }}" for name in names)


def program(source):
    return f"{source} int main() {{}}"


def mix(first, second, *names):
    return [
        (f"lib/{first}", defining(*names[:1])),
        (f"lib/{second}", defining(*names[1:])),
        ("lib/libNNN.so", "", f"lib/{first} lib/{second}"),
    ]


# Each has the rule that must fire, if any, and files as (name, source, flags).
CROWDS = {
    "users of one library": (
        None,
        [("lib/libcore.so", defining("f")), ("lib/libNNN.so", calling("f"), "lib/libcore.so")],
    ),
    "plugins of one host": (
        None,
        [
            ("bin/app", program(OPENS + defining("api")), "-rdynamic"),
            ("lib/app/pNNN.so", calling("api")),
        ],
    ),
    "hosts with a plugin each": (
        None,
        [
            ("bin/appNNN", program(OPENS + defining("apiNNN")), "-rdynamic"),
            ("lib/app/pNNN.so", calling("apiNNN")),
        ],
    ),
    "plugins with no host": ("undefined-symbol", [("lib/app/pNNN.so", calling("apiNNN"))]),
    "libraries named like layers": ("undefined-symbol", [("lib/libx_NNN.so", calling("fNNN"))]),
    "providers that are not linked": (
        "undefined-symbol",
        [("lib/libaNNN.so", defining("fNNN")), ("lib/libbNNN.so", calling("fNNN"))],
    ),
    "misspelled routines": (
        "fortran-mangling",
        [("lib/libaNNN.so", defining("fNNN_")), ("lib/libbNNN.so", calling("fNNN"))],
    ),
    "libraries out of reach": (
        "missing-library",
        [("far/libaNNN.so", ""), ("lib/libbNNN.so", "", "far/libaNNN.so")],
    ),
    "modules that lack a library": (
        "missing-library",
        [("../libaNNN.so", ""), ("lib/mNNN.so", defining("PyInit_mNNN"), "../libaNNN.so")],
    ),
    "Fortran's callers": (
        None,
        [
            ("lib/libgfortran.so.5", ""),
            ("lib/libaNNN.so", defining("fNNN_")),
            ("lib/libbNNN.so", calling("fNNN_"), "lib/libaNNN.so lib/libgfortran.so.5"),
        ],
    ),
    "wrappers": (
        None,
        [("lib/libNNN.so", 'void *dlsym(); void *shared() { return dlsym(0, "shared"); }')],
    ),
    "plugins with static TLS": (
        "cannot-dlopen",
        [("bin/app", program(OPENS)), ("lib/app/pNNN.so", TLS + "char f() { return *block; }")],
    ),
    "two MPIs": ("mpi-mix", mix("libmpi.so.40", "libmpi.so.12", "MPI_Init", "PMPI_Init")),
    "two CUDAs": ("cuda-mix", mix("libcudart.so.12", "libcudart.so.13")),
    "two OpenMPs": ("openmp-mix", mix("libgomp.so.1", "libiomp5.so", "omp_a", "omp_b")),
    "two widths of MKL": (
        "integer-width",
        mix("libmkl_intel_lp64.so.2", "libmkl_intel_ilp64.so.2", "dgemm_", "dgemm_"),
    ),
    "callers of MKL": (
        None,
        [
            ("lib/libmkl_intel_ilp64.so.2", defining("dgemm_")),
            ("lib/libNNN.so", calling("dgemm_"), "lib/libmkl_intel_ilp64.so.2"),
        ],
    ),
    "hosts, and plugins that none satisfies": (
        "undefined-symbol",
        [("bin/appNNN", program(OPENS)), ("lib/app/pNNN.so", calling("apiNNN"))],
    ),
    "hosts that half satisfy a plugin each": (
        "undefined-symbol",
        [
            ("bin/appNNN", program(OPENS + defining("apiNNN")), "-rdynamic"),
            ("lib/app/pNNN.so", calling("apiNNN", "absentNNN")),
        ],
    ),
    "hosts, and plugins with static TLS": (
        "cannot-dlopen",
        [("bin/appNNN", program(OPENS)), ("lib/app/pNNN.so", TLS + "char f() { return *block; }")],
    ),
    "hosts, and plugins that lack a library": (
        "missing-library",
        [
            ("../libaNNN.so", ""),
            ("bin/appNNN", program(OPENS)),
            ("lib/app/pNNN.so", "", "../libaNNN.so"),
        ],
    ),
    "programs that link what their library forgot": (
        "undefined-symbol",
        [
            ("lib/libaNNN.so", defining("fNNN")),
            ("lib/libbNNN.so", calling("fNNN")),
            ("bin/appNNN", program(""), "lib/libaNNN.so lib/libbNNN.so"),
        ],
    ),
    "archives that misspell each other": (
        "fortran-mangling",
        [("lib/libaNNN.a", defining("fNNN")), ("lib/libbNNN.a", calling("fNNN_"))],
    ),
}
# Each package's files are in a folder of its own in site-packages.
WHEELS = {
    "modules with a library each": (
        None,
        [
            ("pNNN/libNNN.so", defining("f")),
            ("pNNN/mNNN.so", calling("f") + defining("PyInit_mNNN"), "pNNN/libNNN.so"),
        ],
    ),
    "modules that need another wheel's library": (
        "missing-library",
        [
            ("base/libcore.so", defining("f")),
            ("pNNN/mNNN.so", calling("f") + defining("PyInit_mNNN"), "base/libcore.so"),
        ],
    ),
    "wheels that bundle one library": (
        None,
        [
            ("pNNN/libgomp.so.1", defining("omp_a")),
            ("pNNN/mNNN.so", calling("omp_a") + defining("PyInit_mNNN"), "pNNN/libgomp.so.1"),
        ],
    ),
}
MACHINE = "gpu=h100,driver=535.104.05,cpu=x86-64,glibc=2.17,page-size=64k,libstdcxx=8,mpi=mpich"
KERNEL = "__global__ void scale(float *x) { x[threadIdx.x] *= 2; }"


def build(root, files):
    """The bytes of each file."""
    root.mkdir(parents=True)
    shop, built = Shop(root), {}
    for name, source, *flags in files:
        make = shop.program if name.startswith("bin/") else shop.library
        if name.endswith(".a"):
            shop.program("lib/a.o", source, "-c")
            shop.run(f"ar rcs {name} lib/a.o")
            path = root / name
        else:
            path = make(name, source or "int unused;", " ".join([HERE, *flags]))
        built |= {} if name.startswith("..") else {name: path.read_bytes()}
    return built


def lay_out(root, built, copies, kind="loose"):
    """A folder, or an environment in which the files of one number are one package."""
    packages = {}
    for name, data in built.items():
        for number in (f"{n:03}" for n in range(copies if MARK in name else 1)):
            path = root / name.replace(MARK, number)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data.replace(MARK.encode(), number.encode()))
            owner = f"p{number}" if MARK in name else "base"
            packages.setdefault(owner, []).append(name.replace(MARK, number))
    for owner, files in packages.items() if kind != "loose" else ():
        write(root, (conda_record if kind == "conda" else wheel_record)(owner, files))
    return root


def conda_record(name, files):
    record = {"name": name, "version": "1", "files": files, "depends": ["__glibc >=2.40"]}
    return {f"conda-meta/{name}.json": json.dumps(record)}


def wheel_record(name, files):
    return {
        f"{name}/__init__.py": f"from . import m{name[1:]}",
        f"{name}-1.dist-info/METADATA": f"Name: {name}\nVersion: 1\nRequires-Dist: base\n",
        f"{name}-1.dist-info/WHEEL": f"Tag: cp38-abi3-manylinux_2_17_{os.uname().machine}\n",
        f"{name}-1.dist-info/INSTALLER": "pip",
        f"{name}-1.dist-info/RECORD": "".join(f"{x},,\n" for x in [*files, f"{name}/__init__.py"]),
    }


def counted(work, step, action):
    def on_line(frame, event, argument):
        work[step, "lines"] += 1
        work[step, frame.f_code.co_qualname] += 1
        return on_line

    def on_call(frame, event, argument):
        return on_line if frame.f_globals.get("__name__", "").startswith("hetval.") else None

    def section(binary, name):
        found = plain(binary, name)
        work[step, "bytes"] += len(found.data) if found else 0
        return found

    plain, tracer = Binary.section, sys.gettrace()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Binary, "section", section)
        sys.settrace(on_call)
        try:
            return action()
        finally:
            sys.settrace(tracer)


def judge(root, run):
    target = run("open", lambda: folder_target(root, "x"))
    claims = Claims("12", "gcc", "mpich", parse_archs("80;90"))
    target = replace(target, claims=claims, machines=machines_for([MACHINE], Policy())[0])
    scene, results = run("gather", lambda: gather(target, {})), []
    for name in RULES:
        check = getattr(importlib.import_module(f"{package.__name__}.{name}"), "check", None)
        results += run(name, lambda check=check: list(check(scene))) if check else []
    results += run("machines", lambda: list(check_machines(scene)))
    if target.packager.for_python:
        results = run("spares", lambda: list(lower_spares(scene, as_faults(results))))
    return run("ledger", lambda: settle(results))


def assert_scales(small, large, rule):
    before, after = Counter(), Counter()
    judge(small, lambda step, action: action())  # imports, which would hide growth
    judge(small, lambda step, action: counted(before, step, action))
    report = judge(large, lambda step, action: counted(after, step, action))
    assert rule is None or rule in {finding.rule for finding in report.findings}
    growth = {key: round(after[key] / max(before[key], 1), 1) for key in after}
    totals = {key: times for key, times in growth.items() if key[1] in ("lines", "bytes")}
    assert {key: times for key, times in totals.items() if times > MOST} == {}
    # A square in one function can hide in its rule's total. A cache may spare the small run.
    busy = (key for key in growth if before[key] and after[key] > BUSY)
    assert {key: growth[key] for key in busy if growth[key] > 2 * MOST} == {}


def assert_crowd_scales(root, built, kind, rule):
    small, large = (lay_out(root / f"{kind}{n}" / "x", built, n, kind) for n in (FEW, 10 * FEW))
    assert_scales(small, large, rule)


@pytest.mark.parametrize("crowd", CROWDS)
def test_ten_times_the_binaries(crowd, tmp_path):
    rule, files = CROWDS[crowd]
    built = build(tmp_path / "built" / "out", files)
    assert_crowd_scales(tmp_path, built, "loose", rule)
    assert_crowd_scales(tmp_path, built, "conda", None)


@pytest.mark.parametrize("crowd", WHEELS)
def test_ten_times_the_wheels(crowd, tmp_path):
    rule, files = WHEELS[crowd]
    assert_crowd_scales(tmp_path, build(tmp_path / "built" / "out", files), "wheels", rule)


def test_ten_times_the_libraries_with_gpu_code(tmp_path):
    write(tmp_path, {"a.cu": KERNEL})
    flags = "-shared -Xcompiler -fPIC -cudart none -gencode arch=compute_75,code=sm_75"
    toolchain("cuda12").run(f"nvcc {flags} a.cu -o liba.so", cwd=tmp_path)
    built = {"lib/libNNN.so": (tmp_path / "liba.so").read_bytes()}
    for kind in ("loose", "conda"):
        assert_crowd_scales(tmp_path, built, kind, "gpu-arch")


def test_ten_times_the_symbols(tmp_path):
    def target(count):
        def names(form):
            return [form.format(number) for number in range(count)]

        looks_up = "".join(f'dlsym(0, "{name}");' for name in names("f{}_"))
        files = [
            ("lib/libgfortran.so.5", ""),
            ("lib/libcore.so", defining(*names("f{}_"), *names("other{}"))),
            ("lib/libuser.so", calling(*names("f{}_")), "lib/libcore.so lib/libgfortran.so.5"),
            ("lib/libwrapper.so", defining(*names("f{}_")) + f"int g() {{ {looks_up} }}"),
            ("lib/libbroken.so", calling(*names("f{}"), *names("other{}"), *names("absent{}"))),
            ("bin/app", program(OPENS + defining(*names("api{}"))), "-rdynamic"),
            ("lib/app/plugin.so", calling(*names("api{}"))),
        ]
        build(tmp_path / str(count) / "out", files)
        return tmp_path / str(count) / "out"

    assert_scales(target(30), target(300), "fortran-mangling")


def test_ten_times_the_read_only_data_and_the_libraries_that_it_might_name(tmp_path):
    def target(count):
        text = "".join(f"some_word{n}\\0libother{n}.so\\0" for n in range(50 * count))
        files = [
            ("lib/libhost.so.1", f'const char text[] = "{text}";' + OPENS + defining("api")),
            ("lib/libNNN.so.1", calling("api") + defining("entry_NNN")),
        ]
        built = build(tmp_path / f"built{count}" / "out", files)
        return lay_out(tmp_path / str(count) / "x", built, count)

    assert_scales(target(FEW), target(10 * FEW), "undefined-symbol")
