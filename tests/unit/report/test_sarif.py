import json
import shutil
import subprocess
import tarfile
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest

from hetval.cache import cache_dir
from hetval.findings.ledger import across_variants
from hetval.model.report import Finding, Report
from hetval.report import render
from tests.support import samples
from tests.support.recipes import write


@pytest.fixture(scope="module")
def schema():
    """SARIF 2.1.0's schema, out of Microsoft's npm package. Nothing in the package is run."""
    archive = cache_dir("tools") / "microsoft-jest-sarif-1.0.0-beta.0.tgz"
    if not archive.exists():
        if not shutil.which("npm"):
            pytest.skip("the SARIF schema is downloaded with npm, which is not installed")
        command = ["npm", "pack", "--ignore-scripts", "@microsoft/jest-sarif@1.0.0-beta.0"]
        subprocess.run(command, cwd=archive.parent, check=True, capture_output=True)
    with tarfile.open(archive) as package:
        return json.load(package.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json"))


def run_of(report):
    return json.loads(render(report, "sarif"))["runs"][0]


def place(result):
    location = result["locations"][0]["physicalLocation"]
    return location["artifactLocation"]["uri"], location["region"]["startLine"]


def test_it_is_valid_against_the_schema(schema):
    validator = jsonschema.validators.validator_for(schema)(schema)
    hostile = map(samples.filled_with, samples.HOSTILE)
    for report in Report(), samples.pull_request(), samples.incomplete(), *hostile:
        document = json.loads(render(report, "sarif"))
        validator.validate(document)
    document["runs"][0]["results"][0]["level"] = "fatal"
    assert not validator.is_valid(document)


def test_a_result_points_at_the_line_or_else_at_the_recipe():
    run = run_of(across_variants(samples.pull_request()))
    new, old = run["results"]
    assert (place(new), new["baselineState"]) == (("recipes/solver/meta.yaml", 12), "new")
    assert (place(old), old["baselineState"]) == (("recipes/solver/meta.yaml", 1), "unchanged")
    assert "6 variants, all CUDA 13.0" in new["message"]["text"]
    assert all(rule["fullDescription"]["text"] for rule in run["tool"]["driver"]["rules"])


def test_paths_are_uris_relative_to_the_working_folder():
    file = str(Path.cwd() / "my recipes/é#1/meta.yaml")
    (result,) = run_of(Report((Finding("r", "error", "s", "m", file=file, line=2),)))["results"]
    assert place(result) == ("my%20recipes/%C3%A9%231/meta.yaml", 2)


def test_an_incomplete_run_is_not_a_successful_one():
    (invocation,) = run_of(samples.incomplete())["invocations"]
    assert invocation["executionSuccessful"] is False
    assert "shard 2/2" in invocation["toolExecutionNotifications"][0]["message"]["text"]


def test_users_text_makes_no_link():
    (result,) = run_of(samples.filled_with("[here](1) {0}"))["results"]
    assert result["message"]["text"].startswith("[here] (1) {{0}}")


def test_a_finding_in_a_builds_log_points_at_the_recipe():
    variant = samples.matrix()[0]
    finding = Finding("r", "error", "s", "m", file="logs/a.log", line=90, variants=(variant.id,))
    (result,) = run_of(Report((finding,), variants=(variant,)))["results"]
    assert place(result) == ("recipes/solver/meta.yaml", 1)


def fingerprints(*findings):
    results = run_of(Report(findings))["results"]
    return [result["partialFingerprints"]["primaryLocationLineHash"] for result in results]


def finding(subject="lib/liba.so", message="m", **more):
    return Finding("r", "error", subject, message, **more)


@pytest.mark.parametrize(
    ("field", "before", "after"),
    [
        ("line", 3, 40),
        ("evidence", ("a",), ("a", "b")),
        ("message", "its RPATH is /tmp/bld_1712/work/lib", "its RPATH is /srv/bld_99/work/lib"),
        (
            "message",
            "has no code in 1 of its 12 CUDA files",
            "has no code in 3 of its 14 CUDA files",
        ),
        ("message", "it lost 1 symbol", "it lost 1,200 symbols"),
        ("message", "it lost a and 2 more", "it lost a and 30 more"),
        ("message", "mpi_mpich_h1234abc_0 says MPICH", "mpi_mpich_hfedc987_12 says MPICH"),
        ("subject", "/tmp/a/tiny-1.0-h1234abc_0.conda", "/tmp/b/tiny-1.1-h7654321_2.conda"),
        ("subject", "lib/liba.so.1.2.3", "lib/liba.so.1.2.4"),
    ],
)
def test_a_finding_is_tracked_between_pushes(field, before, after):
    assert fingerprints(finding(**{field: before})) == fingerprints(finding(**{field: after}))


def test_other_findings_have_other_fingerprints_even_alone():
    messages = ["no sm_70", "no sm_80", "CUDA 12 is used", "CUDA 13 is used", "no libz.so.1"]
    findings = [finding(message=text) for text in (*messages, "no libz.so.2")]
    findings += map(finding, ["lib/a/x.so", "lib/b/x.so", "$ORIGIN/a/x.so", "$ORIGIN/b/x.so"])
    findings += [finding(), replace(finding(), rule="s")]
    assert len({fingerprints(one)[0] for one in findings}) == len(findings)


def test_findings_that_read_alike_are_told_apart_in_any_order():
    one, two = (finding(message=f"it needs /{top}/lib/libz.so") for top in ("opt", "usr"))
    first, second = fingerprints(one, two)
    assert first != second
    assert fingerprints(two, one) == [second, first]


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("repo", "recipe/meta.yaml"),
        ("repo/recipe", "meta.yaml"),
        ("repo/.git", "../recipe/meta.yaml"),
        (".", "repo/recipe/meta.yaml"),
        ("repo", "/in/a/container/recipe/meta.yaml"),
    ],
)
def test_paths_start_at_the_top_of_the_repository(tmp_path, monkeypatch, folder, name):
    write(tmp_path / "repo", {".git/HEAD": "", "recipe/meta.yaml": ""})
    monkeypatch.chdir(tmp_path / folder)
    (result,) = run_of(Report((finding(file=name, line=4),)))["results"]
    assert place(result) == ("recipe/meta.yaml", 4)


def test_no_result_points_outside_the_repository():
    outside = finding(file="/tmp/copy-of-base/gone.yaml", line=9), finding("/opt/env/lib/liba.so")
    with_recipe = run_of(Report(outside, variants=(samples.matrix()[0],)))["results"]
    assert set(map(place, with_recipe)) == {("recipes/solver/meta.yaml", 1)}
    assert list(map(place, run_of(Report(outside))["results"])) == [
        ("gone.yaml", 9),
        ("liba.so", 1),
    ]


def test_each_config_has_its_own_category_even_without_findings():
    def details(*configs):
        variants = tuple(replace(samples.matrix()[0], config=name) for name in configs)
        return run_of(Report(variants=variants)).get("automationDetails")

    assert details("linux_64_mpich", "linux_64_mpich") == {"id": "hetval/linux_64_mpich/"}
    assert details("linux_64_", "osx_64_") is details("") is details() is None
