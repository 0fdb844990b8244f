"""`cpu-baseline` on compiled programs. `ci/processors` also runs them under qemu."""

import platform
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hetval.analysis.cpu.glance import may_exceed_v2
from hetval.analysis.cpu.needs import needs_of
from hetval.binary.calls import can_read
from hetval.binary.read import read_binary
from hetval.ecosystems.conda.microarch import declared_cpu
from hetval.knowledge import x86
from hetval.machines.read import machines_from
from hetval.model.binary import CorruptBinaryError
from hetval.model.target import Package
from tests.support import processors
from tests.support.packages import index_channel, make_package

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 compiler")
BUILT = processors.cases("built")
LIBRARY = "gcc -O3 $LIB work.c -o out/libwork.so"


def build(folder, script):
    return processors.make("", {"build": script}, folder)


def said(outcome):
    return [(item["severity"], item["subject"]) for item in outcome.findings("cpu-baseline")]


@pytest.mark.parametrize("name", BUILT)
def test_it_fails_only_where_the_program_does(name, tmp_path):
    case = BUILT[name]
    target = processors.make(name, case, tmp_path)
    for cpu in processors.CPUS:
        reported = case.get("doubted", case.get("fails", ()))
        expected = case.get("said", "error") if cpu in reported else "pass"
        assert processors.verdict(target, cpu) == expected


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("qemu-x86_64"), reason="needs qemu-x86_64")
@pytest.mark.parametrize("name", BUILT)
def test_qemu_agrees_with_the_cases(name, tmp_path):
    processors.make(name, BUILT[name], tmp_path)
    stops = [x for x in processors.CPUS if processors.happens(BUILT[name], tmp_path, x) != "runs"]
    assert stops == BUILT[name].get("fails", [])


@pytest.mark.parametrize("records", ["-g", "-g -gz", "-frecord-gcc-switches"])
def test_recorded_options_are_proof(records, tmp_path, hetval):
    out = build(tmp_path, f"echo 'int main(){{}}' | gcc -xc - -march=haswell {records} -o out/app")
    (finding,) = hetval("check", out, "--on", "cpu=x86-64-v2").findings()
    assert finding["severity"] == "error"
    assert "it records -march=haswell" in finding["evidence"][0]
    assert hetval("check", out, "--on", "cpu=x86-64-v3").findings() == []


def test_one_files_options_prove_nothing_beside_a_question(tmp_path, hetval):
    out = build(
        tmp_path, BUILT["cpu-supports"]["build"].replace("gcc", "gcc -g").replace(" -s ", " ")
    )
    assert hetval("check", out, "--on", "cpu=x86-64-v2").findings() == []


def test_a_branch_of_main_that_asks_nothing_is_no_dispatch(tmp_path, hetval):
    ask = """echo 'int is_new(void) { return __builtin_cpu_supports("avx2"); }' >ask.c"""
    out = build(tmp_path, f"{ask}; gcc -O2 -mavx2 main.c work.c ask.c -s -o out/app")
    assert said(hetval("check", out, "--on", "cpu=nehalem")) == [("error", "app")]


def test_each_machine_is_judged_and_none_unasked(tmp_path, hetval):
    out = build(tmp_path, f"{LIBRARY} -march=x86-64-v4")
    machines = ("--on", "cpu=zen2", "--on", "cpu=zen4", "--on", "glibc=2.40")
    assert [x["machines"] for x in hetval("check", out, *machines).findings()] == [["cpu=zen2"]]
    assert hetval("check", out).findings() == []


def test_a_native_build_runs_here(tmp_path, hetval):
    out = build(tmp_path, f"{LIBRARY} -g -march=native")
    assert said(hetval("check", out, "--on", "here")) == []


def test_a_library_that_is_only_in_a_hwcaps_folder(tmp_path, hetval):
    script = BUILT["hwcaps"]["build"].replace("-o main", "-Wl,-rpath,'$ORIGIN' -o out/app")
    out = build(tmp_path, f"{script}\nrm out/libwork.so")
    assert hetval("check", out, "--on", "cpu=nehalem").status == 1
    assert said(hetval("check", out, "--on", "cpu=haswell")) == []


@pytest.mark.parametrize(("other", "severity"), [("work_c", "warning"), ("rest", "error")])
def test_an_export_named_after_a_processor_needs_another_version(other, severity, tmp_path, hetval):
    fast = "gcc -O3 -fPIC -c work.c -DWORK=work_avx2 -mavx2"
    out = build(tmp_path, f"{fast}; {LIBRARY} -DWORK={other} work.o")
    assert said(hetval("check", out, "--on", "cpu=nehalem")) == [(severity, "libwork.so")]


def test_code_that_only_a_table_leads_to(tmp_path, hetval):
    table = "echo 'double work(int); void *table[] = {work};' >table.c"
    hidden = "gcc -O2 -fPIC -fvisibility=hidden -mavx2 -c work.c"
    out = build(tmp_path, f"{table}; {hidden}; gcc $LIB table.c work.o -s -o out/libwork.so")
    assert said(hetval("check", out, "--on", "cpu=nehalem")) == [("error", "libwork.so")]


def test_a_hwcaps_build_is_held_to_its_folder(tmp_path, hetval):
    out = build(tmp_path, BUILT["hwcaps"]["build"].replace("=x86-64-v3", "=x86-64-v4"))
    assert processors.verdict(out, "haswell") == "error"
    assert processors.verdict(out, "nehalem") == "pass"


@pytest.mark.parametrize(("more", "severity"), [("", "warning"), ("early.c", "error")])
def test_a_library_that_only_a_dispatcher_links(more, severity, tmp_path, hetval):
    early = "echo 'double fast(int); __attribute__((constructor)) void f() { fast(9); }' >early.c"
    link = "gcc -O2 -DWORK=slow main.c choose.c work.c -Lout -lwork -Wl,-rpath,'$ORIGIN' -o out/app"
    out = build(tmp_path, f"{early}; {LIBRARY} -DWORK=fast -mavx2 {more} -Wl,-Bsymbolic; {link}")
    assert said(hetval("check", out, "--on", "cpu=nehalem")) == [(severity, "libwork.so")]


def test_archives(tmp_path, hetval):
    objects = BUILT["cpu-supports"]["build"].splitlines()[:2]
    archives = "ar rc fast.a fast.o; ar rc some.a fast.o slow.o; ar rc all.a fast.o slow.o choose.o"
    build(tmp_path, "\n".join([*objects, "gcc -O2 -c choose.c", archives]))
    verdicts = {
        name: processors.verdict(tmp_path / name, "nehalem")
        for name in ("fast.o", "fast.a", "some.a", "all.a")
    }
    assert verdicts == {"fast.o": "error", "fast.a": "error", "some.a": "warning", "all.a": "pass"}


@pytest.mark.parametrize(
    ("spec", "level"),
    [
        ("_x86_64-microarch-level >=3", 3),
        ("_x86_64-microarch-level 2.*", 2),
        ("_x86_64-microarch-level ==4 2_x86_64_v4", 4),
        ("_x86_64-microarch-level", 1),
        ("__archspec 1.* x86_64_v3", 3),
        ("__archspec=1=x86_64_v2", 2),
        ("__archspec 1.* ^(zen4|haswell)$", 3),
        ("__archspec[build=skylake_avx512]", 4),
        ("__archspec", None),
        ("__archspec 1.* aarch64", None),
    ],
)
def test_what_a_conda_package_declares(spec, level, tmp_path):
    found = declared_cpu(Package("x", "1", "0", tmp_path, (), (spec,)))
    met = [number for number, sets in x86.LEVELS.items() if found and sets <= found[1]]
    assert max(met, default=None) == level


@pytest.mark.parametrize(("level", "errors"), [(2, 1), (3, 0)])
def test_a_conda_package_is_held_to_its_level_unasked(level, errors, tmp_path, hetval):
    library = build(tmp_path, f"{LIBRARY} -s -march=x86-64-v3") / "libwork.so"
    channel = tmp_path / "channel"
    make_package(channel, "_x86_64-microarch-level", version=str(level))
    depends = [f"_x86_64-microarch-level >={level}"]
    package = make_package(
        channel, "work", files={"lib/libwork.so": library.read_bytes()}, depends=depends
    )
    findings = hetval("check", package, "-c", index_channel(channel)).findings("cpu-baseline")
    assert ["_x86_64-microarch-level >=3" in item["fix"] for item in findings] == [True] * errors


@pytest.mark.parametrize(
    ("name", "flags", "on", "expected"),
    [
        ("work", "-s -march=haswell", (), ["error"]),
        ("work", "-s -mavx2", (), ["error"]),
        ("work", "-s -Wl,-z,x86-64-v3", (), ["error"]),
        ("work-avx2", "-s -mavx2", (), ["warning"]),
        ("work", "-s -mavx2", ("--on", "zen2"), []),
        ("work", "-g -march=x86-64-v2", (), []),
        ("work", """-s '-DATTRIBUTE=__attribute__((target_clones("avx2","default")))'""", (), []),
    ],
)
def test_a_conda_package_that_declares_no_level(name, flags, on, expected, tmp_path, hetval):
    files = {"lib/libwork.so": (build(tmp_path, f"{LIBRARY} {flags}") / "libwork.so").read_bytes()}
    package = make_package(tmp_path / "channel", name, files=files)
    outcome = hetval("check", package, "-c", index_channel(tmp_path / "channel"), *on)
    assert [severity for severity, _ in said(outcome)] == expected


def test_ordinary_code_is_not_worth_decoding(tmp_path):
    assert not may_exceed_v2(read_binary(build(tmp_path, f"{LIBRARY} -g") / "libwork.so"))


@pytest.mark.parametrize(
    ("features", "has", "lacks"),
    [
        ("avx2", "popcnt", "fma"),
        ("AVX-512", "avx512vl", "gfni"),
        ("avx512vnni lzcnt", "avx512_vnni", "xop"),
    ],
)
def test_features_as_people_write_them(features, has, lacks):
    (machine,) = machines_from(f"features={features}")
    assert x86.lacking(machine.features) & {has, lacks} == {lacks}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sound")
    script = BUILT["table-library"]["build"].replace(" -s ", " -g -Wl,-z,noseparate-code ")
    return build(folder, script) / "libwork.so"


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(16, 5000), st.binary(min_size=1, max_size=8)), max_size=20))
def test_damage_gives_an_answer_or_a_reason(sound, edits):
    data = bytearray(sound.read_bytes())
    for at, junk in edits:
        data[at : at + len(junk)] = junk
    path = sound.with_name("damaged")
    path.unlink(missing_ok=True)
    path.write_bytes(data)
    try:
        binary = read_binary(path)
        needs = can_read(binary) and needs_of(binary, x86.JUDGED, 1024, str)
    except CorruptBinaryError as error:
        assert error.reason
    else:
        assert not needs or needs.certain.keys() <= x86.JUDGED
