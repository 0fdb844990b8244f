import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetval.ecosystems.conda.repin import RecipeText, advise, variant_entry


def sections(name, text, parts=2, exports=(("weak", ["mesh"]),)):
    recipe = RecipeText(name, text)
    return advise("mesh", recipe, dict(exports), parts, "mesh.conda").sections


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("{{ pin_subpackage('mesh') }}", "{{ pin_subpackage('mesh', max_pin='x.x') }}"),
        (
            '{{ pin_subpackage("mesh", max_pin="x") }} {{ mpi }}_*  # [linux]',
            '{{ pin_subpackage("mesh", max_pin="x.x") }} {{ mpi }}_*  # [linux]',
        ),
        (
            "{{pin_subpackage(name|lower, 'x.x.x', 'x')}}",
            "{{ pin_subpackage(name|lower, min_pin='x.x.x', max_pin='x.x') }}",
        ),
        (
            "{{ pin_subpackage('mesh', min_pin='x', max_pin=None) }}",
            "{{ pin_subpackage('mesh', max_pin='x.x') }}",
        ),
        (
            "{{ pin_subpackage('mesh' ~ suffix) }}",
            "{{ pin_subpackage('mesh' ~ suffix, max_pin='x.x') }}",
        ),
        ("mesh", "{{ pin_subpackage('mesh', max_pin='x.x') }}"),
        ("mesh>=1.2", "{{ pin_subpackage('mesh', max_pin='x.x') }}"),
        ("'mesh >=1.2,<2 *'", "{{ pin_subpackage('mesh', max_pin='x.x') }}"),
        ("mesh >= 1.2, <2  # why", "{{ pin_subpackage('mesh', max_pin='x.x') }}  # why"),
        ("mesh * cpu_*", "{{ pin_subpackage('mesh', max_pin='x.x') }} cpu_*"),
        (
            "{{ name }} >={{ version }} {{ mpi }}_*",
            "{{ pin_subpackage(name, max_pin='x.x') }} {{ mpi }}_*",
        ),
    ],
)
def test_only_the_bound_changes_in_meta_yaml(before, after):
    others = "\n  - mesh * {{ flavor }}_*\n  - meshing >=1\n  - {{ pin_subpackage('data') }}"
    others = "" if before.startswith("mesh *") or before == "mesh" else others
    text = f"{{% set name = 'Mesh' %}}\nrun_exports:\n  - {before}{others}\nskip: true"
    assert sections("meta.yaml", text) == (f"run_exports:\n  - {after}{others}",)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "${{ pin_subpackage(name, lower_bound='x.x', upper_bound='x', build=abi ~ '_*') }}",
            "${{ pin_subpackage(name, lower_bound='x.x', upper_bound='x.x', build=abi ~ '_*') }}",
        ),
        (
            "mesh 1.* mpi_${{ mpi }}_*",
            "${{ pin_subpackage('mesh', upper_bound='x.x', build='mpi_' ~ mpi ~ '_*') }}",
        ),
        (
            "if: mesh\n    then: ${{ pin_subpackage('mesh') }}",
            "if: mesh\n    then: ${{ pin_subpackage('mesh', upper_bound='x.x') }}",
        ),
    ],
)
def test_only_the_bound_changes_in_recipe_yaml(before, after):
    text = f"context:\n  name: mesh\nrun_exports:\n  - {before}\ntests: []"
    assert sections("recipe.yaml", text) == (f"run_exports:\n  - {after}",)


def test_an_exact_pin_has_no_other_build_string():
    text = "run_exports: [{{ pin_subpackage('mesh', max_pin='x') }} cpu_*, other]"
    expected = "run_exports: [{{ pin_subpackage('mesh', exact=True) }}, other]"
    assert sections("meta.yaml", text, parts=0) == (expected,)


OUTPUTS = """
    outputs:
      - name: other
        build:
          run_exports:
            - {{ pin_subpackage(other_name) }}
      - name: mesh-devel
        build:
          ignore_run_exports:
            - mesh
        {% if shared %}
          run_exports:
            strong:
              # - mesh 1.*
              - {{ pin_subpackage('mesh') }}

        {% if mpi != 'nompi' %}
              - mesh * mpi_*
        {% endif %}
        {% endif %}
        {% if win %}
          skip: true
        {% endif %}
      - run_exports:
        - {{ pin_subpackage('mesh') }}
        name: mesh
    """


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_each_output_that_exports_it_is_given_whole(newline):
    pin = "{{ pin_subpackage('mesh', max_pin='x.x') }}"
    assert sections("meta.yaml", textwrap.dedent(OUTPUTS).replace("\n", newline)) == (
        f"run_exports:\n  strong:\n    # - mesh 1.*\n    - {pin}\n\n"
        "{% if mpi != 'nompi' %}\n    - mesh * mpi_*\n{% endif %}",
        f"run_exports:\n- {pin}",
    )


def test_without_a_recipe_the_builds_own_exports_are_kept():
    exports = {"weak": ["mesh >=1.2,<2.0a0 nompi_*", "base"], "strong_constrains": ["old <0"]}
    assert sections("meta.yaml", "", exports=exports) == (
        "run_exports:\n  weak:\n    - {{ pin_subpackage('mesh', max_pin='x.x') }} nompi_*\n"
        "    - base\n  strong_constrains:\n    - old <0",
    )


def test_another_packages_entry_is_not_taken_for_a_missing_pin():
    found = sections("meta.yaml", "run_exports:\n- {{ mpi }} >=4", exports={"weak": ["mpich >=4"]})
    assert found == (
        "run_exports:\n  - mpich >=4\n  - {{ pin_subpackage('mesh', max_pin='x.x') }}",
    )


@pytest.mark.parametrize(
    ("string", "entry"),
    [
        ("{{ cuda }}_{{ mpi }}_h{{ PKG_HASH }}_{{ build }}", "mesh * {{ cuda }}_{{ mpi }}_*"),
        ('"mpi_${{ mpi }}_${{ build_number }}"', "mesh * mpi_${{ mpi }}_*"),
        ("{{ mpi }}_0  # [linux]\n  string: {{ flavor }}_0  # [osx]", ""),
    ],
)
def test_the_entry_that_keeps_variants_apart(string, entry):
    assert variant_entry("mesh", f"build:\n  string: {string}\n") == entry


PIECES = ["run_exports:", "\n", "\n  - ", " ", "mesh", "{{", "}}", "pin_subpackage(", ")", "'"]
PIECES += [",", "{% if a %}", "{% endif %}", "#", "*", "=", "[", ">=1", "name", "max_pin="]


@given(st.lists(st.sampled_from(PIECES), max_size=25), st.integers(0, 3), st.booleans())
def test_any_text_gives_a_pin(pieces, parts, rattler):
    text = "run_exports:\n  - " + "".join(pieces)
    found = sections("recipe.yaml" if rattler else "meta.yaml", text, parts)
    assert all(
        section.startswith("run_exports") and "pin_subpackage" in section for section in found
    )
