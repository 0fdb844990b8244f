"""Wheels, requirements and folders of wheels, through uv and indexes of the tests' own."""

import base64
import os
import tarfile

import pytest

import hetval as api
from hetval.knowledge.manylinux import first_glibc
from tests.support.server import PASSWORD
from tests.support.wheels import GLIBC, MACHINE, PYTHON, TAG, imports, kinds

LOCAL = ("--no-index", "--find-links", "dist")
MISSING = [("error", "missing-library")]


def base(wheels, version="1.0", names="base_run", **options):
    source = "".join(f"void {name}(void) {{}}" for name in names.split())
    files = {"base/lib/libbase.so.1": wheels.lib("libbase.so.1", source)}
    return wheels.wheel("base", files, version=version, **options)


def app(wheels, requires, calls="base_run", init="from . import _ops", **options):
    module = wheels.ext("_ops", calls, "libbase.so.1", rpath="$ORIGIN/../base/lib")
    return wheels.wheel(
        "app", {"app/_ops.so": module, "app/__init__.py": init}, requires, **options
    )


def alone(wheels, module, name="_m.so", **options):
    return wheels.wheel(
        "app", {f"app/{name}": module, "app/__init__.py": "from . import _m"}, **options
    )


def test_a_wheel_gets_only_what_it_declares(wheels, hetval):
    base(wheels)
    outcome = hetval("check", app(wheels, ["base; python_version < '3'"]), *LOCAL)
    assert kinds(outcome) == MISSING
    (finding,) = outcome.findings()
    assert finding["subject"] == "app/_ops.so"
    assert finding["fix"] == 'In pyproject.toml, add "base" to `dependencies`.'
    report = api.check(app(wheels, ["Base>=1"]), no_index=True, find_links="dist", confirm=True)
    assert (report.verdict, report.findings, report.binaries) == ("pass", (), 1)


def test_a_library_that_only_an_extra_brings(wheels, hetval):
    base(wheels)
    app(wheels, ["base; extra == 'gpu'"])
    outcome = hetval("check", "pypi:app", *LOCAL)
    assert kinds(outcome) == MISSING
    assert "only the extra `gpu`" in outcome.findings()[0]["fix"]
    assert kinds(hetval("check", "pypi:App[GPU]==1.0", *LOCAL)) == []
    assert kinds(hetval("check", f"dist/app-1.0-{TAG}.whl[gpu]", *LOCAL)) == []
    refused = hetval("check", "pypi:app[cpu]", *LOCAL)
    assert (refused.status, "no extra 'cpu'; it has gpu" in refused.err) == (2, True)


def test_a_folders_wheels_are_each_others_dependencies(wheels, hetval):
    base(wheels)
    app(wheels, ["base"], calls="base_walk")
    wheels.wheel("app", {"app/x.pyd": "MZ"}, tag="cp312-cp312-win_amd64")
    outcome = hetval("check", "dist", "--no-index")
    assert kinds(outcome) == [("error", "undefined-symbol")]
    assert '"base==VERSION"' in outcome.findings()[0]["fix"]
    assert any("win_amd64" in gap["subject"] for gap in outcome.json["unchecked"])


def test_no_sdist_is_built_and_nothing_is_run(wheels, hetval, tmp_path):
    mark = f"open({str(tmp_path / 'ran')!r}, 'w')"
    base(wheels).unlink()
    (tmp_path / "setup.py").write_text(mark)
    with tarfile.open(wheels.dist / "base-1.0.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "setup.py", "base-1.0/setup.py")
    outcome = hetval("check", app(wheels, ["base"], init=mark), *LOCAL)
    assert (outcome.status, outcome.findings()) == (3, [])
    assert "can't be installed from wheels" in outcome.json["unchecked"][0]["why"]
    assert not (tmp_path / "ran").exists()


def test_lower_bounds_name_the_first_version_that_works(wheels, hetval):
    for version in ("0.9", "1.0", "1.1"):
        base(wheels, version)
    for version in ("1.2", "1.3"):
        base(wheels, version, "base_run base_walk")
    outcome = hetval("check", app(wheels, ["base>=1.0,<2"], "base_walk"), "--lower-bounds", *LOCAL)
    assert kinds(outcome) == [("error", "pin-too-loose")]
    assert "admits base 1.0" in outcome.findings()[0]["message"]
    assert '"base>=1.2,<2"' in outcome.findings()[0]["fix"]
    fixed = app(wheels, ["base>=1.2,<2"], "base_walk")
    for version, works in (("1.1", False), ("1.2", True)):
        assert imports(wheels.venv(*wheels.dist.glob(f"base-{version}-*"), fixed), "app") == works
    assert hetval("check", fixed, "--lower-bounds", *LOCAL).json["verdict"] == "pass"


def test_a_library_from_a_dependencys_dependency_has_no_bound(wheels, hetval):
    base(wheels, "1.0", "base_walk")
    base(wheels, "1.1")
    wheels.wheel("middle", {"middle.py": ""}, ["base"])
    outcome = hetval("check", app(wheels, ["middle"]), "--lower-bounds", *LOCAL)
    assert kinds(outcome) == [("error", "pin-too-loose"), ("warning", "undeclared-dependency")]
    assert '"base>=1.1"' in outcome.findings("pin-too-loose")[0]["fix"]


def test_requires_python_narrows_an_abi3_tag(wheels, hetval, tmp_path):
    module, tag = wheels.ext("_m", "PyType_GetName"), f"cp38-abi3-linux_{MACHINE}"
    options = {"tag": tag, "folder": tmp_path / "a b#1", "fields": ["Requires-Python: >=3.11"]}
    assert hetval("check", alone(wheels, module, **options)).json["verdict"] == "pass"


def test_diff_warns_of_a_narrower_tag(wheels, hetval):
    module = wheels.ext("_m")
    old, new = (alone(wheels, module, tag=f"py3-none-manylinux_2_{n}_{MACHINE}") for n in (17, 28))
    assert kinds(hetval("diff", old, new)) == [("warning", "abi-break")]
    assert kinds(hetval("diff", new, old)) == []


def test_a_manylinux_tag_is_held_against_the_symbol_versions(wheels, hetval):
    flags = ["-Wl,--version-script=versions", "-nostdlib"]
    (wheels.folder / "versions").write_text("GLIBC_2.34 { global: pthread_create; };")
    wheels.lib("libc.so.6", "void pthread_create(void) {}", flags=flags)
    module = wheels.ext("_m", "pthread_create", "libc.so.6", flags=["-nostdlib"])
    both = f"{PYTHON}-{PYTHON}-manylinux_2_28_{MACHINE}.manylinux_2_34_{MACHINE}"
    (finding,) = hetval("check", alone(wheels, module, tag=both)).findings()
    assert (finding["rule"], finding["severity"]) == ("version-floor", "error")
    assert f"--plat manylinux_2_34_{MACHINE}" in finding["fix"]
    assert kinds(hetval("check", alone(wheels, module, tag=both.replace("2_28", "2_35")))) == []


@pytest.mark.parametrize(
    ("version", "glibc"),
    [("GLIBCXX_3.4.19", 17), ("GLIBCXX_3.4.21", 24), ("GLIBCXX_3.4.26", 31), ("CXXABI_1.3.13", 34)],
)
def test_each_libstdcxx_has_its_tag(version, glibc):
    assert first_glibc(version) == (2, glibc)


def test_only_a_local_wheel_may_take_this_machines_libraries(wheels, hetval):
    wheels.lib("libexpat.so.1", "")
    wheels.lib("libselinux.so.1", "")
    module = wheels.ext("_m", "", "libexpat.so.1", "libselinux.so.1")
    if not imports(wheels.venv(wheel := alone(wheels, module)), "app"):
        pytest.skip("this machine lacks expat or libselinux")
    outcome = hetval("check", wheel)
    assert (kinds(outcome), "libselinux" in outcome.findings()[0]["message"]) == (MISSING, True)
    local = alone(wheels, module, tag=f"{PYTHON}-{PYTHON}-linux_{MACHINE}")
    assert kinds(hetval("check", local)) == [("warning", "undeclared-dependency")]


@pytest.mark.parametrize(
    ("tag", "name", "calls", "said"),
    [
        ("cp310-abi3", "_m.abi3.so", "PyUnicode_AsUTF8AndSize", ""),
        ("cp38-abi3", "_m.abi3.so", "PyUnicode_AsUTF8AndSize", "cp310-abi3"),
        ("cp38-abi3", "_m.abi3.so", "PyMethod_New", "Py_LIMITED_API=0x03080000"),
        ("cp38-abi3", "_m.cpython-38-x86_64-linux-gnu.so", "", "Tag the wheel cp38-cp38"),
        ("cp313-cp313", "_m.cpython-312-x86_64-linux-gnu.so", "", "Tag the wheel cp312-cp312"),
        ("cp313-cp313t", "_m.cpython-313t-x86_64-linux-gnu.so", "", ""),
    ],
)
def test_python_tags(wheels, hetval, tag, name, calls, said):
    wheel = alone(wheels, wheels.ext("_m", calls), name, tag=f"{tag}-manylinux_{GLIBC}_{MACHINE}")
    outcome = hetval("check", wheel)
    assert kinds(outcome) == [("error", "wheel-tag")] * bool(said)
    assert all(said in item["fix"] for item in outcome.findings())


@pytest.mark.parametrize("tag", ["py3-none-any", f"{PYTHON}-{PYTHON}-manylinux_2_28_s390x"])
def test_a_tag_for_another_platform(wheels, hetval, tag):
    outcome = hetval("check", alone(wheels, wheels.ext("_m"), tag=tag))
    assert kinds(outcome) == [("error", "wrong-platform")]


def test_dependencies_are_those_of_the_wheels_python_and_platform(wheels, hetval):
    other = TAG.replace(PYTHON, "cp39")
    base(wheels, tag=other)
    wheel = app(wheels, ["base; python_version < '3.10'"], tag=other)
    assert hetval("check", wheel, *LOCAL).json["verdict"] == "pass"
    assert hetval("check", "pypi:app", *LOCAL).status == 2
    named = ("--python-version", "3.9", "--platform", f"manylinux_{GLIBC}_{MACHINE}")
    assert hetval("check", "pypi:app", *named, *LOCAL).json["verdict"] == "pass"
    assert "is not for Python 3.12" in hetval("check", wheel, "--python-version", "3.12").err


@pytest.fixture
def index(wheels, serve):
    """A server with one wheel, `base`, behind a login."""
    wheel = base(wheels, folder=wheels.folder / "base")
    wheel.with_name("index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
    site = serve(wheels.folder)
    site.login = "basic"
    site.private = site.url.replace("://", f"://ci:{PASSWORD}@")
    return site


@pytest.mark.parametrize("way", ["option", "extra", "pip.conf", "PIP_INDEX_URL", "uv.toml"])
def test_the_index_comes_from_options_or_configuration(wheels, index, hetval, monkeypatch, way):
    words = {"option": ["--index-url", index.private]}.get(way, [])
    if way == "extra":
        words = ["--index-url", f"{index.private}/none", "--extra-index-url", index.private]
    if way in ("pip.conf", "uv.toml"):
        url = index.private if way == "pip.conf" else f"{index.private}/none"
        text = f"\ufeff[global]\nfind_links = /nowhere\n\n[install]\nindex-url = {url}\n"
        (wheels.folder / "pip.conf").write_text(text, newline="\r\n")
        monkeypatch.setenv("PIP_CONFIG_FILE", str(wheels.folder / "pip.conf"))
    if way == "uv.toml":
        monkeypatch.delenv("UV_NO_CONFIG")
        (wheels.dist.parent / "uv.toml").write_text(f'[pip]\nindex-url = "{index.private}"')
    if way == "PIP_INDEX_URL":
        monkeypatch.setenv(way, index.private)
    outcome = hetval("check", app(wheels, ["base"]), *words)
    assert (outcome.json["verdict"], outcome.findings()) == ("pass", [])
    assert PASSWORD not in outcome.out + outcome.err


def test_a_refused_login_is_incomplete_and_is_not_shown(wheels, index, hetval):
    url = index.url.replace("://", "://me:mistyped@")
    outcome = hetval("check", "pypi:base", "--index-url", url)
    assert outcome.status == 3
    said = outcome.out + outcome.err
    assert "mistyped" not in said and base64.b64encode(b"me:mistyped").decode() not in said


def release(wheels, version, names, module="fast", folder=None):
    bundled = f"libz-{version.replace('.', '') * 4}.so.1"
    source = "".join(f"void {name}(void) {{}}" for name in names.split())
    files = {f"app.libs/{bundled}": wheels.lib(bundled, f"int z{version[-1]};")}
    files["app/libapp.so.1"] = wheels.lib("libapp.so.1", source)
    files[f"app/{module}.so"] = wheels.ext(module, "", bundled, rpath="$ORIGIN/../app.libs")
    return wheels.wheel("app", files, ["absent"], version=version, folder=folder)


def test_diff_is_the_release_gate(wheels, hetval, tmp_path):
    release(wheels, "1.0", "run walk")

    def change(new):
        outcome = hetval("diff", "pypi:app==1.0", new, *LOCAL)
        return outcome.json["change"], [item["subject"] for item in outcome.findings()]

    same = release(wheels, "1.1", "run walk", folder=tmp_path / "same")
    assert change(same) == change(same.parent) == ("none", [])
    assert change(release(wheels, "1.2", "run")) == ("breaking", ["app/libapp.so.1"])
    assert change(release(wheels, "1.3", "run walk", "quick")) == ("breaking", ["app/fast.so"])
    assert hetval("snapshot", same, "-o", "old.json").status == 0
    assert hetval("diff", "old.json", wheels.venv(same)).json["change"] == "none"
    assert "several versions of app" in hetval("diff", same, "dist").err


@pytest.mark.parametrize("form", ["requirement", "folder", "file"])
def test_pin_walks_a_projects_wheels(wheels, hetval, form):
    release(wheels, "1.0", "run walk")
    last = release(wheels, "1.1", "run")
    named = {"requirement": "pypi:app", "folder": "dist", "file": last}[form]
    report = hetval("pin", named, *LOCAL).json
    assert [(row["old"], row["new"], row["change"]) for row in report["releases"]] == [
        ("1.0", "1.1", "breaking")
    ]
    assert report["requirement"] == "app>=1.1,<1.2"


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["pypi:"], "is no requirement"),
        (["pypi:app=1"], "is no requirement"),
        (["pypi:absent", "--no-index"], "no wheel of absent"),
        (["pypi:app", "--find-links", "nowhere"], "nowhere does not exist"),
        (["pypi:app", "--python-version", "two"], "such as 3.12"),
        (["pypi:app", "--platform", "win_amd64"], "not a platform of Linux"),
        ([f"dist{os.sep}absent.whl"], "does not exist"),
        (["absent.whl"], "does not exist"),
    ],
)
def test_a_mistake_is_named(wheels, hetval, words, said):
    outcome = hetval("check", *words)
    assert (outcome.status, said in outcome.err) == (2, True), outcome.err
