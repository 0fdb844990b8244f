"""How Python packages load. A real import says what is true of each environment."""

import json
import shutil

import pytest

from tests.support.wheels import SITE, imports, install, kinds

MISSING, RISK = [("error", "missing-library")], [("warning", "missing-library")]
PRELOAD = "import ctypes, base\nctypes.CDLL(base.__path__[0] + '/lib/libbase.so.1')\n"


@pytest.fixture
def base(wheels):
    """A wheel with a library, which its own extension loads if `loaded`."""

    def make(source="void base_run(void) {}", version="1.0", loaded=False):
        files = {
            "base/lib/libbase.so.1": wheels.lib("libbase.so.1", source),
            "base/__init__.py": "",
        }
        if loaded:
            files["base/_C.so"] = wheels.ext("_C", "", "libbase.so.1", rpath="$ORIGIN/lib")
            files["base/__init__.py"] = "if 1 > 2:\n from ._C import *\nelse:\n from ._C import *"
        return wheels.wheel("base", files, version=version)

    return make


@pytest.fixture
def app(wheels):
    def make(init, requires=("base",), more=None, **options):
        files = {"app/_ops.so": wheels.ext("_ops", "base_run", "libbase.so.1", **options)}
        return wheels.wheel("app", files | {"app/__init__.py": init} | (more or {}), requires)

    return make


@pytest.mark.parametrize(
    ("init", "loaded", "expected"),
    [
        ("import base\nfrom . import _ops", True, []),
        ("from . import first\nfrom ._ops import *", True, []),
        ("from . import _ops\nimport base", True, MISSING),
        ("from . import _ops", True, MISSING),
        ("import base\nfrom . import _ops", False, MISSING),
        (PRELOAD + "from . import _ops", False, RISK),
        ("from . import opener, _ops", False, RISK),
        ("from . import _ops", False, MISSING),  # the opener is there, and nothing imports it
        ("import ctypes\nctypes.CDLL('libm.so.6')\nfrom . import _ops", False, MISSING),
        ("def start():\n import base\nstart()\nfrom . import _ops", True, []),
        ("def start():\n import base\n[start()]\nfrom . import _ops", True, RISK),
    ],
)
def test_a_library_may_be_loaded_first(wheels, base, app, hetval, init, loaded, expected):
    more = {"app/first.py": "import base", "app/opener.py": PRELOAD}
    root = wheels.venv(base(loaded=loaded), app(init, more=more))
    assert imports(root, "app") == (expected != MISSING)
    outcome = hetval("check", root)
    assert kinds(outcome) == expected
    bases = {item["basis"] for item in outcome.json["excused"] if item["excuse"] == "preloaded"}
    assert bases == ({"guess"} if expected == RISK else set() if expected else {"proof"})


@pytest.mark.parametrize("init", ["import base\n", PRELOAD], ids=["imported", "ctypes"])
def test_symbols_are_held_against_what_is_loaded_first(wheels, base, app, hetval, init):
    base()
    user = app(init + "from . import _ops", ["base>=2"])
    root = wheels.venv(base("void base_walk(void) {}", loaded=True), user)
    assert not imports(root, "app")
    (error,) = [item for item in hetval("check", root).findings() if item["severity"] == "error"]
    assert error["rule"] == "undefined-symbol"
    assert "built for another base than 1.0" in error["message"]
    assert "`pip install 'base>=2'`" in error["fix"]


def test_the_other_string_abi_is_named_with_the_wheel(wheels, hetval):
    head = "#include <string>\nnamespace c10 { void check(const std::string &)"
    options = {"language": "c++", "flags": ["-lstdc++"]}
    library = wheels.lib("libc10.so", head + " {} }", **options)
    old = f"#define _GLIBCXX_USE_CXX11_ABI 0\n{head}; }} auto use = c10::check;"
    ops = wheels.lib("libops.so", old, "libc10.so", rpath="$ORIGIN/../frame", **options)
    init = "import ctypes\nctypes.CDLL(__path__[0] + '/libops.so')"
    app = wheels.wheel("app", {"app/libops.so": ops, "app/__init__.py": init}, ["frame"])
    root = wheels.venv(wheels.wheel("frame", {"frame/libc10.so": library}), app)
    assert not imports(root, "app")
    (finding,) = hetval("check", root).findings()
    assert (finding["rule"], finding["severity"]) == ("string-abi", "error")
    assert "-D_GLIBCXX_USE_CXX11_ABI=1, as frame is" in finding["fix"]


def test_a_top_level_extension_follows_its_wheels_package(wheels, base, hetval):
    holder = base(loaded=True)
    files = {"app_cuda.so": wheels.ext("app_cuda", "base_run", "libbase.so.1")}
    app = wheels.wheel("app", files | {"app/__init__.py": "import base, app_cuda"}, ["base"])
    root = wheels.venv(holder, app)
    assert imports(root, "app")
    assert kinds(hetval("check", root)) == []


@pytest.mark.parametrize(
    ("init", "expected"),
    [
        ("from . import _cpu", RISK),
        (
            "try:\n from . import _ops\nexcept ImportError:\n from . import _cpu",
            [("note", "missing-library")],
        ),
        ("from . import _cpu, _ops", MISSING),
    ],
)
def test_only_a_spare_module_may_leave_its_library_to_an_extra(
    wheels, base, app, hetval, init, expected
):
    base()
    more = {"app/_cpu.so": wheels.ext("_cpu"), "app/gpu/__init__.py": "from .. import _ops"}
    if expected != RISK:
        del more["app/gpu/__init__.py"]
    root = wheels.venv(app(init, ["base; extra == 'gpu'"], more))
    assert imports(root, "app") == (expected != MISSING)
    outcome = hetval("check", root)
    assert kinds(outcome) == expected
    assert ("app[gpu]" in outcome.findings()[0]["fix"]) == (expected == RISK)


@pytest.mark.parametrize(("chosen", "expected"), [("cuda12", "warning"), ("cuda11", "error")])
def test_one_of_several_builds_may_be_broken(wheels, hetval, chosen, expected):
    files = {"app/__init__.py": f"from . import _core_{chosen}"}
    files["app/_core_cuda11.so"] = wheels.ext("_core_cuda11", "old_only")
    files["app/_core_cuda12.so"] = wheels.ext("_core_cuda12")
    root = wheels.venv(wheels.wheel("app", files))
    assert imports(root, "app") == (expected == "warning")
    assert kinds(hetval("check", root)) == [(expected, "undefined-symbol")]


@pytest.mark.parametrize(("call", "expected"), [("", RISK), ("load()", MISSING)])
def test_a_plugin_is_needed_if_the_import_opens_it(wheels, hetval, call, expected):
    wheels.lib("libfabric.so.1", "")
    init = f"import ctypes\ndef load():\n ctypes.CDLL(__path__[0] + '/net.so')\n{call}"
    files = {"app/net.so": wheels.lib("net.so", "", "libfabric.so.1"), "app/__init__.py": init}
    files["app/libhost.so.1"] = wheels.lib("libhost.so.1", "void *dlopen(), *use = dlopen;")
    root = wheels.venv(wheels.wheel("app", files))
    assert imports(root, "app") == (expected == RISK)
    assert kinds(hetval("check", root)) == expected


@pytest.mark.parametrize(("opens", "severity"), [(False, "warning"), (True, "error")])
def test_an_underlinked_library_counts_if_the_import_opens_it(wheels, hetval, opens, severity):
    files = {"app/libshared.so": wheels.lib("libshared.so", "void host(void) {}")}
    files["app/libprovider.so"] = wheels.lib("libprovider.so", "void host(void), *use = host;")
    files["app/_m.so"] = wheels.ext("_m")
    files["app/__init__.py"] = "import ctypes; ctypes.CDLL(__path__[0] + '/libprovider.so')" * opens
    root = wheels.venv(wheels.wheel("app", files))
    assert imports(root, "app") != opens
    assert kinds(hetval("check", root)) == [(severity, "undefined-symbol")]


def test_builds_for_other_pythons_are_not_held_against_this_one(wheels, hetval):
    files = {"app/_m.cpython-399-x86_64-linux-gnu.so": wheels.ext("_m", "PyFrom_TheFuture")}
    files |= {"app/_m.so": wheels.ext("_m"), "app/__init__.py": "from . import _m"}
    root = wheels.venv(wheels.wheel("app", files))
    assert imports(root, "app")
    assert kinds(hetval("check", root)) == []


def test_what_an_extra_brings_in_turn_is_there_by_right(wheels, base, app, hetval):
    middle = wheels.wheel("middle", {}, ["base"])
    holder = base()
    user = app("", ["middle; extra == 'gpu'"], rpath="$ORIGIN/../base/lib")
    assert kinds(hetval("check", wheels.venv(holder, middle, user))) == []


@pytest.mark.parametrize(
    ("init", "expected"),
    [
        ("if sys.platform == 'linux':\n from . import _ops", MISSING),
        ("if not sys.platform.startswith(('win', 'darwin')):\n from . import _ops", MISSING),
        ("if sys.platform in ('win32', 'darwin'):\n from . import _ops", RISK),
        ("def load():\n from . import _ops\nload()", MISSING),
        ("def load():\n if sys: return\n from . import _ops\nload()", RISK),
    ],
)
def test_an_import_may_be_sure_under_a_condition(wheels, base, app, hetval, init, expected):
    base()
    root = wheels.venv(app(f"import sys\n{init}", more={"app/_cpu.so": wheels.ext("_cpu")}))
    assert imports(root, "app") == (expected == RISK)
    assert kinds(hetval("check", root)) == expected


def test_a_package_that_fails_to_import_has_no_optional_module(wheels, base, app, hetval):
    base()
    init = "if len('a'):\n from . import _ops"
    root = wheels.venv(app(init, more={"app/_cpu.so": wheels.ext("_cpu")}))
    assert kinds(hetval("check", root)) == RISK
    assert kinds(hetval("check", root, "--confirm")) == MISSING


def test_ctypes_gets_pythons_libraries_and_may_be_guarded(wheels, hetval):
    wheels.lib("libgone.so", "")
    files = {"app/libm1.so": wheels.lib("libm1.so", "double cos(double), (*use)(double) = cos;")}
    files["app/libgpu.so"] = wheels.lib("libgpu.so", "", "libgone.so")
    files["app/__init__.py"] = (
        "from ctypes import CDLL\nCDLL(__path__[0] + '/libm1.so')\n"
        "try:\n CDLL(__path__[0] + '/libgpu.so')\nexcept OSError:\n pass"
    )
    root = wheels.venv(wheels.wheel("app", files))
    assert imports(root, "app")
    assert kinds(hetval("check", root)) == kinds(hetval("check", root, "--confirm")) == RISK


@pytest.mark.parametrize("first", ["import base", ""])
def test_a_dependencys_library_of_the_same_name_comes_first(wheels, base, app, hetval, first):
    holder = base("void base_walk(void) {}", loaded=True)
    own = {"app/libbase.so.1": wheels.lib("libbase.so.1", "void base_run(void) {}")}
    root = wheels.venv(holder, app(f"{first}\nfrom . import _ops", more=own, rpath="$ORIGIN"))
    assert imports(root, "app") == (not first)
    messages = [item["message"] for item in hetval("check", root).findings()]
    assert messages == ["it gets base's libbase.so.1, which is loaded first, not its own"] * bool(
        first
    )


@pytest.mark.parametrize("rule", ["cannot-dlopen", "corrupt-binary"])
def test_an_imported_file_that_is_no_module(wheels, hetval, rule):
    content = wheels.ext("_other") if rule == "cannot-dlopen" else "version 1, a pointer to it"
    files = {"app/_m.abi3.so": content, "app/__init__.py": "from . import _m"}
    root = wheels.venv(wheels.wheel("app", files))
    assert not imports(root, "app")
    assert kinds(hetval("check", root)) == [("error", rule)]


def test_a_plugin_may_not_suit_this_machines_library(wheels, hetval):
    wheels.lib("libpmix.so.2", "")
    source = "void value_load(void), *use = value_load;"
    files = {"app/boot.so": wheels.lib("boot.so", source, "libpmix.so.2", rpath=wheels.folder)}
    files["app/libhost.so.1"] = wheels.lib("libhost.so.1", "void *dlopen(), *use = dlopen;")
    outcome = hetval("check", wheels.venv(wheels.wheel("app", files)))
    (finding,) = outcome.findings("undefined-symbol")
    assert (finding["severity"], outcome.status) == ("warning", 0)
    assert finding["evidence"] == ["this machine's libpmix.so.2 won't do"]


def test_a_missing_dependency_is_to_be_installed(wheels, base, app, hetval):
    base()
    root = wheels.venv(app("from . import _ops", ["base>=1,<2"], rpath="$ORIGIN/../base/lib"))
    (finding,) = hetval("check", root).findings()
    assert finding["fix"] == "Run `pip install 'base<2,>=1'`."


def test_an_undeclared_wheel_that_is_installed_is_a_risk(wheels, base, app, hetval):
    root = wheels.venv(base(), app("from . import _ops", [], rpath="$ORIGIN/../base/lib"))
    assert imports(root, "app")
    assert kinds(hetval("check", root)) == [("warning", "undeclared-dependency")]


def nccl(wheels, major, more=None):
    library = wheels.lib("libnccl.so.2", f"int cuda = {major};")
    files = {"nvidia/nccl/lib/libnccl.so.2": library, "nvidia/__init__.py": f"# {major}"}
    return wheels.wheel(f"nvidia-nccl-cu{major}", files | (more or {}))


@pytest.mark.parametrize("order", [(11, 12), (12, 11)])
def test_two_wheels_wrote_one_library(wheels, hetval, order):
    root = wheels.venv(*(nccl(wheels, major, {"tests/x.py": f"{major}"}) for major in order))
    (finding,) = hetval("check", root).findings()
    assert (finding["rule"], finding["severity"]) == ("file-clobber", "error")
    assert finding["evidence"][0].endswith(f"is now nvidia-nccl-cu{order[1]}'s")
    assert "pip uninstall nvidia-nccl-cu11 nvidia-nccl-cu12" in finding["fix"]
    install(root / SITE, wheels.wheel("user", {}, [f"nvidia-nccl-cu{order[0]}"]))
    assert (
        f"pip install nvidia-nccl-cu{order[0]}==1.0" in hetval("check", root).findings()[0]["fix"]
    )


def test_equal_files_are_no_clobber_and_a_removed_one_is_named(wheels, base, app, hetval):
    holder = base()
    twin = wheels.wheel(
        "twin", {"base/lib/libbase.so.1": (wheels.folder / "libbase.so.1").read_bytes()}
    )
    root = wheels.venv(holder, twin, app("from . import _ops", rpath="$ORIGIN/../base/lib"))
    assert kinds(hetval("check", root)) == []
    shutil.rmtree(root / SITE / "twin-1.0.dist-info")
    (root / SITE / "base/lib/libbase.so.1").unlink()  # as uninstalling the twin does
    outcome = hetval("check", root)
    assert kinds(outcome) == [*MISSING, ("warning", "file-clobber")]
    assert all("--force-reinstall --no-deps base==1.0" in f["fix"] for f in outcome.findings())


RIVALS = {
    "cuda-mix": {"libcudart.so.11.0": "cudaFree", "libcudart.so.12": "cudaFree"},
    "mpi-mix": {
        "libmpi.so.40": "MPI_Init ompi_mpi_comm_world",
        "libmpi.so.12": "MPI_Init MPIR_Dup_fn",
    },
    "openmp-mix": {"libomp.so": "__kmpc_fork_call", "libiomp5.so": "__kmpc_fork_call"},
}


def with_rivals(wheels, libraries, init, requires, *more):
    made = list(more)
    for name, (library, names) in zip(("one", "two"), libraries.items(), strict=True):
        source = "".join(f"void {symbol}(void) {{}}" for symbol in names.split())
        files = {f"{name}/{library}": wheels.lib(library, source)}
        files[f"{name}/_m.so"] = wheels.ext("_m", "", library, rpath="$ORIGIN")
        files[f"{name}/__init__.py"] = (init if name == "one" else "") + "from . import _m"
        made.append(wheels.wheel(name, files, requires if name == "one" else ()))
    return wheels.venv(*made)


@pytest.mark.parametrize("rule", RIVALS)
def test_rivals_across_wheels_are_an_error_if_one_imports_the_other(wheels, hetval, rule):
    assert kinds(hetval("check", with_rivals(wheels, RIVALS[rule], "", ()))) == [("warning", rule)]
    outcome = hetval("check", with_rivals(wheels, RIVALS[rule], "import two\n", ["two"]))
    assert kinds(outcome) == [("error", rule)]
    assert "`pip uninstall two`" in outcome.findings()[0]["fix"]


def test_a_third_wheel_may_import_both(wheels, hetval):
    user = wheels.wheel("app", {"app/__init__.py": "import one, two"}, ["one", "two"])
    root = with_rivals(wheels, RIVALS["mpi-mix"], "", (), user)
    for target in ([root], [user, "--no-index", "-f", "dist"]):
        (finding,) = hetval("check", *target).findings()
        assert finding["severity"] == "error"
        assert finding["message"].endswith("by one and two when app is imported")


def test_each_wheel_may_bundle_its_libgomp(wheels, hetval):
    copies = dict.fromkeys(("libgomp-0123abcd.so.1", "libgomp-4567abcd.so.1"), "GOMP_parallel")
    assert kinds(hetval("check", with_rivals(wheels, copies, "import two\n", ["two"]))) == []


def test_an_environments_own_python_lends_its_names(wheels, hetval):
    files = {"app/_m.so": wheels.ext("_m", "PyNo_SuchThing"), "app/__init__.py": "from . import _m"}
    root = wheels.venv(wheels.wheel("app", files))
    assert not imports(root, "app")
    assert kinds(hetval("check", root)) == [("error", "undefined-symbol")]


def test_pips_packages_in_a_conda_environment_are_judged_as_wheels(wheels, base, app, hetval):
    holder = base(loaded=True)
    root = wheels.venv(holder, app("import base\nfrom . import _ops"))
    (root / "pyvenv.cfg").unlink()
    (root / "conda-meta").mkdir()
    with_conda = [
        f"{SITE}/{name}"
        for name in ("base/_C.so", "base/lib/libbase.so.1", "base-1.0.dist-info/METADATA")
    ]
    record = {"name": "pybase", "version": "1.0", "files": with_conda}
    (root / "conda-meta/pybase-1.0-0.json").write_text(json.dumps(record))
    assert kinds(hetval("check", root)) == []
    install(root / SITE, nccl(wheels, 11), nccl(wheels, 12))
    install(
        root / SITE,
        wheels.wheel("other", {"base/lib/libbase.so.1": (root / with_conda[1]).read_bytes()}),
    )
    wheels.lib("libcublas.so.12", "")
    files = {
        "blas/_m.so": wheels.ext("_m", "", "libcublas.so.12"),
        "blas/__init__.py": "from . import _m",
    }
    install(root / SITE, wheels.wheel("blas", files))
    outcome = hetval("check", root)
    assert kinds(outcome) == [("error", "file-clobber"), *MISSING, ("warning", "file-clobber")]
    assert outcome.findings("missing-library")[0]["fix"] == "Run `pip install nvidia-cublas-cu12`."


def test_a_site_packages_is_an_environment_and_a_part_of_one_knows_the_rest(
    wheels, base, app, hetval
):
    root = wheels.venv(base(loaded=True), app("import base\nfrom . import _ops"))
    assert kinds(hetval("check", root / SITE / "app")) == []
    install(root / SITE, nccl(wheels, 11), nccl(wheels, 12))
    assert kinds(hetval("check", root / SITE)) == [("error", "file-clobber")]


def test_records_as_other_tools_write_them_say_the_same(wheels, hetval):
    root = wheels.venv(nccl(wheels, 11), nccl(wheels, 12))
    before = hetval("check", root).findings()
    for path in (root / SITE).glob("*.dist-info/[MR]*"):
        text = path.read_text().replace("Name: nvidia-nccl", "name: NVIDIA_nccl")
        path.write_text("\ufeff" + text + "\n\n", newline="\r\n")
    assert hetval("check", root).findings() == before != []
