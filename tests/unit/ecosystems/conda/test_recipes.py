"""Finding and rendering recipes in the forms that people keep them."""

import itertools

import pytest

from tests.support import ROOT
from tests.support.recipes import write

MPIS = "mpi:\n  - nompi\n  - openmpi\n  - mpich\n"
SPLIT = {
    "meta.yaml": """
        package: {name: split, version: "1.0"}
        outputs:
          - name: split-data
            build:
              noarch: generic
          - name: libsplit
            build:
              skip: true  # [mpi == "mpich"]
              string: {{ mpi }}_h{{ PKG_HASH }}_0
            requirements:
              host:
                - {{ mpi }}  # [mpi != "nompi"]
                - {{ pin_subpackage("split-data", exact=True) }}
        """,
    "recipe.yaml": """
        recipe: {name: split, version: "1.0"}
        outputs:
          - package: {name: split-data}
            build: {noarch: generic}
          - package: {name: libsplit}
            build:
              skip: mpi == "mpich"
            requirements:
              host:
                - if: mpi != "nompi"
                  then: ${{ mpi }}
                - ${{ pin_subpackage("split-data", exact=True) }}
        """,
}
PLAIN = "package:\n  name: a\n  version: '1'\nrequirements:\n  host:\n    - base\n"


def listed(result):
    assert result.status == 0, result.out + result.err
    return sorted(variant["id"] for variant in result.json["variants"])


def test_our_own_recipes(hetval):
    result = hetval("matrix", ROOT / "recipes")

    assert (result.status, result.findings(), result.json["unchecked"]) == (0, [], [])
    variants = {v["id"]: v for v in result.json["variants"]}
    assert {(v["package"], v["cuda"], v["compiler"], v["mpi"]) for v in variants.values()} == set(
        itertools.product(
            ["hetrun", "hetsolve"],
            ["none", "12.9", "13.0"],
            ["gcc", "intel"],
            ["none", "openmpi", "mpich"],
        )
    )
    for name, variant in variants.items():
        runtime = name.replace("hetsolve", "hetrun")
        assert variant["needs"] == ([] if runtime == name else [runtime])
        assert bool(variant["gpu_archs"]) == (variant["cuda"] != "none")


@pytest.mark.parametrize("file", SPLIT)
def test_outputs_that_share_a_build_are_one_variant(hetval, tmp_path, compilers, file):
    write(tmp_path, {f"split/{file}": SPLIT[file], "conda_build_config.yaml": MPIS})
    result = hetval("matrix", tmp_path, "-c", compilers)
    assert listed(result) == ["split-cpu-nompi", "split-cpu-openmpi"]
    assert result.findings() == []


@pytest.mark.parametrize("file", SPLIT)
def test_a_feedstock_has_exactly_its_files_variants(hetval, tmp_path, compilers, file):
    files = {
        f"recipe/{file}": SPLIT[file],
        "recipe/conda_build_config.yaml": MPIS,
        ".ci_support/linux_64_mpiopenmpi.yaml": "mpi:\n- openmpi\n",
        ".ci_support/linux_64_mpiimpi.yaml": "mpi:\n- impi\n",
        ".ci_support/linux_aarch64_mpinompi.yaml": "mpi:\n- nompi\n",
    }
    result = hetval("matrix", write(tmp_path, files), "-c", compilers)
    statuses = {variant["mpi"]: variant["status"] for variant in result.json["variants"]}
    assert statuses == {"openmpi": "resolved", "impi": "unsolvable"}


@pytest.mark.parametrize("path", [".", "recipe.yaml", "..", "../a"])
def test_any_way_of_naming_a_recipe(hetval, tmp_path, compilers, monkeypatch, path):
    recipe = PLAIN + "    - if: mpi != 'nompi'\n      then: ${{ mpi }}\n"
    folder = write(tmp_path / "für mich", {"a/recipe.yaml": recipe, "variants.yaml": MPIS})
    monkeypatch.chdir(folder / "a")
    assert len(listed(hetval("matrix", path, "-c", compilers))) == 3


def test_rattler_builds_refusal_of_a_bom_is_named(hetval, tmp_path, compilers):
    (tmp_path / "recipe.yaml").write_text(PLAIN, encoding="utf-8-sig")
    result = hetval("matrix", tmp_path, "-c", compilers)
    assert result.status == 2
    assert "byte-order mark" in result.err


@pytest.mark.parametrize(
    ("file", "encoding"), [("meta.yaml", "utf-8-sig"), ("recipe.yaml", "utf-8")]
)
def test_files_saved_on_windows(hetval, tmp_path, compilers, file, encoding):
    write(tmp_path, {file: SPLIT[file], "conda_build_config.yaml": "# MPIs\n\n" + MPIS})
    for path in tmp_path.iterdir():
        path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert listed(hetval("matrix", tmp_path, "-c", compilers)) == [
        "split-cpu-nompi",
        "split-cpu-openmpi",
    ]


BOMB = "a0: &a0\n  - x\n" + "".join(f"a{n}: &a{n}\n" + f"  - *a{n - 1}\n" * 9 for n in range(1, 12))
MILLION = "".join(f"k{k}:\n" + "".join(f"  - v{v}\n" for v in range(10)) for k in range(6))
USES_ALL = "build:\n  string: " + "_".join(f"${{{{ k{k} }}}}" for k in range(6)) + "\n"


@pytest.mark.parametrize("file", SPLIT)
@pytest.mark.parametrize(
    ("recipe", "variants", "words"),
    [
        (PLAIN, BOMB, "alias"),
        (PLAIN + "extra:\n  " + BOMB.replace("\n", "\n  "), "", "alias"),
        (PLAIN + USES_ALL, MILLION, "1000000 combinations"),
        (PLAIN + "about: {{ unclosed\n", "", "yaml"),
        ("", "", "yaml"),
    ],
    ids=["bomb in variants", "bomb in recipe", "a million", "syntax", "empty"],
)
def test_bad_input_is_refused_at_once(hetval, tmp_path, compilers, file, recipe, variants, words):
    write(tmp_path, {file: recipe, "conda_build_config.yaml": variants})
    result = hetval("matrix", tmp_path, "-c", compilers)
    assert (result.status, result.out) == (2, "")
    assert words in result.err
    assert "Traceback" not in result.err


@pytest.mark.parametrize("file", ["meta.yaml", "conda_build_config.yaml"])
def test_a_yaml_mistake_is_quoted(hetval, tmp_path, compilers, file):
    files = {"meta.yaml": PLAIN, "conda_build_config.yaml": ""}
    write(tmp_path, files | {file: files[file] + "extra:\n\ttabbed: here\n"})
    result = hetval("matrix", tmp_path, "-c", compilers)
    assert result.status == 2
    assert "near 'tabbed: here': found character" in result.err
    assert file in result.err


def test_a_folder_without_recipes(hetval, tmp_path):
    result = hetval("matrix", tmp_path)
    assert result.status == 2
    assert "no meta.yaml or recipe.yaml" in result.err


def test_recipes_that_need_each_other(hetval, tmp_path, compilers):
    other = PLAIN.replace("name: a", "name: base").replace("- base", "- a")
    write(tmp_path, {"a/recipe.yaml": PLAIN, "base/recipe.yaml": other})
    result = hetval("matrix", tmp_path, "-c", compilers)
    assert result.status == 2
    assert "need each other" in result.err


def test_x_x_stands_for_the_variants_version(hetval, tmp_path, compilers):
    recipe = PLAIN.replace("- base", "- base x.x") + "  run:\n    - base x.x\n"
    write(tmp_path, {"meta.yaml": recipe, "conda_build_config.yaml": "base:\n  - '1.0'\n"})
    assert listed(hetval("matrix", tmp_path, "-c", compilers)) == ["a-cpu-nompi"]
