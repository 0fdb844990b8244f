"""The Python API and the help texts."""

import subprocess
import sys

import pytest

import hetval
from hetval.cli.main import COMMANDS, main
from tests.support.packages import index_channel
from tests.support.recipes import write
from tests.support.toolchains import toolchain


def test_check_and_diff(tmp_path):
    write(
        tmp_path,
        {"old.c": "int f(void) { return 1; }", "new.c": "int g(void); int h() { return g(); }"},
    )
    toolchain("gnu").run("for v in old new; do gcc -shared -fPIC $v.c -o lib$v.so; done", tmp_path)
    old, new = tmp_path / "libold.so", tmp_path / "libnew.so"

    assert hetval.check(old).verdict == "pass"
    assert [finding.rule for finding in hetval.check(new).findings] == ["undefined-symbol"]
    assert hetval.diff(old, new).change == "breaking"


def test_explain(tmp_path):
    write(tmp_path, {"log": "main.o: undefined reference to `cudaMalloc'\n"})
    (finding,) = hetval.explain(tmp_path / "log", search=[tmp_path]).findings
    assert "-lcudart" in finding.fix


def test_matrix(tmp_path):
    recipe = "package: {name: a, version: '1'}\nbuild:\n  string: ${{ mpi }}\n"
    write(tmp_path, {"recipe.yaml": recipe, "variants.yaml": "mpi: [nompi, mpich]\n"})
    (tmp_path / "channel").mkdir()
    channel = index_channel(tmp_path / "channel")
    report = hetval.matrix(tmp_path, select={"mpi": "mpich"}, channels=[channel])
    assert [variant.id for variant in report.variants] == ["a-cpu-mpich"]


def test_unreadable_input_is_raised(tmp_path):
    with pytest.raises(hetval.InputError, match="absent"):
        hetval.explain(tmp_path / "absent.log")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert f"examples:\n  hetval {command}" in capsys.readouterr().out


def test_a_wrong_argument_is_raised():
    with pytest.raises(hetval.InputError, match="select"):
        hetval.matrix("recipes", select={"cuda": ""})


def test_one_folder_to_search_needs_no_list(tmp_path):
    (tmp_path / "log").write_text("a.o: undefined reference to `cudaMalloc'\n")
    assert hetval.explain(tmp_path / "log", search=str(tmp_path)).verdict == "fail"


@pytest.mark.parametrize("words", [["--against", ""], ["--backend", "spack", "--channel", "x"]])
def test_an_option_that_would_be_ignored_is_refused(words, tmp_path, capsys):
    assert main(["validate", str(tmp_path), "--out", str(tmp_path / "run"), *words]) == 2
    assert words[-2] in capsys.readouterr().err


def test_the_command_line_calls_it(monkeypatch, capsys):
    def check(*targets, **options):
        return hetval.Report(summary=(f"{targets} for CUDA {options['cuda']}",))

    monkeypatch.setattr(hetval, "check", check)
    assert main(["check", "a", "b", "--cuda", "12.9"]) == 0
    assert "('a', 'b') for CUDA 12.9" in capsys.readouterr().out


def test_it_needs_no_command_line(tmp_path):
    write(tmp_path, {"log": "all is well\n"})
    code = "import hetval, sys; hetval.explain('log'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert "hetval.commands.explain" in loaded and "hetval.cli" not in loaded


def test_explain_speaks_of_the_recipe_in_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"log": "a.o: undefined reference to `cudaMalloc'\n"}))
    assert "In meta.yaml" in hetval.explain("log", packager="conda").findings[0].fix
    write(tmp_path, {"recipe/recipe.yaml": ""})
    assert "In recipe.yaml" in hetval.explain("log", packager="conda").findings[0].fix
