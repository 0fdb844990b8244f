import re
from dataclasses import replace

import pytest

from hetval.errors import InputError
from hetval.policy import Policy, Waiver, load_policy
from hetval.rules.catalog import all_rules
from tests.support import ROOT


@pytest.fixture
def load(tmp_path):
    def write_and_load(text):
        path = tmp_path / "hetval.yaml"
        path.write_bytes(text.encode())
        return load_policy(path, all_rules())

    return write_and_load


def test_the_manuals_example(load):
    manual = (ROOT / "docs/configuration.md").read_text()
    policy = load(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])
    assert policy.exports == {"libhetrun.so*": ("hetrun_*",)}
    assert policy.default["with-driver"] == {"cuda": "newest", "compiler": "gcc", "mpi": "none"}
    assert (policy.same_abi, policy.build_minutes, policy.test_minutes) == (True, 45, 10)
    assert [(w.rule, w.line, w.match) for w in policy.waivers] == [
        ("undefined-symbol", 9, ("on_*",))
    ]


def test_case_underscores_bom_and_crlf_are_forgiven(load):
    policy = load(
        "\ufeffSame_ABI: Yes\r\n\r\nDefault:\r\n"
        "  With_Driver: {CUDA: 12.10, MPI: None, Blas: MKL}\r\n"
        "EXPORTS: {libX.so: X_*}\r\nwaivers: [{Rule: Path_Leak, subject: lib/X, REASON: no}]"
    )
    assert policy.same_abi
    assert policy.default == {"with-driver": {"cuda": "12.10", "mpi": "none", "Blas": "MKL"}}
    assert policy.exports == {"libX.so": ("X_*",)}
    assert policy.waivers == (Waiver("path-leak", "lib/X", "no", 6),)


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "waivers:\nlimits:\n"])
def test_everything_is_optional(load, text):
    assert replace(load(text), path=None, lines={}) == Policy()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nwavers: []", ":2: unknown key 'wavers'; did you mean 'waivers'?"),
        ("limits:\n  build-minuts: 1", ":2: unknown key 'build-minuts'; did you mean 'build-min"),
        ("colour: red", ":1: unknown key 'colour'; expected one of: exports, default"),
        ("same-abi: true\nsame_abi: false", ":2: the key 'same_abi' is already on line 1"),
        ("same-abi: maybe", ":1: 'same-abi' must be true or false"),
        ("limits: {test-minutes: 0}", "must be a number above 0"),
        ("limits: {test-minutes: nan}", "must be a number above 0"),
        ("limits: {test-minutes: [1]}", "must be a number above 0"),
        ("- exports", "hetval.yaml must hold 'key: value' pairs"),
        ("exports: {libx.so: [*_x]}", "to write a glob, quote it"),
        ("exports: {libx.so: }", "'libx.so' has no value"),
        ("waivers: [{rule: exports, subject: x, reason: y, match: []}]", "'match' has no value"),
        ("waivers: [{rule: exports, subject: x, reason: y, variant: }]", "'variant' has no value"),
        ("waivers: [{rule: exports, subject: x, reason: y, variant: {}}]", "must be plain text"),
        ("waivers: [{rule: exports, subject: x, reason: y, variants: a}]", "mean 'variant'?"),
        ("waivers: {rule: exports}", "waivers must be a list"),
        ("waivers:\n- {rule: path-leak, subject: x}", ":2: this waiver has no reason"),
        ("waivers:\n- {rule: path-leak, subject: x, reason: ' '}", ":2: 'reason' has no value"),
        (
            "waivers:\n- subject: x\n  reason: y\n  rule: undefined-symbols",
            ":4: unknown rule 'undefined-symbols'; did you mean 'undefined-symbol'?",
        ),
    ],
)
def test_a_mistake_gets_its_line(load, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(text)


def test_all_mistakes_are_reported_together(load):
    with pytest.raises(InputError) as caught:
        load("export: {}\nlimit: {}")
    assert re.findall(r":(\d): ", str(caught.value)) == ["1", "2"]


@pytest.mark.parametrize("variant", ["mpi=mpich cuda = 12.9", "{mpi: mpich, cuda: 12.9}"])
def test_a_narrow_waiver(load, variant):
    text = (
        f"waivers:\n- rule: exports\n  subject: x\n  reason: y\n  Match: f*\n  variant: {variant}"
    )
    (waiver,) = load(text).waivers
    assert (waiver.variant, waiver.match) == (("mpi=mpich cuda=12.9",), ("f*",))


@pytest.mark.parametrize("python", ["3.9", "3.9.*", "3.9.* *_cpython"])
def test_a_variants_value_as_the_matrix_prints_it(load, python):
    text = f"waivers: [{{rule: exports, subject: x, reason: y, variant: 'python={python} mpi=a'}}]"
    assert load(text).waivers[0].variant == ("python=3.9 mpi=a",)
