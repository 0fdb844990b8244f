"""The release gate, `same-abi` and `pin` on build caches that are written without Spack."""

import threading
from dataclasses import replace

import pytest

import hetval as api
from hetval.ecosystems.spack import bundle, channel
from hetval.ecosystems.spack.release import check_release, compare_variants
from hetval.model.report import Report
from hetval.runs.folder import About, Run
from tests.support.recipes import write
from tests.support.spack_releases import Spec

BREAK = {"abi-break", "soname", "version-bump"}


@pytest.fixture(autouse=True)
def _cache(own_cache, tmp_path, monkeypatch):
    """One for all tests, so that each build's headers are compiled once."""
    monkeypatch.setenv("HETVAL_CACHE", str(tmp_path.parent / "spack-gate-cache"))


@pytest.fixture
def mesh(mesh_files):
    def make(version, edition="first", soname=1, **more):
        paths = mesh_files(edition, f"libmesh.so.{soname}").items()
        files = {name: p.readlink() if p.is_symlink() else p.read_bytes() for name, p in paths}
        return Spec("mesh", version, files, **more)

    return make


@pytest.fixture
def gate(tmp_path):
    """Publish some specs, and hold the last argument against them."""

    def run(*specs, recipe="", matrix=(), **keys):
        *published, new = specs
        for spec in published:
            spec.push(tmp_path / "published")
        variant = new.built(tmp_path, recipe, **keys)
        kin = [replace(variant, id=str(other), keys=other) for other in matrix]
        return check_release([variant], str(tmp_path / "published"), set(), kin and [variant, *kin])

    return run


def rules(report, severity="error"):
    return {finding.rule for finding in report.findings if finding.severity == severity}


@pytest.mark.parametrize(
    ("version", "soname", "expected"),
    [
        ("1.0.0", 1, BREAK),
        ("1.0.1", 1, BREAK),
        ("2.0.0", 1, BREAK - {"version-bump"}),
        ("1.1.0", 2, BREAK - {"soname"}),
        ("2.0.0", 2, set()),
    ],
)
def test_a_break_needs_the_version_and_the_soname(gate, mesh, version, soname, expected):
    report = gate(mesh("1.0.0"), mesh(version, "broken", soname))
    assert rules(report) == expected
    assert rules(report, "note") == (set() if expected else {"abi-break"})
    assert not any("can_splice" in line for line in report.summary)


def test_only_a_proven_step_earns_a_splice(gate, mesh):
    line = 'can_splice("mesh@=1.0.0", when="@=1.1.0", match_variants="*")'
    assert gate(mesh("1.0.0"), mesh("1.1.0", "grown")).summary[-1].endswith(line)
    guessed = gate(mesh("3.0.0", "roomy"), mesh("3.1.0", "fuller"))
    bare = [mesh("4.0.0"), mesh("4.1.0")]
    for spec in bare:
        del spec.files["include/mesh.h"]
    for report in (guessed, gate(*bare)):
        assert (report.verdict, "can_splice" in str(report.summary)) == ("pass", False)


@pytest.mark.parametrize(
    ("line", "severity"),
    [
        ('can_splice("mesh@1:", when="@2")', "error"),
        ('can_splice("mesh@2", when="@1")', "error"),
        ('with when("@2:"):\n    can_splice("mesh", when="~mpi")', "error"),
        ('can_splice("mesh@1", when="@2 %gcc")', "warning"),
        ('can_splice("mesh@1", when="@2 +mpi")', None),
        ('can_splice("mesh@2", when="@2")', None),
    ],
)
def test_a_splice_across_a_break_is_refused(gate, mesh, tmp_path, line, severity):
    def severities(recipe):
        report = gate(old, new, recipe=recipe)
        return {f.severity for f in report.findings if f.rule == "pin-too-loose"}

    old = mesh("1.0.0", options={"mpi": False})
    new = mesh("2.0.0", "broken", 2, recipe=line, options={"mpi": False})
    today = write(tmp_path, {"mesh/package.py": line}) / "mesh/package.py"
    assert severities(today) == {severity} - {None}
    # The build keeps its hash, and so its copy of the line, when the repository drops it.
    assert severities("") == ({"warning"} if severity else set())
    today.write_text("")
    assert severities(today) == set()


@pytest.mark.parametrize(
    ("matched", "expected"), [('"*"', set()), ('["wide"]', set()), ('["mpi"]', {"pin-too-loose"})]
)
def test_a_splice_keeps_to_the_variants_that_it_matches(gate, mesh, matched, expected):
    line = f'can_splice("mesh@1", when="@1", match_variants={matched})'
    wide = mesh("1.0.0", "broken", options={"wide": True, "mpi": False})
    narrow = mesh("1.0.0", options={"wide": False, "mpi": False}, recipe=line)
    assert rules(gate(wide, narrow), "warning") == expected


def test_a_splice_is_tried_on_every_version_that_it_names(gate, mesh, tmp_path):
    text = '\ncan_splice("mesh@1:", when="@2.1")\nfor v in "12": can_splice(f"mesh@{v}", when="@3")'
    recipe = tmp_path / "packages/mesh/package.py"
    write(recipe.parent, {recipe.name: f"# today's{text}"})
    specs = mesh("1.0.0"), mesh("2.0.0", "broken", 2), mesh("2.1.0", "broken", 2)
    report = gate(*specs, recipe=recipe)
    (finding,) = report.findings
    assert "2.1.0 stand in for 1.0.0" in finding.message
    assert (finding.file, finding.line) == (str(recipe), 2)
    assert any("computed" in gap.why for gap in report.unchecked)


@pytest.mark.parametrize(
    ("lines", "warned"),
    [
        ('depends_on("mesh@1:")', True),
        ('depends_on("mesh")\ndepends_on("mesh@1", when="@:0.5")', True),
        ('depends_on("mesh@1")', False),
        ('depends_on("mesh")\nconflicts("^mesh@2.0.0:")', False),
    ],
)
def test_a_dependant_that_admits_the_break_gets_its_range(gate, mesh, lines, warned):
    app = Spec("app", "1.0", links=(mesh("1.0.0"),), recipe=lines)
    report = gate(app, mesh("2.0.0", "broken", 2))
    fixes = [finding.fix for finding in report.findings if finding.rule == "pin-too-loose"]
    assert (report.verdict, len(fixes)) == ("pass", warned)
    for fix in fixes:
        assert 'depends_on("mesh@1")' in fix
        assert 'conflicts("^mesh@2.0.0:")' in fix


@pytest.mark.parametrize(("version", "held"), [("1.0.1", "1.0.0"), ("1.1.0", "1.0")])
def test_the_advised_range_leaves_the_break_out(gate, mesh, version, held):
    app = Spec("app", "1.0", links=(mesh("1.0.0"),), recipe='depends_on("mesh")')
    fixes = " ".join(finding.fix for finding in gate(app, mesh(version, "broken")).findings)
    assert f'depends_on("mesh@{held}")' in fixes


def test_a_dependant_that_was_rebuilt_is_not_named(gate, mesh):
    old, new = mesh("1.0.0"), mesh("2.0.0", "broken", 2)
    apps = [Spec("app", "1.0", links=(one,), recipe='depends_on("mesh")') for one in (old, new)]
    assert rules(gate(*apps, new), "warning") == set()


def test_each_variant_follows_its_own_last_build(gate, mesh):
    wide, narrow = ({"options": {"wide": value}} for value in (True, False))
    published = [
        mesh("1.0.0", **narrow),
        mesh("1.0.0", "broken", **wide),
        mesh("1.1.0", "broken", **wide),  # a sibling, from another job
        mesh("1.0.5", "broken", compiler="llvm", **narrow),
        mesh("1.0.6", "broken", target={"name": "neoverse_v1", "features": ["asimd"]}, **narrow),
        mesh("1.10.0", "broken", **narrow),
    ]
    zen = {"name": "zen2", "features": ["sse2"]}
    report = gate(*published, mesh("1.1.0", "grown", target=zen, **narrow), wide="false")
    assert (report.findings, report.summary[0]) == (
        (),
        "Compared 1 of 1 builds of mesh with 1.0.0.",
    )
    assert rules(gate(mesh("1.2.0", **wide), wide="true")) == BREAK


def test_an_option_that_moved_makes_no_new_variant(gate, mesh):
    old = mesh("1.0.0", options={"source": "a", "docs": True})
    assert rules(gate(old, mesh("1.0.0", "broken", options={"source": "b", "docs": True}))) == BREAK
    assert rules(gate(mesh("1.0.1", "broken", options={"source": "b", "docs": False}))) == BREAK


def test_against_another_variant_a_break_is_a_guess(gate, mesh):
    old, new = (
        mesh("1.0.0", options={"wide": False}),
        mesh("1.1.0", "broken", options={"wide": True}),
    )
    report = gate(old, new, wide="true", matrix=[{}])
    assert (report.verdict, rules(report, "warning")) == ("pass", BREAK)


@pytest.mark.parametrize(("namespace", "severity"), [("site", "error"), ("builtin", "warning")])
def test_a_dependency_that_comes_along_is_held_too(gate, mesh, namespace, severity):
    old, new = mesh("1.0.0", namespace=namespace), mesh("1.0.1", "broken", namespace=namespace)
    assert rules(gate(old, Spec("app", "1.0", links=(new,))), severity) == BREAK


def test_two_versions_in_one_run_are_held_against_each_other(mesh, tmp_path):
    variants = [spec.built(tmp_path) for spec in (mesh("1.0.0"), mesh("1.0.1", "broken"))]
    report = check_release(variants, str(tmp_path / "empty"), {"mesh"}, ())
    assert rules(report) == BREAK
    assert {finding.variants for finding in report.findings} == {(variants[1].id,)}


def test_types_come_from_the_headers_of_dependencies(gate, mesh):
    def split(version, edition):
        spec = mesh(version, edition)
        struct, _, rest = spec.files["include/mesh.h"].partition(b"};")
        spec.links = (Spec("cell", version, {"include/cell.h": struct + b"};"}),)
        spec.files["include/mesh.h"] = b"#include <cell.h>\n" + rest
        return spec

    assert rules(gate(split("1.0.0", "first"), split("1.0.1", "broken"))) == BREAK


def test_what_cannot_be_read_is_no_pass(gate, mesh, tmp_path):
    assert gate(mesh("1.0.0")).verdict == "pass"  # a first release
    write(tmp_path, {"published/build_cache/linux/gcc/mesh-1.0.0.spack": ""})
    assert "spack buildcache migrate" in gate(mesh("1.0.1")).unchecked[0].why

    old = mesh("0.9.0")
    manifest = bundle.manifests(old.push(tmp_path / "published"))[old.hash]
    for blob in bundle.blobs(tmp_path / "published", manifest):
        blob.write_bytes(blob.read_bytes()[:-9])
        assert gate(mesh("1.0.1")).verdict == "incomplete"


def test_variants_that_promise_one_abi_are_held_to_it(mesh, tmp_path):
    def compared(edition, promised):
        specs = mesh("1.0.0"), mesh("1.0.0", edition, compiler="llvm"), mesh("2.0.0", "broken", 2)
        return compare_variants([spec.built(tmp_path) for spec in specs], promised)

    (finding,) = compared("grown", {"mesh"}).findings
    assert (finding.variants, "mesh_rank" in str(finding.evidence)) == (("mesh-1.0.0-llvm",), True)
    assert compared("first", {"mesh"}).summary == ("Compared the ABI of mesh in 2 variants.",)
    assert compared("grown", set()) == Report()


def test_pin_words_its_advice_for_package_py(hetval, mesh, tmp_path):
    specs = [mesh("1.0.0"), mesh("1.2.0"), mesh("1.9.0", "grown"), mesh("1.10.0", "broken", 2)]
    specs += [mesh("1.10.1", "broken", 2, recipe='can_splice("mesh@1.9:", when="@1.10.1")')]
    for spec in (*specs, mesh("1.5.0", "broken", compiler="llvm")):
        spec.push(tmp_path)
    outcome = hetval("pin", "spack:mesh", "-c", tmp_path)
    changes = [step["change"] for step in outcome.json["releases"]]
    assert changes == ["none", "compatible", "breaking", "none"]
    assert outcome.json["depends_on"] == 'depends_on("mesh@1.10")'
    assert outcome.json["conflicts"] == ['conflicts("^mesh@1.10.0:")']
    assert 'can_splice("mesh@=1.0.0,=1.2.0", when="@=1.9.0"' in outcome.json["can_splice"][1]
    assert [item["subject"] for item in outcome.json["unchecked"]] == ["mesh 1.5.0"]
    assert ["for 1.9.0" in finding["message"] for finding in outcome.findings()] == [True]

    narrowed = hetval("pin", "spack:mesh@:1.9", "-c", tmp_path, "--releases", 2)
    assert (narrowed.status, narrowed.json["depends_on"]) == (0, 'depends_on("mesh@1")')
    for spec in ("spack:mash", "spack:mesh %gcc"):
        assert hetval("pin", spec, "-c", tmp_path).status == 2


def test_a_branch_earns_no_splice_and_no_range(hetval, gate, mesh, tmp_path):
    branch = mesh("develop", "grown")
    assert "can_splice" not in str(gate(mesh("1.0.0"), mesh("1.1.0"), branch).summary)
    advice = hetval("pin", "spack:mesh", "-c", branch.push(tmp_path / "published")).json
    assert (advice["depends_on"], "develop" in str(advice)) == ('depends_on("mesh@1")', False)


def saved_run(folder, spec):
    run = Run(folder)
    with run.writing():
        variant = spec.built(folder)
        rest = {"against": None, "shard": None, "provisional": (), "waivers": {}, "channels": ()}
        rest |= {"recipes": ".", "conda_externals": False, "matrix": 1, "plan": ""}
        about = About(backend="spack", chosen=(variant.id,), **rest)
        run.save(Report(variants=(variant,)) + about.as_report())
    return folder


def test_of_two_publishers_that_conflict_only_one_passes(mesh, tmp_path, monkeypatch):
    monkeypatch.setattr(channel, "find_spack", lambda: None)
    monkeypatch.setattr(channel, "_update_index", lambda *_: None)
    runs = [saved_run(tmp_path / one, mesh("1.0.0", one)) for one in ("first", "broken")]
    for race in range(5):
        cache, verdicts = tmp_path / str(race), []

        def publish(run, cache=cache, verdicts=verdicts):
            verdicts.append(api.publish(run, to=cache).verdict)

        threads = [threading.Thread(target=publish, args=[run]) for run in runs]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, threads))
        assert (sorted(verdicts), len(bundle.manifests(cache))) == (["fail", "pass"], 1)
