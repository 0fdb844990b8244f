"""A feedstock's pull request: one job for each config, on every platform."""

import json
import os
import shutil
import time

import pytest

from tests.support.feedstock import PLATFORMS, RECIPES, config_name, gaps
from tests.support.git import branch, commit, git
from tests.support.packages import entry, index_channel, make_package
from tests.support.project import empty_cache, listed, reasons, statuses
from tests.support.recipes import write

both_builders = pytest.mark.parametrize("feedstock", RECIPES, indirect=True)
SINCE = ("--changed-since", "main")
PYTHONS = "python:\n- 3.11.* *_cpython\n- 3.12.* *_cpython\n"


def shipping(files):
    """Tar entries under info/, as `make_package` takes them."""
    return [entry(f"info/{name}", text) for name, text in files.items()]


def with_info(feedstock, files, **fields):
    return feedstock.build(more=shipping(files), suffix=".tar.bz2", **fields)


def uses_python(feedstock, pythons=PYTHONS):
    for version in ("3.11.1", "3.12.1"):
        make_package(feedstock.upstream, "python", version, "0_cpython")
    make_package(feedstock.upstream, "pip")
    index_channel(feedstock.upstream)
    feedstock.recipe.write_text(
        "package: {name: tiny, version: '1.0'}\nrequirements:\n  host:\n    - python\n"
    )
    for platform in PLATFORMS:
        feedstock.config(platform, more=pythons)
    os.remove(f".ci_support/{config_name('linux-64', 'mpich')}.yaml")


def test_other_platforms_are_listed(feedstock):
    result = feedstock.matrix()
    assert list(statuses(result.json)) == ["tiny-cpu-mpich", "tiny-cpu-nompi"]
    assert (result.status, gaps(result)) == (0, dict.fromkeys(PLATFORMS[1:], "the platform"))


@both_builders
def test_each_platform_is_solved_in_its_own_subdir(feedstock):
    for platform in ("linux-64", "osx-arm64", "win-64"):
        make_package(feedstock.upstream, "base", subdir=platform)
    index_channel(feedstock.upstream)
    feedstock.append("requirements:\n  host:\n    - base\n")
    result = feedstock.matrix("--platform", "ALL")
    assert {v["platform"]: v["status"] for v in result.json["variants"]} == {
        **dict.fromkeys(PLATFORMS, "resolved"),
        "linux-aarch64": "unsolvable",
    }
    assert [finding["rule"] for finding in result.findings()] == ["unsolvable"]
    assert gaps(result) == {}
    two = feedstock.matrix("--platform", "osx_arm64,win-64")
    assert list(statuses(two.json)) == ["tiny-cpu-nompi-osx-arm64", "tiny-cpu-nompi-win-64"]


@pytest.mark.parametrize(
    ("feedstock", "needs"),
    [
        ("meta.yaml", "    - tool  # [aarch64]\n"),
        ("recipe.yaml", "    - {if: aarch64, then: tool}\n"),
    ],
    indirect=["feedstock"],
)
def test_tools_are_solved_where_the_feedstock_builds(feedstock, needs):
    make_package(feedstock.upstream, "tool")
    index_channel(feedstock.upstream)
    feedstock.append(f"requirements:\n  build:\n{needs}")
    for settings, status in (("build_platform: {linux_aarch64: linux_64}", 0), ("{}", 1)):
        write(feedstock.folder, {"conda-forge.yml": settings})
        assert feedstock.matrix("--platform", "linux-aarch64").status == status


def test_a_platform_that_is_not_there(feedstock):
    assert "did you mean 'linux-aarch64'" in feedstock.matrix("--platform", "linux-arch64").err
    result = feedstock.matrix("--platform", "linux-ppc64le")
    assert (result.status, "no recipe has one there" in reasons(result.json)) == (3, True)


def test_a_lost_platform_is_found_and_a_renamed_config_is_not(feedstock):
    branch()
    git("mv", ".ci_support/osx_arm64_mpinompi.yaml", ".ci_support/osx_arm64_.yaml")
    assert feedstock.matrix(*SINCE).json["lost"] == []
    os.remove(".ci_support/linux_aarch64_mpinompi.yaml")
    (finding,) = feedstock.matrix(*SINCE).findings()
    assert (finding["rule"], "platform=linux-aarch64" in finding["fix"]) == ("variant-lost", True)
    waiver = finding["fix"].split("`")[1]
    write(feedstock.folder, {"recipe/hetval.yaml": f"waivers: [{waiver}]"})
    assert feedstock.matrix(*SINCE).status == 0


@both_builders
@pytest.mark.parametrize("platform", ["linux-64", "osx-arm64"])
def test_one_python_lost_from_a_config(feedstock, platform):
    uses_python(feedstock)
    branch()
    feedstock.config(platform, more="python:\n- 3.12.* *_cpython\n")
    (finding,) = feedstock.matrix(*SINCE).findings()
    assert (finding["rule"], len(finding["evidence"])) == ("variant-lost", 1)
    assert "python_3.11" in finding["evidence"][0]


def test_a_key_that_is_zipped_with_python_may_move(feedstock):
    zipped = PYTHONS + "numpy:\n- '{}'\n- '{}'\nzip_keys:\n- - python\n  - numpy\n"
    uses_python(feedstock, zipped.format("1.23", "1.26"))
    branch()
    feedstock.config("osx-arm64", more=zipped.format("2", "2"))
    assert feedstock.matrix(*SINCE).json["lost"] == []


def test_python_is_selected_by_its_version(feedstock):
    uses_python(feedstock)
    feedstock.config("linux-64", "mpich", "python:\n- 3.11.* *_cpython\n")

    def selected(version):
        result = feedstock.matrix("--select", f"python={version}")
        return result.status == 0 and sorted(v["config"] for v in result.json["variants"])

    assert selected("3.12") == ["linux_64_mpinompi"]
    assert selected("3.11") == ["linux_64_mpimpich", "linux_64_mpinompi"]
    assert selected("3.1") is False


@both_builders
def test_a_job_needs_only_its_own_packages_and_no_build_tools(feedstock):
    feedstock.append("requirements:\n  build:\n    - retired-compiler\n")
    feedstock.build("linux-aarch64")
    make_package("build_artifacts/pkg_cache", "tiny", "1.0", "nompi_0", subdir="linux-aarch64")
    result = feedstock.job("linux-aarch64", "nompi", "--skip-tests")
    assert (result.status, list(statuses(result.json))) == (0, ["tiny-cpu-nompi-linux-aarch64"])
    skipped = {"subject": "tiny", "what": "tests", "why": "--skip-tests was given"}
    assert skipped | {"required": False} in result.json["unchecked"]


def test_skipped_tests_are_neither_solved_nor_taken_for_passed(feedstock):
    tests = [{"script": "exit 1", "requirements": {"run": ["absent"]}}]
    feedstock.build(info={"tests/tests.yaml": tests})
    assert feedstock.job("linux-64", "nompi", "--skip-tests").status == 0
    assert [finding["rule"] for finding in feedstock.job().findings()] == ["unsolvable"]


def test_a_package_of_no_variant_is_listed(feedstock):
    feedstock.build()
    make_package("build_artifacts", "tiny", "0.9", "nompi_0")
    assert gaps(feedstock.job())["build_artifacts/linux-64/tiny-0.9-nompi_0.conda"] == "everything"


@both_builders
def test_jobs_are_merged_and_published(feedstock):
    feedstock.append("about:\n  summary: s\n")
    write(feedstock.folder, {"recipe/build.sh": "echo $CI\n"})
    jobs = [("linux-64", "nompi"), ("linux-64", "mpich"), ("osx-arm64", "nompi")]
    for platform, mpi in jobs:
        shutil.rmtree("build_artifacts", ignore_errors=True)
        feedstock.build(platform, mpi)
        feedstock.config(platform, mpi, "CI:\n- azure\n")  # as the job does
        assert feedstock.job(platform, mpi).status == 0
        feedstock.config(platform, mpi)
    folders = [f"../{config_name(*job)}" for job in jobs]

    def merge(*given):
        return feedstock.hetval("merge", *given, "--out", "../run")

    short = merge(folders[0], folders[2])
    assert (short.status, gaps(short)["tiny-cpu-mpich"]) == (3, "its variants")
    assert merge(*folders, "../absent").status == 3
    result = merge(*folders)
    assert (result.status, result.json["left_out"], len(result.json["variants"])) == (0, [], 3)
    platforms = [name for name, what in gaps(result).items() if what == "the platform"]
    assert platforms == ["linux-aarch64", "win-64"]
    assert feedstock.hetval("publish", "../run", "--to", "../channel").json["published"] == [
        "linux-64/tiny-1.0-mpich_0.conda",
        "linux-64/tiny-1.0-nompi_0.conda",
        "osx-arm64/tiny-1.0-nompi_0.conda",
    ]

    write(feedstock.folder, {"recipe/build.sh": "echo other\n"})
    assert "merge in the same checkout" in reasons(merge(*folders).json)
    feedstock.job(*jobs[2])
    assert "their recipes or options differ" in merge(*folders).err


def test_windows_is_only_solved_and_macos_is_not_built(feedstock):
    for job in [("linux-64", "mpich"), *((platform, "nompi") for platform in PLATFORMS)]:
        feedstock.build(*job)
    result = feedstock.validate("--platform", "all")
    assert (result.status, gaps(result)["win-64"]) == (0, "its packages")
    assert statuses(result.json)["tiny-cpu-nompi-win-64"] == "resolved"
    published = feedstock.hetval("publish", "../run", "--to", "../channel").json
    assert (len(published["published"]), published["partial"]) == (4, True)

    words = ("validate", ".", "-c", feedstock.upstream, "--platform", "osx-arm64")
    assert "give its packages with --built" in reasons(feedstock.hetval(*words).json)


def test_an_output_without_a_platform_is_published_once(feedstock):
    feedstock.append("  noarch: generic\n")
    feedstock.build("noarch")
    both = ("--platform", "linux-64,osx-arm64", "--select", "mpi=nompi")
    assert feedstock.validate(*both).status == 0
    assert feedstock.hetval("publish", "../run", "--to", "../channel").status == 0
    assert list(listed(feedstock.folder / "../channel")) == ["tiny-1.0-nompi_0.conda"]


@pytest.mark.parametrize("feedstock", ["meta.yaml"], indirect=True)
@pytest.mark.parametrize(
    "copy", ["recipe/meta.yaml.template", "recipe/parent/meta.yaml"], ids=["single", "outputs"]
)
def test_a_package_is_held_against_its_copy_of_the_recipe(feedstock, copy):
    write(feedstock.folder, {"recipe/fix.patch": "one\n"})
    patch = f"{os.path.dirname(copy)}/fix.patch"
    with_info(feedstock, {copy: feedstock.recipe.read_text(), patch: "one\r\n"})

    def differences():
        found = feedstock.job().findings("stale-artifact")
        return [line.split()[0] for finding in found for line in finding["evidence"][1:]]

    feedstock.append("\n# a remark\nextra:\n  recipe-maintainers:\n    - someone\n")
    write(feedstock.folder, {"recipe/hetval.yaml": "", "recipe/bld.bat": ""})
    assert differences() == []
    feedstock.append("requirements:\n  host:\n    - zlib  # [osx]\n")
    write(feedstock.folder, {"recipe/fix.patch": "two\n", "recipe/build.sh": "true\n"})
    assert differences() == ["build.sh", "fix.patch", "meta.yaml"]


@pytest.mark.parametrize(
    ("needs", "stale"),
    [
        ("run: [base >=1]", False),
        ("run: [base]", False),
        ("run: [base >=2]", True),
        ("run: [base, zlib]", True),
        ("run_constraints: [zlib <2]", True),
        ("run_exports: [tiny 1.*]", True),
    ],
)
def test_without_a_copy_its_requirements_are_compared(feedstock, needs, stale):
    make_package(feedstock.upstream, "base")
    index_channel(feedstock.upstream)
    feedstock.build(depends=["base >=1"])
    feedstock.append(f"requirements:\n  {needs}\n")
    assert [f["rule"] for f in feedstock.job().findings()] == ["stale-artifact"] * stale


def test_a_source_outside_the_recipe_counts_by_its_commit_or_its_edit(feedstock):
    feedstock.append("source: {path: ../src}\n")
    write(feedstock.folder, {"src/x.c": "one"})
    branch()
    feedstock.build(timestamp=int(time.time() + 10) * 1000)
    later = (time.time() + 100,) * 2
    os.utime("src/x.c", later)  # as a later checkout would
    assert feedstock.job().status == 0
    write(feedstock.folder, {"src/x.c": "two"})
    os.utime("src/x.c", later)
    assert feedstock.job().findings()[0]["evidence"][1] == "src changed after it was built"
    commit()
    git("commit", "--amend", "--no-edit", f"--date=@{int(later[0])}")
    assert feedstock.job().status == 1


@pytest.mark.parametrize("feedstock", ["meta.yaml"], indirect=True)
def test_python_tests_pass_with_no_package_cached(feedstock, tmp_path, monkeypatch):
    monkeypatch.setenv("HETVAL_CACHE", str(empty_cache(tmp_path / "cold", ("tools", "repodata"))))
    test = {"test_time_dependencies.json": json.dumps(["iniconfig"]), "run_test.sh": "python -V"}
    with_info(feedstock, {f"test/{k}": v for k, v in test.items()}, depends=["python 3.12.*"])
    words = ("validate", ".", "--built", "build_artifacts", "--select", "mpi=nompi")
    assert feedstock.hetval(*words).status == 0
    assert "Python 3.12" in (feedstock.folder / "hetval-run/logs/tiny-cpu-nompi.log").read_text()
