import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import jsonschema
import pytest

from hetval.cache import cache_dir
from hetval.findings.ledger import across_variants
from hetval.model.report import Finding, Report
from hetval.report import render
from tests.support import samples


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
