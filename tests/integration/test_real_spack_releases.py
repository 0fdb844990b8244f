"""Releases of a small package with the `spack` on PATH. The old program says what is a break."""

import json
import shutil
import subprocess
import tempfile

import pytest

from hetval.ecosystems.spack import bundle, versions
from tests.integration.test_real_spack import HEADER, project, spack
from tests.support.git import commit, git
from tests.support.recipes import write

pytestmark = pytest.mark.skipif(not shutil.which("spack"), reason="spack is not on PATH")

MESH = (
    HEADER
    + """
class Mesh(Package):
    has_code = False
    version("VERSION")
    variant("extra", default=False, description="")
    depends_on("c", type="build")
    DIRECTIVE

    def install(self, spec, prefix):
        mkdirp(prefix.lib, prefix.include)
        with open(prefix.include.join("mesh.h"), "w") as file:
            file.write("struct mesh { MEMBERS int cells; };\\n")
            file.write("int mesh_cells(struct mesh *); int mesh_extra(void);\\n")
        with open("mesh.c", "w") as file:
            file.write("#include <mesh.h>\\nint mesh_cells(struct mesh *m) { return m->cells; }\\n")
            file.write("int mesh_extra(void) { return 1; }" * spec.satisfies("+extra"))
        words = ["-shared", "-fPIC", "-s", "mesh.c", f"-I{prefix.include}", "-Wl,-soname,SONAME"]
        Executable(spack_cc)(*words, "-o", prefix.lib.join("SONAME"))
        symlink(prefix.lib.join("SONAME"), prefix.lib.join("libmesh.so"))

    @run_after("install")
    @on_package_attributes(run_tests=True)
    def check_build(self):
        raise InstallError("the planted failure")
"""
)
APP = (
    HEADER
    + """
class App(Package):
    has_code = False
    version("1.0")
    depends_on("c", type="build")
    depends_on("mesh")

    def install(self, spec, prefix):
        with open("app.c", "w") as file:
            file.write("#include <mesh.h>\\nstruct mesh m[9] = {{.cells = 7}};\\n")
            file.write("int main(void) { return mesh_cells(m) != 7; }")
        mkdirp(prefix.bin)
        Executable(spack_cc)("app.c", "-lmesh", "-o", prefix.bin.app)
"""
)
PACKAGES = "spack_repo/tiny/packages"


def release(folder, version, *specs, members="", soname=1, directive="", policy="{}"):
    text = MESH.replace("VERSION", version).replace("MEMBERS", members)
    text = text.replace("SONAME", f"libmesh.so.{soname}").replace("DIRECTIVE", directive)
    files = {"mesh/package.py": text, "mesh/hetval.yaml": policy, "app/package.py": APP}
    write(folder / PACKAGES, files)
    return project(folder, *(specs or ["mesh"]))


def errors(outcome):
    return {item["rule"] for item in outcome.findings() if item["severity"] == "error"}


@pytest.fixture
def keyring(monkeypatch):
    """Use a new one. Its path is short, since gpg's socket lies in it."""
    folders = []

    def use():
        folders.append(tempfile.mkdtemp())
        monkeypatch.setenv("SPACK_GNUPGHOME", folders[-1])

    yield use
    for folder in folders:
        subprocess.run(["gpgconf", "--homedir", folder, "--kill", "all"], check=True)
        shutil.rmtree(folder)


def as_user(folder, recipes, cache, *words, signed=False, more=None):
    """Spack, with a store of its own and the build cache as its only mirror."""
    scope = {
        "config.yaml": f"config: {{install_tree: {{root: {folder / 'store'}}}}}",
        "mirrors.yaml": f"mirrors::\n  ours: {{url: {cache}, signed: {json.dumps(signed)}}}",
    }
    scope = write(folder, scope | (more or {}))
    return spack("-C", recipes, "-C", scope, *words, env={"env": str(recipes)})


def hash_of(cache, name):
    return next(key for key, file in bundle.manifests(cache).items() if file.name.startswith(name))


def test_a_grown_struct_waits_for_its_version_and_soname(hetval, tmp_path):
    recipes, cache, run = tmp_path / "recipes", tmp_path / "cache", tmp_path / "run"
    user = tmp_path / "user"

    def validate(*words):
        return hetval("validate", recipes, "--backend=spack", "--out", run, *words)

    def install(name):
        key = hash_of(cache, name)
        as_user(user, recipes, cache, "install", "--use-buildcache=only", f"/{key}")
        return next(user.glob(f"store/**/{name}-{key}"))

    release(recipes, "1.0.0", "mesh", "app")
    assert validate().status == hetval("publish", run, "--to", cache).status == 0
    app, published = install("app-1.0") / "bin/app", bundle.manifests(cache)

    release(recipes, "1.0.1", members="double h;")
    assert validate().status == 0  # nothing is wrong with it alone
    refused = hetval("publish", run, "--to", cache)
    assert errors(refused) == {"abi-break", "soname", "version-bump"}
    assert errors(validate("--against", cache)) == errors(refused)
    assert bundle.manifests(cache) == published
    assert hetval("publish", run, "--to", cache).status == 1

    release(recipes, "2.0.0", members="double h;")
    assert errors(validate("--against", cache)) == {"abi-break", "soname"}
    release(recipes, "1.0.1", members="double h;", soname=2)
    assert errors(validate("--against", cache)) == {"abi-break", "version-bump"}

    release(
        recipes, "2.0.0", members="double h;", soname=2, directive='can_splice("mesh", when="")'
    )
    assert errors(validate("--against", cache)) == {"abi-break", "pin-too-loose"}
    release(recipes, "2.0.0", members="double h;", soname=2)
    passed = validate("--against", cache)
    assert passed.status == hetval("publish", run, "--to", cache).status == 0
    assert 'depends_on("mesh@1")' in passed.findings("pin-too-loose")[0]["fix"]

    grown = install("mesh-2.0.0") / "lib/libmesh.so.2"
    assert subprocess.run([app]).returncode == 0
    assert subprocess.run([app], env={"LD_PRELOAD": str(grown)}).returncode == 1
    for place in (cache, user / "store"):
        history = hetval("pin", "spack:mesh", "-c", place).json
        assert [step["change"] for step in history["releases"]] == ["breaking"]
        assert history["depends_on"] == 'depends_on("mesh@2")'


def test_spack_splices_by_the_line_that_the_gate_gives(hetval, tmp_path):
    recipes, cache, run = tmp_path / "recipes", tmp_path / "cache", tmp_path / "run"
    for version, specs in (("1.0.0", ["mesh", "app"]), ("1.1.0", ["mesh"])):
        release(recipes, version, *specs)
        assert hetval("validate", recipes, "--backend=spack", "--out", run).status == 0
        outcome = hetval("publish", run, "--to", cache)
    line = next(s[s.index("can_splice") :] for s in outcome.json["summary"] if "can_splice" in s)
    release(recipes, "1.1.0", directive=f'version("1.0.0"); {line}')
    assert hetval("publish", run, "--to", cache).status == 0

    user, more = tmp_path / "user", {"concretizer.yaml": "concretizer: {splice: {automatic: true}}"}
    as_user(user, recipes, cache, "install", "app", "^mesh@1.1", more=more)
    (prefix,) = user.glob("store/*/app-1.0-*")
    built_as = json.loads((prefix / ".spack/spec.json").read_text())["spec"]["nodes"][0]
    assert built_as["build_spec"]["hash"] == hash_of(cache, "app")
    assert "mesh-1.1.0" in subprocess.check_output(["ldd", prefix / "bin/app"], text=True)
    assert subprocess.run([prefix / "bin/app"]).returncode == 0


def test_the_promises_of_hetval_yaml_are_held(hetval, tmp_path):
    words = ("validate", tmp_path / "r", "--backend=spack", "--out", tmp_path / "run")
    policy = "{same-abi: true, default: {without-driver: {extra: true, compiler: gcc}}}"
    release(tmp_path / "r", "1.0.0", "mesh~extra", "mesh+extra", policy=policy)
    outcome = hetval(*words)
    assert errors(outcome) == {"abi-break", "default-variant"}
    assert "mesh_extra" in str(outcome.findings("abi-break"))
    assert outcome.findings("default-variant")[0]["message"].endswith("mesh` gives extra=false")

    policy = "{default: {without-driver: {extra: false}, with-driver: {cuda: none}}}"
    release(tmp_path / "r", "1.0.0", "mesh~extra", "mesh+extra", policy=policy)
    assert hetval(*words).status == 0


def test_build_time_tests_run_on_request_though_the_build_is_cached(hetval, tmp_path):
    words = (
        "validate",
        release(tmp_path / "r", "1.0.0"),
        "--backend=spack",
        "--out",
        tmp_path / "o",
    )
    assert hetval(*words).status == 0
    outcome = hetval(*words, "--test=root")
    assert (outcome.status, "the planted failure" in outcome.out) == (1, True)

    recipe = tmp_path / "r" / PACKAGES / "mesh/package.py"
    recipe.write_text(recipe.read_text().replace("raise InstallError", "print"))
    assert hetval(*words, "--test=root").status == 0
    assert "the planted failure" in next(tmp_path.glob("o/logs/*")).read_text()


@pytest.mark.skipif(not shutil.which("gpgconf"), reason="GnuPG is not on PATH")
def test_a_signed_build_cache_installs_for_those_who_trust_its_key(hetval, tmp_path, keyring):
    recipes, cache, run = tmp_path / "recipes", tmp_path / "cache", tmp_path / "run"
    if "enable: false" in spack("config", "get", "bootstrap"):
        pytest.skip("Spack refuses to run gpg while its bootstrapping is disabled")
    keyring()
    assert (
        hetval("validate", release(recipes, "1.0.0"), "--backend=spack", "--out", run).status == 0
    )
    keyless = hetval("publish", run, "--to", cache, "--sign")
    assert (keyless.status, "spack gpg create" in keyless.err) == (2, True)
    assert not bundle.manifests(cache)
    assert hetval("publish", run, "--to", cache).status == 0  # its runtime is signed later

    spack("gpg", "create", "Site", "site@example.org")
    assert (
        hetval("validate", release(recipes, "1.0.1"), "--backend=spack", "--out", run).status == 0
    )
    assert hetval("publish", run, "--to", cache, "--sign", "site@example.org").status == 0
    assert hetval("publish", run, "--to", cache, "--sign").json["published"] == []

    keyring()
    user, install = tmp_path / "user", ("install", "--use-buildcache=only")
    with pytest.raises(AssertionError, match=r"(?i)signature|verif"):
        as_user(user, recipes, cache, *install, f"/{hash_of(cache, 'mesh-1.0.1')}", signed=True)
    trust = ["buildcache", "keys", "--install", "--trust"]
    trust += ["--yes-to-all"] * ("--yes-to-all" in spack(*trust[:2], "--help"))
    as_user(user, recipes, cache, *trust, signed=True)
    as_user(user, recipes, cache, *install, f"/{hash_of(cache, 'mesh-1.0.1')}", signed=True)
    assert list(user.glob("store/*/mesh-1.0.1-*/lib/libmesh.so.1"))


def test_a_change_in_any_of_the_repositories_selects_its_dependants(hetval, tmp_path, monkeypatch):
    recipes = release(tmp_path / "site/env", "1.0.0", "app", "leaf")
    other = tmp_path / "site/spack_repo/other"
    write(other, {"repo.yaml": "repo: {namespace: other, api: v2.0}", "packages/keep": ""})
    shutil.move(recipes / PACKAGES / "mesh", other / "packages")
    manifest = json.loads((recipes / "spack.yaml").read_text())
    manifest["spack"]["repos"]["other"] = "$env/../spack_repo/other"
    write(recipes, {"spack.yaml": json.dumps(manifest)})
    write(tmp_path / "site", {".gitignore": "__pycache__"})
    monkeypatch.chdir(tmp_path / "site")
    git("init")
    commit()

    def selected():
        outcome = hetval("matrix", recipes, "--backend=spack", "--changed-since=HEAD")
        return [variant["package"] for variant in outcome.json["variants"]]

    assert selected() == []
    with (other / "packages/mesh/package.py").open("a") as file:
        file.write("    variant('more', default=True, description='')\n")
    assert selected() == ["app"]

    # A provider comes and goes, and leaf imports from a recipe that it doesn't depend on.
    commit()
    fast, leaf = other / "packages/fast/package.py", recipes / PACKAGES / "leaf/package.py"
    plain = f'{HEADER}\nLEVEL = 1\nclass Fast(Package):\n    version("1")\n'
    offer = '    provides("solver")\n'
    write(other / "packages", {"fast/package.py": plain})
    write(other / "packages", {"slow/package.py": plain.replace("Fast", "Slow") + offer})
    (recipes / PACKAGES / "app/package.py").write_text(f'{APP}    depends_on("solver")\n')
    commit()
    fast.write_text(plain + offer)
    assert selected() == ["app"]
    commit()
    shutil.rmtree(other / "packages/slow")
    assert selected() == ["app"]
    leaf.write_text(f"from spack_repo.other.packages.fast.package import LEVEL\n{leaf.read_text()}")
    commit()
    fast.write_text(fast.read_text().replace("LEVEL = 1", "LEVEL = 2"))
    assert selected() == ["app", "leaf"]

    # A recipe that hid another is removed.
    shutil.copytree(other / "packages/mesh", recipes / PACKAGES / "mesh")
    commit()
    shutil.rmtree(recipes / PACKAGES / "mesh")
    assert selected() == ["app"]

    # git can't tell what changed outside its tree.
    manifest["spack"]["repos"]["other"] = str(shutil.move(other, tmp_path / "spack_repo/other"))
    write(recipes, {"spack.yaml": json.dumps(manifest)})
    commit()
    assert "app" in selected()


def test_versions_are_ordered_and_admitted_as_spack_does():
    texts = ["0.9", "1", "1.2", "1.2.0", "1.2.9", "1.10", "1.2rc1", "1.2rc", "1.2-beta3", "1.3rc1"]
    texts += ["1.3", "1.2a", "1.2b", "1.2b4", "2024.1", "main", "develop", "custom", "2_1", "2"]
    ranges = [form.format(text) for text in texts for form in ("{}", "={}", "{}:", ":{}")]
    ranges += ["1.2:1.3", "0.9,1.10:2", ":"]
    code = (
        "import json; from spack.version import Version, ver; "
        f"print(json.dumps([sorted({texts}, key=Version), "
        f"[[Version(v).satisfies(ver(r)) for v in {texts}] for r in {ranges}]]))"
    )
    order, admitted = json.loads(spack("python", "-c", code))
    assert sorted(texts, key=versions.parse) == order
    ours = {r: [v for v in texts if versions.admits(r, v)] for r in ranges}
    rows = zip(ranges, admitted, strict=True)
    assert ours == {r: [v for v, yes in zip(texts, row, strict=True) if yes] for r, row in rows}
