"""The backend without Spack, on probe.py's answers as recorded from Spack 1.2.0.dev0."""

import json
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import given, strategies
from rattler import Version, VersionSpec

from hetval.cache import cache_dir
from hetval.ecosystems.spack import backend, environment, tool
from hetval.ecosystems.spack.backend import untested
from hetval.ecosystems.spack.defaults import check_defaults
from hetval.ecosystems.spack.externals import conda_externals, conda_range
from hetval.ecosystems.spack.manifest import Manifest
from hetval.ecosystems.spack.roots import Root, variants_of
from hetval.ecosystems.spack.solution import Solution, judge, settled
from hetval.ecosystems.spack.tool import isolated, write_scope
from hetval.errors import InputError
from hetval.model.report import Place, Report
from hetval.policy import Policy
from tests.support import ROOT

RECORDED = Path(__file__).with_name("recorded")
RECIPES = ROOT / "recipes"
ROOTS = msgspec.json.decode((RECORDED / "roots.json").read_bytes(), type=list[Root])
LISTED = {variant.id: (variant, root) for variant, root in variants_of(ROOTS)}


def solution(name):
    return msgspec.json.decode((RECORDED / f"solution-{name}.json").read_bytes(), type=Solution)


def judged(variant_id, answer):
    return Report.of(judge(*LISTED[variant_id], answer, Place("spack.yaml")))


def test_a_root_becomes_a_variant_after_the_one_that_it_needs():
    variant, _ = LISTED["hetsolve-cuda130-intel-mpich"]
    assert (variant.cuda, variant.compiler, variant.mpi) == ("13.0", "intel", "mpich")
    assert variant.gpu_archs == ("sm_75", "sm_80", "sm_90")
    assert variant.keys == {"cuda_arch": "75,80,90", "compiler_version": "2025.3"}
    assert variant.needs == ("hetrun-cuda130-intel-mpich",)
    assert list(LISTED).index(variant.needs[0]) < list(LISTED).index(variant.id)
    assert LISTED["hetsolve-cpu-gcc-mpich"][0].needs == ("hetrun-cpu-gcc-mpich",)


def test_specs_that_differ_only_in_other_variants_get_their_own_ids():
    first = LISTED["hetrun-cpu-gcc-mpich"][1]
    second = Root(**{**vars(first), "spec": f"{first.spec} +ipo"})
    assert len({variant.id for variant, _ in variants_of([first, second, first])}) == 2


def test_open_axes_are_what_the_concretizer_chose():
    variant = settled(LISTED["hetrun-cudaany-any-any"][0], solution("open"))
    assert (variant.cuda, variant.compiler, variant.mpi) == ("12.9", "gcc", "openmpi")


def test_the_solver_forwards_its_variants_and_compiler_to_the_runtime():
    answer = solution("intel")
    runtime = answer.direct("hetrun")
    for key in ("cuda", "mpi", "cuda_arch"):
        assert runtime["parameters"][key] == answer.root["parameters"][key]
    assert answer.direct("cxx", runtime)["name"] == "intel-oneapi-compilers"
    assert "cmake" not in [node["name"] for node in answer.closure()]


def test_icx_is_a_risk_only_where_no_gcc_is_there_for_nvcc():
    answer = solution("intel")
    assert judged("hetsolve-cuda130-intel-mpich", answer) == Report()
    edges = answer.root["dependencies"]
    edges[:] = [edge for edge in edges if edge["name"] != "gcc"]
    (finding,) = judged("hetsolve-cuda130-intel-mpich", answer).findings
    assert (finding.rule, finding.severity) == ("host-compiler", "warning")
    assert "package.py" in finding.fix


@pytest.mark.parametrize(
    ("variant", "answer", "rule", "words"),
    [
        ("hetrun-cuda130-gcc-nompi", "old-gpu", "gpu-arch-unsupported", "compile for sm_70"),
        ("hetrun-cuda126-gcc-nompi", "new-gcc", "host-compiler", "gcc up to 13"),
        ("hetsolve-cudaany-gcc-nompi", "conflict", "unsolvable", "values '~cuda' and '+cuda'"),
    ],
)
def test_a_failed_solve_has_one_short_reason(variant, answer, rule, words):
    (finding,) = judged(variant, solution(answer)).findings
    assert (finding.rule, finding.severity) == (rule, "error")
    assert words in finding.message
    assert len(finding.evidence) == 1
    assert "cxx_compiler_version" not in finding.fix


@pytest.mark.parametrize(
    ("promise", "answer", "gives"),
    [
        ({"cuda": "newest", "mpi": "openmpi", "build_type": "Release", "ipo": "False"}, "open", []),
        ({"cuda": "13.0", "compiler": "gcc", "mpi": "nompi"}, "open", ["cuda=12.9 mpi=openmpi"]),
        ({"cuda": "newest"}, "conflict", ["nothing"]),
    ],
)
def test_the_default_is_what_the_concretizer_gives(promise, answer, gives):
    variant, root = LISTED["hetrun-cudaany-any-any"]
    site = SimpleNamespace(plain={"hetrun+cuda": root}, solve=lambda _: [solution(answer)])
    found = check_defaults([variant], Policy(default={"with-driver": promise}), site)
    assert [f.message for f in found] == [f"`spack install hetrun+cuda` gives {x}" for x in gives]


def test_tests_that_did_not_run_are_said():
    assert not list(untested("a", "a-1.0-abcdefg PASSED\n", "PASSED: A::test_x\n"))
    (none,) = untested("a", "a-1.0-abcdefg NO_TESTS\n", "")
    assert (none.what, none.required) == ("tests", False)
    (part,) = untested("a", "a-1.0-abcdefg PASSED\n", "SKIPPED: A::test_gpu: no GPU\n")
    assert (part.what, part.why[-6:]) == ("test_gpu", "no GPU")
    (everything,) = untested("a", "", "")
    assert everything.required


def test_a_site_that_has_its_tools_gets_none_from_conda_forge():
    root = LISTED["hetsolve-cuda130-intel-mpich"][1]
    tools = {name: {**tool, "at_site": True} for name, tool in root.tools.items()}
    assert conda_externals(Root(**{**vars(root), "tools": tools})) == {}


VERSIONS = strategies.lists(strategies.integers(1, 3), min_size=1, max_size=3).map(tuple)


@given(low=VERSIONS, high=VERSIONS, version=VERSIONS)
def test_a_spack_range_admits_the_same_versions_in_conda(low, high, version):
    def admits(versions):
        return VersionSpec(conda_range(versions)).matches(Version(dotted(version)))

    def dotted(numbers):
        return ".".join(map(str, numbers))

    assert admits(f"{dotted(low)}:{dotted(high)}") == (
        low <= version and version[: len(high)] <= high
    )
    assert admits(dotted(low)) == (version[: len(low)] == low)
    assert admits(f"={dotted(low)},={dotted(high)}") == (version in (low, high))
    assert admits(":")


def test_the_scope_replaces_the_users_store_and_modules(tmp_path):
    write_scope(tmp_path, isolated(Path("/a store"), Path("/scratch")))
    assert "  install_tree::\n    root: /a store\n" in (tmp_path / "config.yaml").read_text()
    assert (tmp_path / "upstreams.yaml").read_text() == "upstreams:: {}\n"
    assert "enable:: []" in (tmp_path / "modules.yaml").read_text()


def test_the_base_of_a_branch_keeps_out_of_the_users_indexes(own_cache, tmp_path, monkeypatch):
    def scopes(folder):
        tool.run_spack(["find"], {}, tmp_path / "log", minutes=1, manifest=folder / "spack.yaml")
        return "".join(file.read_text() for word in ran[-1] for file in Path(word).glob("c*.yaml"))

    ran = []
    monkeypatch.setattr(tool, "find_spack", lambda: "spack")
    monkeypatch.setattr(tool, "run_logged", lambda command, *_, **__: ran.append(command))
    assert "misc_cache" not in scopes(tmp_path)
    base = cache_dir("work", "base").resolve()
    assert f"misc_cache: {base}/" in scopes(base)


@pytest.fixture
def listed(own_cache, monkeypatch):
    """An environment of one root, for which Spack would have answered so."""

    def make(**changes):
        answer = {"spack": "1.2", "host": "linux", "config": {}, "repos": {}, "develop": []}
        answer |= {"autopush": {}, "roots": [vars(ROOTS[0])], "plain": {}, "sources": []}
        answer |= {"pinned": {"a": "", "b": ""}, "providers": {ROOTS[0].spec: ["fast"]}}
        monkeypatch.setattr(environment, "ask", lambda *_, **__: answer | changes)
        return environment.Environment(RECIPES / "spack.yaml", with_conda=False)

    return make


@pytest.mark.parametrize(
    "change",
    [
        {"pinned": {"b": "", "a": ""}},
        {"pinned": {"a": "v2", "b": ""}},
        {"providers": {ROOTS[0].spec: []}},
    ],
)
def test_a_change_that_touches_none_of_its_recipes_counts(listed, change):
    assert listed().choices(ROOTS[0]) == listed().choices(ROOTS[0])
    assert listed().choices(ROOTS[0]) != listed(**change).choices(ROOTS[0])


def test_a_solution_is_not_reused_when_a_module_of_the_repository_changes(listed, tmp_path):
    def key(text):
        (tmp_path / "common.py").write_text(text)
        return listed(sources=[str(tmp_path / "common.py")])._job(ROOTS[0])["answer"]

    assert key("V = 1") == key("V = 1") != key("V = 2")


def test_nor_is_a_build(listed, tmp_path, monkeypatch):
    def key(text):
        (tmp_path / "common.py").write_text(text)
        listed(sources=[str(tmp_path / "common.py")])
        return backend.SpackBackend(RECIPES).build_key(variants_of(ROOTS[:1])[0][0], [])

    monkeypatch.setattr(backend, "find_spack", lambda: None)
    monkeypatch.setattr(environment.Environment, "solve", lambda *_: [solution("open")])
    assert key("V = 1") == key("V = 1") != key("V = 2")


def test_our_matrix_has_36_specs():
    assert len(Manifest(RECIPES / "spack.yaml").specs) == 36


def test_a_million_specs_are_refused_before_spack_starts(tmp_path):
    row = [f"+v{number}" for number in range(10)]
    file = tmp_path / "spack.yaml"
    file.write_text(json.dumps({"spack": {"specs": [{"matrix": [row] * 6}]}}))
    with pytest.raises(InputError, match="limit of 2,000"):
        Manifest(file)


@pytest.mark.parametrize("command", ["matrix", "validate"])
def test_without_spack_it_says_how_to_get_it(hetval, monkeypatch, tmp_path, command):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    outcome = hetval(command, RECIPES, "--backend", "spack")
    assert outcome.status == 2
    assert "spack is not on PATH" in outcome.err
    assert "git clone" in outcome.err
