"""`package-regression`, and which published build it is judged against."""

import itertools
from dataclasses import replace

import pytest
import yaml

from hetval.ecosystems.conda.release import check_release, compare_variants
from hetval.findings.ledger import across_variants
from hetval.findings.waivers import waive
from hetval.policy import Policy, Waiver
from tests.support.packages import entry, index_channel, make_package
from tests.support.toolchains import toolchain

pytestmark = pytest.mark.usefixtures("own_cache")

HEADERS = [f"include/kit/{letter}.inc" for letter in "abcdef"]
DEVEL = ["lib/pkgconfig/kit.pc", "lib/cmake/kit/KitConfig.cmake", "include/kit.mod", *HEADERS]
SITE = "lib/python3.12/site-packages"


@pytest.fixture
def channel(tmp_path):
    return tmp_path / "channel"


@pytest.fixture
def new(tmp_path):
    return tmp_path / "built"


def kit(folder, version="1.0", build="h0000000_0", files=("share/kit",), name="kit", **more):
    """`files` are names, or contents by name. `texts` are files under info/."""
    info = {"hash_input.json": more.pop("keys", {}), "run_exports.json": more.pop("exports", {})}
    texts = [entry(f"info/{path}", text) for path, text in more.pop("texts", {}).items()]
    files = files if isinstance(files, dict) else dict.fromkeys(files, "")
    more |= {"build_number": int(build.rpartition("_")[2]), "suffix": ".tar.bz2"}
    return make_package(folder, name, version, build, files, info=info, more=texts, **more)


@pytest.fixture
def gate(channel, variant):
    """The report on one variant's packages, as one job of many gives it."""

    def run(*packages, matrix=(), whole=(), **fields):
        one, url = replace(variant(*packages), **fields), index_channel(channel)
        rendered = [replace(one, **changes) for changes in matrix]
        return across_variants(check_release([one], url, [url], whole, rendered))

    return run


def told(report):
    return [(f.severity, *(part.name or part.variant for part in f.parts)) for f in report.findings]


def less(*names):
    return [name for name in DEVEL if name not in names]


@pytest.mark.parametrize(
    ("old", "now", "version", "expected"),
    [
        (DEVEL, DEVEL, "1.1", []),
        *((DEVEL, less(name), "1.1", [("error", name)]) for name in DEVEL[:3]),
        (DEVEL, less(*HEADERS), "1.1", [("error", *HEADERS)]),
        (DEVEL, less(*HEADERS[:3]), "1.1", [("error", *HEADERS[:3])]),
        (DEVEL, less(HEADERS[0]), "1.1", [("warning", HEADERS[0])]),
        (DEVEL, less(HEADERS[0]), "1.0", [("error", HEADERS[0])]),
        (DEVEL, [], "1.1", [("error", "empty")]),
        ([], [], "1.1", []),
        (["include/a/k.mod"], ["include/k.mod"], "1.1", [("warning", "include/a/k.mod")]),
        (["include/kit-1.0/a.inc"], ["include/kit-1.1/a.inc"], "1.1", []),
        (
            ["include/v2.inc", "include/v3.inc"],
            ["include/v3.inc"],
            "1.1",
            [("error", "include/v2.inc")],
        ),
        (["lib/pkgconfig/kit-1.0.pc"], ["share/pkgconfig/kit-1.1.pc"], "1.1", []),
        (
            ["lib/pkgconfig/k.pc"],
            ["lib64/pkgconfig/k.pc"],
            "1.1",
            [("error", "lib/pkgconfig/k.pc")],
        ),
        (["cmake/kit-config.cmake"], ["lib/cmake/Kit/KitConfig.cmake"], "1.1", []),
        (["bin/a", "bin/b"], ["bin/a"], "1.1", [("warning", "bin/b")]),
        (["bin/a", "share/a"], ["share/a"], "1.1", [("error", "bin/a")]),
        ([f"{SITE}/kit.py"], ["lib/python3.13/site-packages/kit/__init__.py"], "1.1", []),
        (
            [f"{SITE}/kit.py"],
            [f"{SITE}/kit-1.1.dist-info/RECORD"],
            "1.1",
            [("error", f"{SITE}/kit.py")],
        ),
        (["share/doc/a", "share/doc/b"], ["share/doc/a"], "1.0", []),
        (["lib/libk.a", "share/a"], ["share/a"], "1.0", [("warning", "lib/libk.a")]),
        ({"include/k.inc": "k"}, {"include/k.inc": ""}, "1.1", [("warning", "include/k.inc")]),
    ],
)
def test_files_that_are_gone(channel, new, gate, old, now, version, expected):
    kit(channel, files=old)
    assert told(gate(kit(new, version, "h0000000_1", now))) == expected


@pytest.mark.parametrize(
    ("dropped", "rules"),
    [
        (["lib/libmesh.so"], ["package-regression"]),
        (["lib/libmesh.so", "lib/libmesh.so.1"], ["abi-break", "version-bump"]),
    ],
)
def test_a_lost_link_is_told_unless_its_library_went_too(
    channel, new, gate, mesh_files, dropped, rules
):
    files = mesh_files("first")
    kit(channel, files=files)
    report = gate(kit(new, "1.1", files={k: v for k, v in files.items() if k not in dropped}))
    assert [finding.rule for finding in report.errors] == rules


def test_a_waiver_accepts_only_the_files_that_it_names(channel, new, gate, variant):
    kit(channel, files=DEVEL)
    package = kit(new, "1.1", files=less(*DEVEL[:2]))
    for match, verdict in ((("*.pc",), "fail"), (("*.pc", "*.cmake"), "pass")):
        waiver = Waiver(rule="package-regression", subject="kit", reason="meant", match=match)
        assert (
            waive(gate(package), {variant(package).id: Policy(waivers=(waiver,))}).verdict
            == verdict
        )


def test_files_in_a_new_devel_output_are_a_warning_that_says_where(channel, new, gate):
    kit(channel, files=[*DEVEL, "share/kit"], exports={"weak": ["kit"]})
    devel = kit(
        new, "1.1", files=DEVEL, name="kit-devel", depends=["kit"], exports={"weak": ["kit"]}
    )
    report = gate(kit(new, "1.1"), devel)
    assert [(f.severity, "moved to kit-devel" in f.message) for f in report.findings] == [
        ("warning", True)
    ] * 2


def test_files_that_a_dependency_took_over_are_not_gone(channel, new, gate, mesh_files):
    kit(channel, files=mesh_files("first"))
    library = kit(new, "1.1", files=mesh_files("first"), name="libkit")
    assert told(gate(kit(new, "1.1", files=[], depends=["libkit"]), library)) == []
    kit(channel, files=mesh_files("first"), name="other")
    assert told(gate(kit(new, "1.2", files=[], depends=["other"]))) == []


@pytest.mark.parametrize(
    ("old", "now", "expected"),
    [
        ({"weak": ["kit >=1.0,<2"]}, {"weak": ["kit >=1.1,<2"]}, None),
        ({"weak": ["kit"]}, {"strong": ["kit"]}, None),
        ({"weak": ["kit"]}, {}, "error is gone"),
        ({"weak": ["kit <1.1"]}, {"weak": ["kit <1.1"]}, "error excludes this very build"),
        ({"weak": ["kit", "base"]}, {"weak": ["kit"]}, "error lost an entry"),
        ({"strong": ["kit"]}, {"weak": ["kit"]}, "error lost the kind `strong`"),
        ({"weak": ["kit"]}, {"weak_constrains": ["kit"]}, "error lost the kind `weak`"),
        ({"weak": ["kit <2 mpi_mpich_*"]}, {"weak": ["kit <2"]}, "error lost a build-string pin"),
        ({"weak": ["kit <2 mpi_mpich_*"]}, {"weak": ["kit <2 mpi_*"]}, "error lost a build-string"),
        ({"weak": ["kit 1.0 mpi_mpich_h0000000_0"]}, {"weak": ["kit 1.1.* mpi_mpich_*"]}, None),
        ({"weak": ["kit >=1.0,<2"]}, {"weak": ["kit >=1.1"]}, "warning lost an upper bound"),
    ],
)
def test_run_exports_that_are_gone(channel, new, gate, old, now, expected):
    kit(channel, "1.0", "mpi_mpich_h0000000_0", exports=old)
    report = gate(kit(new, "1.1", "mpi_mpich_h0000000_0", exports=now))
    said = [f"{f.severity} {f.message.removeprefix('Its `run_exports` ')}" for f in report.findings]
    assert [line[: len(expected or "")] for line in said] == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("texts", "lost"),
    [
        ({}, True),
        ({"tests/tests.yaml": "[]\n"}, True),
        ({"tests/tests.yaml": "- script: kit"}, False),
        ({"recipe/recipe.yaml": "tests:\n  - package_contents: {}"}, False),
    ],
)
def test_tests_that_are_gone(channel, new, gate, texts, lost):
    kit(channel, texts={"test/run_test.sh": "kit"})
    assert told(gate(kit(new, "1.1", texts=texts))) == [("warning", "tests")] * lost


def test_a_noarch_python_package_is_compared(channel, new, gate):
    make_package(channel, "python", "3.12.0")
    fields = {"subdir": "noarch", "noarch": "python", "depends": ["python"]}
    kit(channel, files=["site-packages/kit.py"], **fields)
    report = gate(kit(new, "1.1", files=["site-packages/kit.py"], **fields))
    assert report.verdict == "pass" and "Compared 1 of 1" in report.summary[0]


def test_an_output_that_is_gone(channel, new, gate):
    recipe = '{% set name = "kit" %}\noutputs:\n  - name: {{ name }}\n'
    both = {"recipe/parent/meta.yaml": recipe + "  - name: {{ name }}-tools\n"}
    kit(channel, texts=both)
    kit(channel, name="kit-tools", texts=both)
    alone = kit(new, "1.1", texts={"recipe/parent/meta.yaml": recipe})
    assert told(gate(alone)) == [("error", "kit-tools")]
    skipped = kit(new, "1.2", texts=both)
    assert told(gate(skipped)) == []  # another job may build it
    assert told(gate(skipped, whole={"kit"})) == [("error", "kit-tools")]
    kit(channel, "2.0", name="kit-tools")  # it has a recipe of its own now
    assert told(gate(alone)) == []


def test_a_noarch_output_may_come_from_another_platform(channel, new, gate):
    texts = {"recipe/recipe.yaml": "outputs:\n  - name: kit\n  - name: kit-data\n"}
    kit(channel, texts=texts)
    kit(channel, name="kit-data", texts=texts, subdir="noarch")
    assert told(gate(kit(new, "1.1", texts=texts), whole={"kit"})) == []


@pytest.mark.parametrize(
    ("published", "built", "expected"),
    [
        ("1.1 h_0", "1.0 h_0", [("error", "version")]),
        ("1.2.0 h_0, 1.2.5 h_0", "1.2.3 h_0", [("error", "version")]),
        ("1.2.4 h_0, 1.3.0 h_0", "1.2.5 h_0", [("warning", "version")]),
        ("1.0 h_0, 1.1 h_0", "1.0 h_1", [("warning", "version")]),
        ("1.0 h_3", "1.0 h_2", [("error", "build-number")]),
        ("1.0 h_3", "1.1 h_0", []),
        ("1.0 nompi_100", "1.0 nompi_0", [("error", "build-number")]),
        ("1.0 nompi_103", "1.0 nompi_4", [("error", "build-number")]),
        ("1.0 h_103, 1.0 h_debug_3", "1.0 h_debug_4", []),
        ("1.0 h_103", "1.0 h_debug_4", []),
        ("1.0 h_100 level=1, 1.0 h_300 level=3", "1.0 h_101 level=1", []),
        ("1.0 h_300 level=3", "1.0 h_100 level=1", []),
        ("1.0 h_3 hdf5=1", "1.0 h_2 hdf5=2", [("error", "build-number")]),
    ],
)
def test_numbers_that_went_down(channel, new, gate, published, built, expected):
    def make(folder, text):
        version, build, *keys = text.split()
        return kit(folder, version, build, keys=dict(key.split("=") for key in keys))

    for text in published.split(", "):
        make(channel, text)
    assert told(gate(make(new, built))) == expected


def test_other_bytes_under_a_published_name(channel, new, gate):
    kit(channel, "0.9")
    same = kit(channel, "1.0", "h0000000_3")
    (finding,) = gate(kit(new, "1.0", "h0000000_3", ["share/other"])).findings
    assert (finding.rule, finding.severity) == ("filename-collision", "warning")
    assert "`build: number:` 4" in finding.fix
    kit(channel, "1.0", "h0000000_4", DEVEL)
    kit(channel, "1.1")
    report = gate(same)
    assert (report.findings, "with 0.9 in" in report.summary[0]) == ((), True)


@pytest.mark.parametrize("is_out", [False, True])
@pytest.mark.parametrize(
    ("mine", "sibling", "keys"),
    [("h000000a_0", "h000000b_0", "ab"), ("lite_h000000a_0", "h000000b_100", "aa")],
)
def test_a_sibling_is_no_predecessor(channel, new, gate, is_out, mine, sibling, keys):
    for version in ("1.0", "1.1"):
        kit(channel, version, sibling, DEVEL, keys={"flavour": keys[1]})
    kit(channel, "1.0", mine, keys={"flavour": keys[0]})
    report = gate(kit(channel if is_out else new, "1.1", mine, keys={"flavour": keys[0]}))
    assert (report.findings, "with 1.0 in" in report.summary[0]) == ((), True)


def test_a_moved_pin_without_a_new_number_is_no_sibling(channel, new, gate):
    kit(channel, "0.9", keys={"hdf5": "1"})
    kit(channel, files=DEVEL, keys={"hdf5": "1"})
    package = kit(new, "1.0", "h0000001_0", less(DEVEL[0]), keys={"hdf5": "2"})
    assert told(gate(package, matrix=[{"keys": {"hdf5": "2"}}])) == [("error", DEVEL[0])]


def test_against_another_variant_a_loss_is_a_warning(channel, new, gate):
    kit(channel, "1.0", "full_0", DEVEL)
    assert told(gate(kit(new, "1.1", "lite_0", less(DEVEL[0])))) == [("warning", DEVEL[0])]


def test_a_constraint_that_became_a_dependency(channel, new, gate):
    kit(channel, constrains=["ucx >=1"])
    assert told(gate(kit(new, "1.1", depends=["ucx >=1"]))) == [("warning", "ucx")]
    package = kit(new, "1.2", depends=["__cuda"])
    assert told(gate(package)) == [("error", "__cuda")]
    assert told(gate(package, cuda="12.9", matrix=[{"cuda": "none"}])) == [("warning", "__cuda")]


OPENS = '#include <dlfcn.h>\nint run(void) { return !dlopen("NAME", RTLD_NOW); }'
WEAK = "int use(void) __attribute__((weak)); int run(void) { return use ? use() : 0; }"


@pytest.mark.parametrize(
    ("source", "library", "file", "severity"),
    [
        (OPENS, "libcuda.so.1", "lib/libkit.so.1", "error"),
        (OPENS, "libcuda.so.1", "bin/kit", "error"),
        (OPENS, "libextra.so.2", "lib/libkit.so.1", "warning"),
        (WEAK, "libextra.so.2", "lib/libkit.so.1", "warning"),
    ],
    ids=["driver", "program", "dlopen", "weak"],
)
def test_an_optional_library_that_is_now_linked(
    channel, new, gate, tmp_path, source, library, file, severity
):
    main = "int main(void) { return run(); }"
    (tmp_path / "use.c").write_text("int use(void) { return 0; }")
    (tmp_path / "old.c").write_text(source.replace("NAME", library) + main)
    (tmp_path / "new.c").write_text("int use(void); int run(void) { return use(); }" + main)
    flags = "-fPIC -shared -Wl,-soname,libkit.so.1" if file.startswith("lib") else ""
    toolchain("gnu").run(
        f"gcc -shared -fPIC use.c -Wl,-soname,{library} -o {library} && "
        f"gcc {flags} old.c -ldl -o old && gcc {flags} new.c ./{library} -o new",
        tmp_path,
    )
    kit(channel, files={file: tmp_path / "old"})
    assert told(gate(kit(new, "1.1", files={file: tmp_path / "new"}))) == [(severity, library)]


def pythons(*versions, **keys):
    return {"keys": {"python": ",".join(f"{v}.* *_cpython" for v in versions), **keys}}


def for_python(folder, version, python, number=0, **keys):
    build = f"py{python.replace('.', '')}h{ord(keys.get('flavour', 'a')):07}_{number}"
    return kit(folder, version, build, keys=keys)


@pytest.mark.parametrize(
    ("matrix", "lost"),
    [([["3.12"]], True), ([["3.11"], ["3.12"]], False), ([["3.11", "3.12"]], False), ([], False)],
)
def test_one_job_sees_a_lost_python(channel, new, gate, matrix, lost):
    for python in ("3.11", "3.12"):
        for_python(channel, "1.0", python)
    for_python(channel, "1.1", "3.13")  # a sibling is out already
    matrix = [pythons(*one, "3.13") for one in matrix]
    report = gate(for_python(new, "1.1", "3.12"), matrix=matrix, **pythons("3.12"))
    waivers = [yaml.safe_load(f.fix.split("`")[1]) for f in report.errors]
    assert [(w["rule"], w["variant"]) for w in waivers] == [
        ("variant-lost", ["python=3.11"])
    ] * lost


def test_a_python_is_lost_though_another_config_keeps_it(channel, new, gate):
    for flavour, python in itertools.product("ab", ("3.11", "3.12")):
        for_python(channel, "1.0", python, flavour=flavour)
    matrix = [pythons("3.12", flavour="a"), pythons("3.11", "3.12", flavour="b")]
    for mine, verdict in zip(matrix, ("fail", "pass"), strict=True):
        package = for_python(new, "1.1", "3.12", flavour=mine["keys"]["flavour"])
        assert gate(package, matrix=matrix, **mine).verdict == verdict


def test_a_python_that_an_earlier_rebuild_dropped_is_not_told_again(channel, new, gate):
    for python, number in (("3.11", 0), ("3.12", 0), ("3.12", 1)):
        for_python(channel, "1.0", python, number)
    package = for_python(new, "1.0", "3.12", 2)
    assert gate(package, matrix=[pythons("3.12")], **pythons("3.12")).findings == ()


def test_a_lost_platform(channel, new, gate, variant):
    kit(channel, "0.9", subdir="osx-64")
    for subdir in ("linux-64", "linux-aarch64", "linux-ppc64le"):
        kit(channel, subdir=subdir)
    package = kit(new, "1.1", subdir="linux-64")
    matrix = [{"platform": name, "config": name} for name in ("linux-64", "linux-aarch64")]
    report = gate(package, matrix=matrix, platform="linux-64")
    assert told(report) == [("error", "platform=linux-ppc64le")]
    waiver = Waiver("variant-lost", "kit", reason="retired", variant=("platform=linux-ppc64le",))
    assert waive(report, {variant(package).id: Policy(waivers=(waiver,))}).verdict == "pass"
    assert told(gate(package, matrix=[{}], platform="linux-64")) == []  # no feedstock
    assert told(gate(package, whole={"kit"}, platform="linux-64", config="a")) == []  # no matrix
    assert told(gate(kit(new, "1.1", subdir="noarch"), matrix=matrix, platform="linux-64")) == []


@pytest.mark.parametrize("platform", ["linux-aarch64", "osx-arm64"])
def test_another_platform_meets_its_own_builds(channel, new, gate, mesh_files, variant, platform):
    def package(folder, version, edition, build="h0000000_0"):
        files = dict(mesh_files(edition)) | {"include/more.h": "#include <absent.h>"}
        return kit(folder, version, build, files, subdir=platform, depends=["absent"])

    kit(channel, "2.0")
    old = package(channel, "1.0", "grown")
    report = gate(package(new, "1.1", "first"), platform=platform)
    assert {f.rule for f in report.errors} == {"abi-break", "soname", "version-bump"}
    assert not any(gap.required for gap in report.unchecked)
    twins = [variant(old), variant(package(new, "1.0", "first", "cuda_0"), cuda="12.9")]
    twins = [replace(one, platform=platform) for one in twins]
    assert compare_variants(twins, [str(channel)], {"kit"}).verdict == "fail"
