import json
import subprocess
from contextlib import suppress

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from hetval.ecosystems.conda import condarc
from hetval.ecosystems.conda.conda_build import SPECS
from hetval.ecosystems.conda.solver import tool_environment
from hetval.errors import InputError
from tests.support.recipes import write

FILES = {
    ".config/conda/condarc.d/a.yml": """
        channel_alias: https://site.example/conda/  #!final
        custom_channels: {lab: 'https://$LAB/x', old: 'https://old.example'}
        channels: [base]
        """,
    ".condarc": """
        channel_alias: https://ignored.example
        custom_channels: {old: 'https://new.example'}
        custom_multichannels: {both: [lab, 'https://far.example/c']}
        default_channels: [main]
        channels: [lab/label/rc, old, both]
        """,
    "given.yaml": "channels: [defaults, old]",
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in ("XDG_CONFIG_HOME", "CONDA_PREFIX", "CONDA_EXE", "CONDARC"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


@pytest.fixture(scope="module")
def conda():
    return tool_environment("conda-build", SPECS) / "bin/python"


def test_channels_are_where_conda_says(conda, home, monkeypatch):
    write(home, FILES)
    for name, value in {"LAB": "lab.example", "CONDARC": f"{home}/given.yaml"}.items():
        monkeypatch.setenv(name, value)
    script = """if True:
        import json
        from conda.base.context import context, reset_context
        from conda.models.channel import Channel
        reset_context()
        print(json.dumps([url for name in context.channels for url in Channel(name).base_urls]))
        """
    theirs = json.loads(subprocess.check_output([conda, "-I", "-c", script]))
    assert condarc.channel_urls(condarc.default_channels()) == theirs and len(theirs) == 6


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("channels: site", r"\.condarc: Expected `array`.*channels"),
        ("- site", "expected conda's settings"),
        ("remote_read_timeout_secs: 0", "remote_read_timeout_secs"),
        ("channels:\n\t- http://ci:hunter2" + "x" * 60 + "@host", r"\.condarc:2"),
    ],
)
def test_a_mistake_is_named(home, text, said):
    (home / ".condarc").write_text(text)
    with pytest.raises(InputError, match=said) as caught:
        condarc.settings()
    assert "hunter2" not in str(caught.value)


def test_defaults_counts_only_where_it_is_defined(home):
    (home / ".condarc").write_text("channels: [defaults]")
    assert condarc.default_channels() == ("conda-forge",)


SCALARS = st.none() | st.booleans() | st.integers() | st.text("ab:/@$~.[ ", max_size=8)
VALUES = SCALARS | st.lists(SCALARS, max_size=2) | st.dictionaries(SCALARS, SCALARS, max_size=2)


@given(st.dictionaries(st.sampled_from(condarc.Settings.__struct_fields__), VALUES, max_size=3))
def test_any_settings_give_urls_or_a_message(home, stated):
    (home / ".condarc").write_text(yaml.safe_dump(stated, sort_keys=False))
    with suppress(InputError):
        assert all("://" in url for url in condarc.channel_urls(condarc.default_channels()))
