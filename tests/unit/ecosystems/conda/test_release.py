import socket
from dataclasses import replace

import pytest
import yaml

from hetval import ecosystems
from hetval.ecosystems.conda import comparisons
from hetval.ecosystems.conda.release import check_release, compare_variants
from hetval.findings.ledger import across_variants
from hetval.rules.release.soname import next_soname
from tests.support.packages import index_channel, make_package
from tests.support.toolchains import toolchain

pytestmark = pytest.mark.usefixtures("own_cache")


@pytest.fixture
def channel(tmp_path):
    return tmp_path / "my chännel"


@pytest.fixture
def gate(channel, variant):
    def run(*packages, complete=True):
        variants = [variant(*p) if isinstance(p, tuple) else variant(p) for p in packages]
        url = index_channel(channel)
        return across_variants(
            check_release(variants, url, [url], {v.package for v in variants if complete})
        )

    return run


def rules(report, severity="error"):
    return {finding.rule for finding in report.findings if finding.severity == severity}


def the(report, rule):
    (finding,) = [finding for finding in report.findings if finding.rule == rule]
    return finding


def test_a_break_in_a_stripped_library_is_stopped_with_what_would_be_right(
    channel, mesh, gate, tmp_path
):
    mesh(channel, "1.2.0")
    report = gate(mesh(tmp_path, "1.3.0", "broken"))
    assert rules(report) == {"abi-break", "soname", "version-bump", "pin-too-loose"}
    assert "struct mesh" in the(report, "abi-break").message
    assert "libmesh.so.2" in the(report, "soname").fix
    assert "2.0.0" in the(report, "version-bump").fix
    assert "2.0.0" in the(report, "pin-too-loose").fix
    assert "pin_subpackage('mesh', max_pin='x')" in the(report, "pin-too-loose").fix
    assert the(report, "soname").variants == ("mesh-h0123abc_0",)


@pytest.mark.parametrize(
    ("old", "old_pin", "new", "edition", "soname", "new_pin", "errors"),
    [
        ("1.2.0", None, "1.2.1", "first", 1, None, ""),
        ("1.2.0", None, "1.3.0", "grown", 1, None, ""),
        ("1.2.0", None, "2.0.0", "broken", 2, None, ""),
        ("1.2.0", None, "2.0.0", "broken", 1, None, "soname"),
        ("1.2.0", "mesh 1.2.*", "1.3.0", "broken", 2, None, "version-bump"),
        ("1.2.0", "mesh 1.2.*", "1.3.0", "first", 2, None, "version-bump"),
        ("1.2.0", "mesh 1.2.*", "1.3.0rc1", "broken", 2, None, "version-bump"),
        ("1.2.0", "mesh >=1.2.0", "2.0.0", "broken", 2, None, "pin-too-loose"),
        ("1.2.0", None, "2.0.0", "broken", 2, "mesh <3", "pin-too-loose"),
        ("0.1.0", "mesh 0.1.*", "0.2.0", "broken", 2, "mesh 0.2.*", ""),
        ("0.1.0", "mesh ==0.1.0", "0.1.1", "broken", 2, "mesh ==0.1.1", "version-bump"),
        ("0.1.0", None, "0.2.0", "broken", 2, None, "pin-too-loose"),
        ("2024.1", "mesh 2024.1.*", "2024.2", "broken", 2, "mesh 2024.2.*", ""),
        ("2024.1", None, "2024.2", "broken", 2, None, "pin-too-loose"),
        ("2024.1", None, "2024.1", "broken", 2, None, "version-bump pin-too-loose"),
    ],
)
def test_what_a_release_must_announce(
    channel, mesh, gate, tmp_path, old, old_pin, new, edition, soname, new_pin, errors
):
    mesh(channel, old, pin=old_pin)
    report = gate(mesh(tmp_path, new, edition, soname, pin=new_pin, build="h0123abc_1"))
    assert rules(report) - {"abi-break"} == set(errors.split())
    assert report.verdict == ("fail" if errors else "pass")
    assert not report.unchecked
    assert not rules(report, "warning")


@pytest.mark.parametrize("pin", ["", "mesh >=2.0.0"])
def test_a_pin_that_would_admit_the_next_break_is_a_warning(channel, mesh, gate, tmp_path, pin):
    mesh(channel, "1.0.0")
    report = gate(mesh(tmp_path, "2.0.0", "broken", 2, pin=pin))
    assert rules(report) == (set() if pin else {"package-regression"})
    assert rules(report, "warning") >= {"pin-too-loose", "abi-break"}


def test_the_fix_keeps_the_build_string_and_a_tighter_pin(channel, mesh, gate, tmp_path):
    mesh(channel, "1.2.0", **CPU)
    new = mesh(tmp_path, "1.3.0", "broken", pin="mesh >=1.3.0,<1.4.0a0 cpu_*", **CPU)
    fix = the(gate(new), "pin-too-loose").fix
    assert "`{{ pin_subpackage('mesh', max_pin='x.x') }} cpu_*`" in fix


def test_a_guess_reaches_the_report_once(channel, mesh, gate, variant, tmp_path):
    old, new = mesh(channel, "1.0.0", "roomy"), mesh(tmp_path, "1.0.1", "fuller")
    twins = [variant(old), variant(mesh(tmp_path, "1.0.0", "fuller", **GPU), cuda="12.9")]
    for report in (gate(new), gate(new), compare_variants(twins, [], {"mesh"})):
        (warning,) = [item for item in report.findings if item.severity == "warning"]
        assert "reserved" in " ".join(warning.evidence)
        assert {item.basis for item in report.excused} == {"guess"}


def test_a_fix_to_an_old_series_is_held_against_that_series(channel, mesh, gate, tmp_path):
    mesh(channel, "1.0.0")
    mesh(channel, "2.0.0", "broken", 2)
    report = gate(mesh(tmp_path, "1.0.1"))
    assert [(f.rule, f.severity) for f in report.findings] == [("package-regression", "warning")]
    assert report.summary == ("Compared 1 of 1 builds of mesh with 1.0.0 in the channel.",)


def test_the_answer_is_the_same_once_it_is_published(channel, mesh, gate):
    mesh(channel, "1.0.0")
    assert "soname" in rules(gate(mesh(channel, "2.0.0", "broken")))


CPU = {"build": "cpu_h0123abc_0", "keys": {"cuda_compiler_version": "None", "c_compiler": "gcc"}}
GPU = {"build": "cuda_h4567def_100", "keys": {"cuda_compiler_version": "12.9", "c_compiler": "gcc"}}


def test_each_variant_meets_its_own_last_build(channel, mesh, gate, tmp_path):
    mesh(channel, "1.0.0", "grown", **GPU)
    mesh(channel, "1.0.0", **CPU)
    mesh(channel, "1.1.0", **CPU)
    report = gate(mesh(tmp_path, "1.2.0", **CPU), mesh(tmp_path, "1.2.0", **GPU))
    assert the(report, "abi-break").variants == ("mesh-cuda_h4567def_100",)
    assert "mesh_rank" in the(report, "abi-break").evidence


def test_a_lost_variant_counts_only_in_the_whole_matrix(channel, mesh, gate, tmp_path):
    mesh(channel, "1.0.0", **CPU)
    mesh(channel, "1.0.0", **GPU)
    new = mesh(tmp_path, "1.1.0", **CPU)
    assert the(gate(new), "variant-lost").evidence == (
        "cuda=12.9 compiler=gcc mpi=none (cuda): mesh-1.0.0-cuda_h4567def_100.conda",
    )
    assert gate(new, complete=False).verdict == "pass"
    mesh(channel, "1.1.0", **CPU)
    assert gate(mesh(tmp_path, "1.2.0", **CPU)).verdict == "pass"


@pytest.mark.parametrize(
    ("old", "new", "errors"),
    [
        (["gcc"], "gcc_bootstrap", set()),
        (["gcc"], "clang", set()),
        (["gcc", "dpcpp"], "gcc_bootstrap", {"variant-lost"}),
    ],
)
def test_a_compiler_is_lost_only_if_it_was_a_choice(
    channel, mesh, gate, tmp_path, old, new, errors
):
    for number, name in enumerate(old):
        mesh(channel, "1.0.0", build=f"h012345{number}_0", keys={"c_compiler": name})
    report = gate(mesh(tmp_path, "1.1.0", keys={"c_compiler": new}))
    assert rules(report) == errors
    assert any("Compared 1" in line for line in report.summary) == (new != "clang")


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ([("h0000001_0", "hdf5=1")], [("h0000002_0", "hdf5=2")], 0),
        ([("h0000001_0", "")], [("nompi_h0000002_0", "mpi=nompi")], 0),
        ([("h0000001_0", "p=1"), ("h0000002_0", "p=2")], [("h0000003_0", "p=2")], 1),
        ([("h0000001_0", "mpi=mpich")], [("h0000002_0", "mpi=openmpi")], 1),
        ([("py311h0000001_0", ""), ("py312h0000001_0", "")], [("py312h0000002_1", "")], 1),
        ([("h0000001_0", ""), ("debug_h0000001_0", "")], [("debug_h0000002_0", "")], 1),
    ],
)
def test_what_makes_a_variant(channel, mesh, gate, tmp_path, old, new, lost):
    def builds(folder, version, listed):
        keys = [dict([key.split("=")]) if key else {} for _, key in listed]
        return [
            mesh(folder, version, build=b, keys=k) for (b, _), k in zip(listed, keys, strict=True)
        ]

    builds(channel, "1.0.0", old)
    report = gate(*builds(tmp_path, "1.1.0", new))
    assert sum(len(finding.evidence) for finding in report.findings) == lost


def test_headers_and_pin_in_a_devel_package(channel, mesh_files, gate, tmp_path):
    def outputs(folder, version, edition):
        files = dict(mesh_files(edition))
        library = {"lib/libmesh.so.1": files.pop("lib/libmesh.so.1")}
        info = {"run_exports.json": {"weak": [f"libmesh >={version},<2"]}}
        return (
            make_package(folder, "libmesh", version, files=library),
            make_package(folder, "mesh-devel", version, "0", files, info=info, depends=["libmesh"]),
        )

    outputs(channel, "1.0.0", "first")
    report = gate(outputs(tmp_path, "1.1.0", "broken"))
    assert "struct mesh" in the(report, "abi-break").message
    assert the(report, "pin-too-loose").subject == the(report, "version-bump").subject == "libmesh"


def test_headers_that_include_a_dependencys(channel, mesh_files, gate, tmp_path):
    def release(folder, version, edition):
        files = dict(mesh_files(edition))
        files["include/mesh.h"] = "#include <base.h>\n" + files["include/mesh.h"].read_text()
        return make_package(folder, "mesh", version, files=files, depends=["base"])

    marker = tmp_path / "ran"
    script = {"include/base.h": "", "bin/.base-post-link.sh": f"touch '{marker}'"}
    make_package(channel, "base", files=script)
    release(channel, "1.0.0", "first")
    assert "soname" in rules(gate(release(tmp_path, "2.0.0", "broken")))
    assert not marker.exists()


@pytest.fixture(scope="module")
def cuda():
    return toolchain("cuda12")


def test_dropping_a_gpu_needs_a_version_but_no_soname(channel, gate, tmp_path, cuda):
    (tmp_path / "k.cu").write_text("__global__ void kernel() {}")
    packages = []
    for folder, version, arch in ((channel, "1.0.0", 70), (tmp_path, "1.1.0", 80)):
        command = f"nvcc -shared -Xcompiler -fPIC -cudart shared -arch=sm_{arch} k.cu -o libk.so"
        cuda.run(command, tmp_path)
        packages.append(
            make_package(folder, "k", version, files={"lib/libk.so": tmp_path / "libk.so"})
        )
    assert rules(gate(packages[1])) == {"gpu-arch-dropped", "version-bump"}


@pytest.mark.parametrize("state", ["absent", "empty", "indexed"])
def test_a_first_release_passes_and_says_so(channel, mesh, variant, tmp_path, state):
    {"absent": lambda: 0, "empty": channel.mkdir, "indexed": lambda: index_channel(channel)}[
        state
    ]()
    report = check_release([variant(mesh(tmp_path, "1.0.0"))], str(channel), [], {"mesh"})
    assert (report.verdict, [item.subject for item in report.unchecked]) == ("pass", ["mesh"])


@pytest.mark.parametrize("folder", ["", "linux-64"])
def test_packages_without_an_index_are_no_first_release(channel, mesh, variant, tmp_path, folder):
    mesh(channel, "1.0.0")
    report = check_release([variant(mesh(tmp_path, "1.1.0"))], str(channel / folder), [], {"mesh"})
    assert report.verdict == "incomplete"
    assert "mesh-1.0.0" in report.unchecked[0].why


def test_an_unreachable_channel_is_incomplete(mesh, variant, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/channel"
        report = check_release([variant(mesh(tmp_path, "1.0.0"))], url, [], {"mesh"})
    assert report.verdict == "incomplete"


def test_a_damaged_published_package_is_incomplete(channel, mesh, variant, tmp_path):
    old = mesh(channel, "1.0.0")
    index_channel(channel)
    old.write_bytes(old.read_bytes()[:-40])
    report = check_release([variant(mesh(tmp_path, "1.0.1"))], str(channel), [], {"mesh"})
    assert report.verdict == "incomplete"
    assert "cut off" in report.unchecked[0].why


def test_spack_artifacts_are_never_passed_unseen(mesh, variant, tmp_path):
    built = variant(mesh(tmp_path, "1.0.0"))
    built = replace(built, artifacts=(replace(built.artifacts[0], path="cache.tar"),))
    assert (
        ecosystems.named("spack").check_release([built], "cache", [], {"mesh"}).verdict
        == "incomplete"
    )


@pytest.mark.parametrize(
    ("edition", "words"), [("first", None), ("grown", "mesh_rank"), ("broken", "struct mesh")]
)
def test_one_abi_across_variants(mesh, variant, tmp_path, monkeypatch, edition, words):
    variants = [
        variant(mesh(tmp_path, "1.0.0", edition, **GPU), cuda="12.9"),
        variant(mesh(tmp_path, "1.0.0", **CPU)),
    ]
    report = compare_variants(variants, [], {"mesh"})
    assert [(f.variants, words in " ".join(f.evidence)) for f in report.findings] == (
        [(("mesh-cuda_h4567def_100",), True)] if words else []
    )
    monkeypatch.delattr(comparisons, "install")
    assert compare_variants(variants, [], {"mesh"}) == report  # from the cache
    for saved in (tmp_path / "cache/abi").glob("*-*.json"):
        saved.write_text("{")
    assert compare_variants(variants, [], {"mesh"}) == report


@pytest.mark.parametrize(
    ("name", "following"),
    [
        ("libx.so.1", "libx.so.2"),
        ("libx.so.3.21", "libx.so.4"),
        ("libx.so.0", "libx.so.1"),
        ("libx.so.0.9", "libx.so.0.10"),
        ("libx.so", "libx.so.1"),
        ("libx.9.dylib", "libx.10.dylib"),
        ("libx.dylib", "libx.1.dylib"),
    ],
)
def test_the_next_soname(name, following):
    assert next_soname(name) == following


def python_builds(mesh, folder, version, *cells):
    """A cell is a Python's version, the build of it, and an MPI."""
    return [
        mesh(
            folder,
            version,
            build=f"{mpi}_py{python.replace('.', '')}h{number:07}_0",
            keys={"python": f"{python}.* *_{build}", "mpi": mpi},
        )
        for number, (python, build, mpi) in enumerate(map(str.split, cells))
    ]


@pytest.mark.parametrize(
    ("old", "new", "selectors"),
    [
        (["3.9 cpython mpich", "3.9 cpython openmpi"], ["3.10 cpython mpich"], ["python=3.9"]),
        (["3.9 cpython mpich", "3.9 cpython openmpi"], ["3.9 cpython mpich"], ["mpi=openmpi"]),
        (["3.13 cp313 a", "3.13 cp313t a"], ["3.13 cp313 a"], ["python=3.13.*_*_cp313t"]),
    ],
)
def test_the_suggested_waiver_selects_only_what_is_lost(
    mesh, channel, gate, tmp_path, old, new, selectors
):
    python_builds(mesh, channel, "1.0.0", *old)
    (lost,) = gate(*python_builds(mesh, tmp_path, "1.1.0", *new)).errors
    assert yaml.safe_load(lost.fix.split("`")[1])["variant"] == selectors
