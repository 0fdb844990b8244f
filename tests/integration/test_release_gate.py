"""The gate as `validate` and `publish` apply it, on packages that rattler-build makes."""

import os

import pytest

from hetval.ecosystems.conda.solver import tool_environment
from tests.support.packages import index_channel
from tests.support.recipes import write

pytestmark = pytest.mark.usefixtures("own_cache")

RECIPE = """
package: {name: mesh, version: "VERSION"}
source: {path: src}
build:
  string: ${{ flavour }}_h${{ hash }}_0
  script:
    - mkdir -p $PREFIX/lib $PREFIX/include && cp mesh.h $PREFIX/include
    - gcc -D${{ flavour }} -shared -fPIC -s mesh.c -Wl,-soname,SONAME -o $PREFIX/lib/SONAME
requirements:
  run_exports:
    - ${{ pin_subpackage("mesh", upper_bound="x") }}
"""
SOURCE = '#include "mesh.h"\nint mesh_cells(struct mesh *m) { return m->cells; }\n'


@pytest.fixture(scope="module")
def builder():
    return tool_environment("rattler-build", ["rattler-build"]) / "bin"


@pytest.fixture
def validate(hetval, builder, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{builder}")
    empty = index_channel(tmp_path / "empty")

    def run(version, *options, members="", soname=1, flavours="a", source="", policy=""):
        recipe = RECIPE.replace("VERSION", version).replace("SONAME", f"libmesh.so.{soname}")
        header = f"struct mesh {{ {members} int cells; }};\nint mesh_cells(struct mesh *);\n"
        files = {
            "mesh/recipe.yaml": recipe,
            "mesh/variants.yaml": "flavour:\n" + "".join(f"  - {name}\n" for name in flavours),
            "mesh/hetval.yaml": policy or "same-abi: true",
            "mesh/src/mesh.h": header + "int mesh_extra(void);\n",
            "mesh/src/mesh.c": SOURCE + source,
        }
        recipes = write(tmp_path / "recipes", files)
        return hetval("validate", recipes, "-c", empty, "--out", tmp_path / "run", "-j1", *options)

    return run


def errors(result):
    return {item["rule"] for item in result.findings() if item["severity"] == "error"}


def test_a_break_is_stopped_until_it_is_announced(hetval, validate, tmp_path):
    channel = tmp_path / "channel"

    def publish():
        return hetval("publish", tmp_path / "run", "--to", channel)

    channel.mkdir()
    assert validate("1.0.0", "--against", channel).status == 0
    assert publish().status == 0
    before = (channel / "linux-64/repodata.json").read_bytes()

    stopped = {"abi-break", "soname", "version-bump", "pin-too-loose"}
    result = validate("1.1.0", "--against", channel, members="double h;")
    assert (errors(result), result.json["variants"][0]["status"]) == (stopped, "failed")
    (pin,) = result.findings("pin-too-loose")
    assert ('upper_bound="x"' in pin["fix"], pin["line"]) == (True, 10)
    assert validate("1.1.0", members="double h;").status == 0
    assert errors(publish()) == stopped
    assert (channel / "linux-64/repodata.json").read_bytes() == before

    result = validate("2.0.0", "--against", channel, members="double h;", soname=2)
    announced = [(x["excuse"], x["leaves"], x["variants"]) for x in result.json["excused"]]
    assert (result.status, announced) == (0, [("announced-break", "note", ["mesh-cpu-nompi"])])
    assert hetval("report", tmp_path / "run").json["excused"] == result.json["excused"]
    assert publish().status == publish().status == 0


def test_a_lost_variant_needs_a_waiver(hetval, validate, tmp_path):
    channel = tmp_path / "channel"
    assert validate("1.0.0", flavours="ab").status == 0
    assert hetval("publish", tmp_path / "run", "--to", channel).status == 0
    selected = validate("1.0.0", "--against", channel, "--select", "flavour=a", flavours="ab")
    assert selected.status == 0
    assert "lost variants" in [item["what"] for item in selected.json["unchecked"]]
    assert errors(validate("1.1.0", "--against", channel)) == {"variant-lost"}
    waiver = "waivers: [{rule: variant-lost, subject: mesh, reason: b is retired}]"
    assert validate("1.1.0", "--against", channel, policy=waiver).status == 0
    assert hetval("publish", tmp_path / "run", "--to", channel).status == 0


def test_the_suggested_waiver_retires_one_variant_and_no_other(hetval, validate, tmp_path):
    channel = tmp_path / "channel"
    assert validate("1.0.0", flavours="abc").status == 0
    assert hetval("publish", tmp_path / "run", "--to", channel).status == 0
    (lost,) = validate("1.1.0", "--against", channel, flavours="ab").findings("variant-lost")
    policy = f"waivers: [{lost['fix'].split('`')[1]}]"
    assert validate("1.1.0", "--against", channel, flavours="ab", policy=policy).status == 0
    assert validate("1.1.0", flavours="a", policy=policy).status == 0
    (lost,) = hetval("publish", tmp_path / "run", "--to", channel).findings("variant-lost")
    assert lost["severity"] == "error"
    assert [line for line in lost["evidence"] if "not waived" in line] == [
        "not waived in mesh: flavour=b cuda=none compiler=none mpi=none"
    ]


def test_a_waiver_for_one_struct_covers_no_other_break(hetval, validate, tmp_path):
    channel, extra = tmp_path / "channel", "int mesh_extra(void) { return 1; }"
    assert validate("1.0.0", source=extra).status == 0
    assert hetval("publish", tmp_path / "run", "--to", channel).status == 0
    rules = {"abi-break", "soname", "version-bump", "pin-too-loose"}
    waivers = (f"\n- {{rule: {rule}, subject: '*', match: mesh, reason: unused}}" for rule in rules)
    grown = {"members": "double h;", "policy": "waivers:" + "".join(waivers)}
    assert errors(validate("1.0.1", "--against", channel, **grown)) == rules
    assert validate("1.0.1", "--against", channel, source=extra, **grown).status == 0
    assert hetval("publish", tmp_path / "run", "--to", channel).status == 0


def test_a_fix_speaks_of_the_recipe_that_there_is(hetval, validate, tmp_path):
    result = validate(
        "1.0.0", source="int MPI_Finalize(void); int f(void) { return MPI_Finalize(); }"
    )
    (package,) = (tmp_path / "run").glob("packages/*/*")
    for (finding,) in result.findings(), hetval("check", package).findings():
        assert "In recipe.yaml, list `${{ mpi }}` under `host:`" in finding["fix"]


def test_same_abi_is_held_across_variants(validate):
    source = "#ifdef b\nint mesh_extra(void) { return 1; }\n#endif\n"
    assert errors(validate("1.0.0", flavours="ab", source=source)) == {"abi-break"}
    assert validate("1.0.0", flavours="ab", source=source, policy="same-abi: false").status == 0


def test_lower_bounds(hetval, builder, mesh, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{builder}")
    mesh(tmp_path / "c", "1.0", pin="")
    mesh(tmp_path / "c", "1.1", "grown", pin="")
    recipe = """
        package: {name: app, version: "1"}
        source: {path: src}
        build:
          script: mkdir $PREFIX/bin && gcc app.c -L$PREFIX/lib -lmesh -o $PREFIX/bin/app
        requirements: {host: [mesh], run: [mesh]}
    """
    main = "int mesh_rank(void); int main(void) { return mesh_rank() - 3; }"
    recipes = write(tmp_path / "r", {"app/recipe.yaml": recipe, "app/src/app.c": main})
    words = ("validate", recipes, "-c", index_channel(tmp_path / "c"), "--out", tmp_path / "run")
    assert hetval(*words).status == 0
    (finding,) = hetval(*words, "--lower-bounds").findings("pin-too-loose")
    assert "`mesh >=1.1`" in finding["fix"]
