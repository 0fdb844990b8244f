"""No recipe, variant file or policy is passed over in silence."""

import os
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetval.ecosystems.conda import feedstock
from hetval.ecosystems.conda.conda_build import CondaBuild
from hetval.ecosystems.conda.discovery import find_recipes
from hetval.ecosystems.conda.solver import PLATFORM, Solver, pretended_gpu
from hetval.errors import InputError, UnsolvableError
from hetval.rules.matrix.variant_config import check_zipped_keys
from tests.support.packages import index_channel, make_package
from tests.support.project import PINS, statuses
from tests.support.recipes import write

RECIPE = "package: {name: NAME, version: '1'}\n"
MPIS = "mpi:\n  - mpich\n  - openmpi\n"
ZIP = "zip_keys:\n  -\n    - mpi\n    - k\n"


def recipes(folder, *names):
    return write(folder, {name: RECIPE.replace("NAME", Path(name).parent.name) for name in names})


def test_recipes_are_found_at_any_depth_with_the_variant_files_above_them(tmp_path):
    recipes(tmp_path, "a/meta.yaml", "x/y/b/recipe.yaml", "env/share/c/meta.yaml")
    others = ["env/conda-meta/history", "x/module/meta.yaml", "x/module/meta.yml"]
    write(tmp_path, dict.fromkeys([*others, "variants.yaml", "x/variants.yaml"], "name: m"))
    (tmp_path / "x/loop").symlink_to("..")
    (a, b), gaps = find_recipes(tmp_path)
    assert (a.file, a.configs, gaps) == (tmp_path / "a/meta.yaml", (), [])
    assert b.configs == (tmp_path / "x/variants.yaml", tmp_path / "variants.yaml")


def test_what_is_found_and_not_used_is_listed(tmp_path, monkeypatch):
    monkeypatch.chdir(recipes(tmp_path, "r/a/meta.yaml", "r/a/recipe.yaml", "r/a/b/meta.yaml"))
    write(tmp_path, {".git/HEAD": "", "conda_build_config.yaml": ""})
    (used,), gaps = find_recipes(Path("r"))
    assert used.file.name == "recipe.yaml"
    subjects = {gap.subject for gap in gaps}
    assert subjects == {"conda_build_config.yaml", "r/a/meta.yaml", "r/a/b/meta.yaml"}


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("b/recipe.yml", "recipe.yaml"),
        ("x/y/Meta.YAML", "meta.yaml"),
        ("conda_build_config.yml", "conda_build_config.yaml"),
        ("a/Variants.yaml", "variants.yaml"),
    ],
)
def test_a_misspelt_name_is_refused(tmp_path, name, meant):
    with pytest.raises(InputError, match=f"{name} is not read: rename it to {meant}"):
        find_recipes(recipes(tmp_path, "a/recipe.yaml", name))


def test_a_folder_that_cannot_be_read_is_refused(tmp_path, monkeypatch):
    recipes(tmp_path, "a/recipe.yaml", "closed/b/recipe.yaml")
    scan = os.scandir

    def guarded(path):  # root reads whatever the mode says
        if str(path).endswith("closed"):
            raise PermissionError(13, "Permission denied", path)
        return scan(path)

    monkeypatch.setattr(os, "scandir", guarded)
    with pytest.raises(InputError, match="closed may hold recipes, and can't be read"):
        find_recipes(tmp_path)


@pytest.mark.parametrize("name", ["recipes/leaf/hetval.yml", "recipes/.Hetval.yaml"])
def test_a_misspelt_policy_is_refused(project, name):
    project.write({name: "same-abi: true"})
    assert "rename it to hetval.yaml" in project.validate().err
    assert "rename it to hetval.yaml" in project.hetval("check", Path(name).parent).err


def test_a_policy_above_the_recipes_adds_to_their_own(project):
    built = project.prebuild()
    waiver = "waivers: [{rule: exports, subject: liba.so, reason: It comes later.}]\n"
    project.write({"recipes/hetval.yaml": "exports: {liba.so: [a]}\n"})
    project.write({"recipes/leaf/hetval.yaml": waiver})
    (error,) = [f for f in project.validate(*built).findings() if f["severity"] == "error"]
    assert error["variants"] == ["stem-cpu-mpich", "stem-cpu-nompi"]

    project.write({"recipes/hetval.yaml": waiver, "recipes/leaf/hetval.yaml": ""})
    (unused,) = project.validate(*built).findings()
    assert (unused["rule"], unused["file"]) == ("unused-waiver", "recipes/hetval.yaml")
    assert project.validate("recipes/leaf", *built).status == 0  # it may be another recipe's


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (MPIS + "k:\n" + ZIP, ["error"]),
        (MPIS + "k: []\n" + ZIP, ["error"]),
        (MPIS + ZIP, ["error"]),
        (MPIS + "zip_keys: [[mpi, null]]", ["error"]),
        (MPIS + "k: [a, ~]\n" + ZIP, ["warning"]),
        (MPIS + "k:\n  - a\n  -\n" + ZIP, []),
        (MPIS + "k: [None, '']\n" + ZIP, []),
        (MPIS + "k:  # [win]\n" + ZIP, []),
    ],
)
def test_null_zipped_keys(text, found):
    assert [finding.severity for finding in check_zipped_keys("v.yaml", text, ())] == found


def test_a_null_zipped_key_stops_rattler_builds_matrix(project):
    project.write({PINS: MPIS + "k: []\n" + ZIP})
    (finding,) = project.validate().findings()
    assert (finding["rule"], finding["line"], project.ran()) == ("variant-config", 4, [])
    project.write({PINS: "mpi: [mpich, ~]\n"})
    project.write({"recipes/stem/recipe.yaml": RECIPE + "build:\n  string: ${{ mpi }}_0\n"})
    assert "renders to '~_0'" in project.validate("recipes/stem").err


@pytest.mark.parametrize("string", ["'0'", "h{{ PKG_HASH }}_0"])
@pytest.mark.parametrize("file", ["meta.yaml", "recipe.yaml"])
def test_a_metapackage_needs_a_name_for_each_build_that_it_pins(
    hetval, tmp_path, compilers, file, string
):
    recipe = f"""
        package: {{name: split, version: '1'}}
        outputs:
          - name: part
            build:
              string: "{{{{ mpi }}}}_0"
          - name: whole
            build:
              string: {string}
            requirements:
              run:
                - {{{{ pin_subpackage('part', exact=True) }}}}
        """
    if file == "recipe.yaml":
        recipe = recipe.replace("package: {", "recipe: {").replace("{{", "${{")
        recipe = recipe.replace("- name:", "- package:\n              name:")
    write(tmp_path, {file: recipe.replace("PKG_HASH", "hash" if "${" in recipe else "PKG_HASH")})
    result = hetval("matrix", write(tmp_path, {"conda_build_config.yaml": MPIS}), "-c", compilers)
    assert len(statuses(result.json)) == 2
    collides = string == "'0'" or file == "meta.yaml"  # conda-build hashes only its own keys
    assert [f["subject"] for f in result.findings("filename-collision")] == ["whole"] * collides


def test_rendering_an_outputs_pins_solves_nothing(tmp_path):
    recipe = """
        package: {name: split, version: '1'}
        outputs:
          - name: part
            requirements:
              host: [absent]
              run:
                - {{ pin_compatible("absent") }}
                - other {{ resolved_packages("host") | length }}
        """
    (found,), _ = find_recipes(write(tmp_path, {"meta.yaml": recipe}))
    found = replace(found, platform=PLATFORM, build_platform=PLATFORM)
    (rendering,) = CondaBuild().render(found, []).renderings
    assert [spec.split()[0] for spec in rendering.packages[0].run] == ["absent", "other"]


def test_two_recipes_of_one_package_collide(hetval, tmp_path, compilers):
    result = hetval(
        "matrix", recipes(tmp_path, "a/recipe.yaml", "x/a/recipe.yaml"), "-c", compilers
    )
    assert "give the same file name" in result.findings("filename-collision")[0]["message"]


def test_a_gpu_that_a_package_asks_for_is_pretended(tmp_path):
    make_package(tmp_path, "gpu", depends=["__cuda >=12", "__cuda_arch >=8.0,<9"])
    solver = Solver([index_channel(tmp_path)])
    pretend = pretended_gpu(solver.solve(["gpu"]), "12.9")
    assert pretend == {"CONDA_OVERRIDE_CUDA": "12.9", "CONDA_OVERRIDE_CUDA_ARCH": "8.9"}
    with pytest.raises(UnsolvableError):
        solver.solve(["gpu"], system={"__cuda": None})


WORDS = st.sampled_from(["zip_keys:", "python:", "- a", "- - python", "  - k", "k: [b, c]", "- ~"])


@given(st.lists(WORDS | st.text(max_size=8), max_size=12))
def test_any_config_is_read_or_refused(tmp_path_factory, lines):
    file = tmp_path_factory.getbasetemp() / "linux_64_.yaml"
    file.write_text("\n".join(lines), errors="replace")
    assert all(f.rule == "variant-config" for f in check_zipped_keys("v", file.read_text(), ()))
    try:
        cells = list(feedstock.combinations(file))
    except InputError:
        return
    assert cells
    assert all(cell.keys() == cells[0].keys() for cell in cells)
