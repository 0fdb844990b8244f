"""Ten times the binaries, symbols or read-only data costs a rule at most 15 times the work.

Work is counted, not timed: the lines of ours that run, and the bytes of sections handed out.
"""

import importlib
import json
import pkgutil
import sys
from collections import Counter

import pytest

from hetval.ecosystems.targets import folder_target
from hetval.facts.scene import gather
from hetval.findings.ledger import settle
from hetval.model.binary import Binary
from hetval.rules import package
from tests.support.shop import Shop

MOST = 15
FEW = 10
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
}
PACKAGED = ("users of one library", "hosts with a plugin each", "Fortran's callers", "two MPIs")


def build(root, files):
    """The bytes of each file."""
    root.mkdir(parents=True)
    shop, built = Shop(root), {}
    for name, source, *flags in files:
        make = shop.program if name.startswith("bin/") else shop.library
        path = make(name, source or "int unused;", " ".join([HERE, *flags]))
        built |= {} if name.startswith("..") else {name: path.read_bytes()}
    return built


def lay_out(root, built, copies, as_packages=False):
    """A folder, or a conda environment in which the files of one number are one package."""
    packages = {}
    for name, data in built.items():
        for number in (f"{n:03}" for n in range(copies if MARK in name else 1)):
            path = root / name.replace(MARK, number)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data.replace(MARK.encode(), number.encode()))
            owner = f"p{number}" if MARK in name else "base"
            packages.setdefault(owner, []).append(name.replace(MARK, number))
    for owner, files in packages.items() if as_packages else ():
        (root / "conda-meta").mkdir(exist_ok=True)
        record = {"name": owner, "version": "1", "files": files, "depends": ["__glibc >=2.40"]}
        (root / "conda-meta" / f"{owner}.json").write_text(json.dumps(record))
    return root


def counted(work, step, action):
    def on_line(frame, event, argument):
        work[step, "lines"] += 1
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
    scene, results = run("gather", lambda: gather(folder_target(root, "x"), {})), []
    for name in RULES:
        check = getattr(importlib.import_module(f"{package.__name__}.{name}"), "check", None)
        results += run(name, lambda check=check: list(check(scene))) if check else []
    return run("ledger", lambda: settle(results))


def assert_scales(small, large, rule):
    before, after = Counter(), Counter()
    judge(small, lambda step, action: action())  # imports, which would hide growth
    judge(small, lambda step, action: counted(before, step, action))
    report = judge(large, lambda step, action: counted(after, step, action))
    assert rule is None or rule in {finding.rule for finding in report.findings}
    growth = {key: round(after[key] / max(before[key], 1), 1) for key in after}
    assert {key: times for key, times in growth.items() if times > MOST} == {}


@pytest.mark.parametrize("crowd", CROWDS)
def test_ten_times_the_binaries(crowd, tmp_path):
    rule, files = CROWDS[crowd]
    built = build(tmp_path / "built" / "out", files)
    for kind in ("loose", "packages") if crowd in PACKAGED else ("loose",):
        sizes = (FEW, 10 * FEW)
        roots = [lay_out(tmp_path / f"{kind}{n}" / "x", built, n, kind != "loose") for n in sizes]
        assert_scales(*roots, rule if kind == "loose" else None)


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
