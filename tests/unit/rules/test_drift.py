"""matrix-drift, on copies of this repository's own recipes."""

import json
import shutil

import pytest
from hypothesis import given, strategies

from hetval.errors import InputError
from hetval.model.report import Report
from hetval.rules.matrix.drift import check_drift
from hetval.runs.plan import pins_in
from tests.support import ROOT
from tests.support.packages import index_channel
from tests.support.recipes import write

RECIPES = ROOT / "recipes"


def drift_report(folder):
    return Report.of(check_drift(pins_in(folder)))


CONDA, SPACK = "conda_build_config.yaml", "spack.yaml"


@pytest.fixture
def recipes(tmp_path):
    return shutil.copytree(RECIPES, tmp_path / "recipes", symlinks=True)


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_our_two_matrices_agree_on_everything():
    report = drift_report(RECIPES)
    assert (report.findings, report.unchecked) == ((), ())


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (SPACK, "cuda@13.0", "cuda@13.1", "CUDA versions: only conda has 13.0; only Spack has"),
        (SPACK, "        - ~cuda\n", "", "CUDA versions: only conda has none"),
        (SPACK, "=70,80,90", "=80,90", "GPU architectures for CUDA 12.9: only conda has 70"),
        (CONDA, "75-real;", "", "GPU architectures for CUDA 13.0: only Spack has 75"),
        (SPACK, "=gcc@14", "=gcc@13", "versions of gcc: only conda has 14; only Spack has 13"),
        (SPACK, "@2025.3", "@2025", "versions of intel: only conda has 2025.3"),
        (SPACK, "intel-oneapi-compilers", "llvm", "only conda has intel; only Spack has clang"),
        (CONDA, "  - mpich\n", "", "MPIs: only Spack has mpich"),
        (SPACK, "openmpi@5", "openmpi@4", "versions of openmpi: only conda has 5"),
        ("hetrun/meta.yaml", 'version = "', 'version = "9', "of hetrun: only conda has 9"),
        (SPACK, "hetsolve]", "hetsolve@7.0]", "version of hetsolve: only conda has"),
    ],
)
def test_one_change_is_one_finding(recipes, file, old, new, message):
    edit(recipes / file, old, new)
    (finding,) = drift_report(recipes).findings
    assert (finding.rule, finding.severity) == ("matrix-drift", "error")
    assert message in finding.message
    assert finding.line


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        (SPACK, "%c,cxx=intel-oneapi-compilers", "%oneapi"),
        (SPACK, "^openmpi@5", "^[virtuals=mpi] openmpi@=5"),
        (SPACK, "^mpich@4", "^mpi=mpich@4"),
        (SPACK, "=70,80,90", ":=90,80,70"),
        (SPACK, "\n", "\r\n"),
        (CONDA, "\n", "\r\n"),
        (CONDA, '"14"', "14.*"),
        (CONDA, "80-real", "80"),
    ],
)
def test_another_spelling_is_no_drift(recipes, file, old, new):
    edit(recipes / file, old, new)
    report = drift_report(recipes)
    assert (report.findings, report.unchecked) == ((), ())


def test_a_toolchain_is_read_as_its_compilers(recipes):
    edit(recipes / SPACK, "%c,cxx=gcc@14", "%gnu")
    edit(recipes / SPACK, "  view:", "  toolchains:\n    gnu: [{spec: '%c=gcc@13'}]\n  view:")
    assert "only Spack has 13" in drift_report(recipes).findings[0].message


@pytest.mark.parametrize(
    ("file", "old", "new", "topic"),
    [
        (CONDA, "  - mpich\n", "  - mpich\n  - impi  # [win]\n", "MPIs"),
        (SPACK, "+mpi ^mpich@4", "+mpi", "MPIs"),
        (SPACK, "    - mpis:\n", "    - when: platform == 'linux'\n      mpis:\n", "MPIs"),
        (SPACK, "[$mpis]\n", "[$mpis]\n      exclude: [cuda_arch=70]\n", "GPU architectures"),
    ],
)
def test_what_is_conditional_is_unchecked_and_no_alarm(recipes, file, old, new, topic):
    edit(recipes / file, old, new)
    report = drift_report(recipes)
    assert not report.findings
    assert any(topic in item.what for item in report.unchecked)


def test_one_kind_of_recipe_has_nothing_to_drift_from(recipes):
    edit(recipes / SPACK, "cuda@13.0", "cuda@13.1")
    for path in ("hetrun/meta.yaml", "hetsolve/meta.yaml", CONDA):
        (recipes / path).unlink()
    assert not drift_report(recipes).findings


WORDS = strategies.sampled_from(
    ["spack", "specs", "matrix", "definitions", "when", "exclude", "toolchains", "a", "$a", "%a"]
) | strategies.sampled_from(["x+cuda ^cuda@12 cuda_arch=80", "$%a", "", "^mpich@"])
DATA = strategies.recursive(
    WORDS,
    lambda inner: strategies.lists(inner, max_size=3) | strategies.dictionaries(WORDS, inner),
    max_leaves=8,
)


@given(definitions=DATA, specs=DATA, toolchains=DATA)
def test_any_spack_yaml_is_read_or_refused(tmp_path, definitions, specs, toolchains):
    (tmp_path / CONDA).write_text("mpi:\n  - openmpi\n")
    body = {"definitions": definitions, "specs": specs, "toolchains": toolchains}
    (tmp_path / SPACK).write_text(json.dumps({"spack": body}))
    try:
        assert {finding.rule for finding in drift_report(tmp_path).findings} <= {"matrix-drift"}
    except InputError as error:
        assert SPACK in str(error)


def test_its_waiver_is_not_unused_where_only_one_recipe_is_read(tmp_path, hetval):
    waiver = "waivers:\n- {rule: matrix-drift, subject: '*', reason: Spack lags}\n"
    write(tmp_path, {"recipe.yaml": "package: {name: a, version: '1'}\n", "hetval.yaml": waiver})
    (tmp_path / "channel").mkdir()
    assert hetval("matrix", tmp_path, "-c", index_channel(tmp_path / "channel")).status == 0
