"""What a waiver covers, and when it is unused."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetval.findings.ledger import settle
from hetval.findings.waivers import suggested_waivers, unused_waivers, waive
from hetval.model.report import Finding, Part, Report, Unchecked
from hetval.model.rule import Fault
from hetval.model.variant import Variant
from hetval.policy import Policy, Waiver, load_policy
from tests.support import samples


def apply_waivers(report, policy, stages=()):
    report = waive(report, {"": policy})
    return report + unused_waivers(report, policy, stages)


FINDING = Finding("undefined-symbol", "error", "lib/libx.so.1", "It is undefined.")


def waiving(subject, rule="undefined-symbol"):
    return Policy("hetval.yaml", waivers=(Waiver(rule, subject, "the host defines it", 7),))


@pytest.mark.parametrize("subject", ["lib/libx.so.1", "lib/libx.so*"])
def test_a_waived_finding_stays_as_a_note_with_its_reason(subject):
    report = apply_waivers(Report((FINDING,)), waiving(subject), stages=["package"])
    (note,) = report.findings
    assert (report.verdict, note.severity) == ("pass", "note")
    assert note.message == "It is undefined. [waived: the host defines it]"
    assert apply_waivers(report, waiving(subject), stages=["package"]) == report


def test_a_waiver_covers_only_its_rule_and_subject():
    for policy in waiving("lib/libx.so"), waiving("lib/libx.so.1", "path-leak"):
        assert apply_waivers(Report((FINDING,)), policy).findings == (FINDING,)


def test_an_unused_waiver_is_an_error_at_its_line():
    report = apply_waivers(Report((FINDING,)), waiving("libx.so.1"), stages=["package"])
    unused = report.findings[1]
    assert (unused.rule, unused.severity) == ("unused-waiver", "error")
    assert (unused.file, unused.line) == ("hetval.yaml", 7)
    assert unused.evidence == ("undefined-symbol was found in lib/libx.so.1",)


@pytest.mark.parametrize(
    ("report", "options"),
    [
        (Report(), {"stages": ["matrix"]}),
        (Report(variants=(samples.variant(status="failed"),)), {"stages": ["package"]}),
        (Report(unchecked=(Unchecked("a", "b", "c", required=True),)), {"stages": ["package"]}),
        (Report(unchecked=(Unchecked("lib/libx.so.1", "types", "c"),)), {"stages": ["package"]}),
    ],
)
def test_a_waiver_is_not_unused_if_the_run_could_not_show_its_finding(report, options):
    assert apply_waivers(report, waiving("lib/libx.so.1"), **options).findings == ()


def narrow(**fields):
    return Policy(waivers=(Waiver("undefined-symbol", "lib/*", "known", **fields),))


def named(*names, subject=FINDING.subject):
    return replace(FINDING, subject=subject, parts=tuple(map(Part, names)))


@pytest.mark.parametrize(
    ("name", "glob", "waived"),
    [
        ("mesh_free", "mesh_*", True),
        ("mesh_free", "mesh", False),
        ("_ZN2ns4Grid4fillEi", "ns::Grid::fill", True),
        ("_ZN2ns4Grid4fillEi", "ns::Grid::fill(int)", True),
        ("_ZN2ns4Grid4fillEi", "_ZN2ns4Grid*", True),
        ("_ZN2ns4Grid4fillEi", "ns::Grid", False),
        ("_ZN4GridixEi", "Grid::operator[](int)", True),
        ("_Z3putPc", "put(char*)", True),
        ("_Z3putPKc", "put(char*)", False),
        ("_Z3putPc", "put(char *)", True),
        ("_ZN3BoxIiE3putEi", "Box<int>::put", True),
        ("_ZN3BoxIiE3putEi", "Box<*>::put", True),
        ("_ZN3BoxIlE3putEi", "Box<int>::put", False),
        ("_ZN3BoxIPcE3putEi", "Box<char*>::put", True),
        ("_ZN3BoxIPKcE3putEi", "Box<char*>::*", False),
        ("_ZNK3BoxIiEixEi", "Box<int>::operator[]", True),
        ("_Z3putcPi", "put(char, *)", True),
        ("struct options", "options", True),
        ("struct options", "struct opt*", True),
        ("struct options_v2", "options", False),
        ("type(grid)", "grid", True),
        ("", "*", False),
    ],
)
def test_match_takes_any_spelling_of_a_name(name, glob, waived):
    report = apply_waivers(Report((named(name),)), narrow(match=(glob,)), ["package"])
    assert [f.rule for f in report.errors] == (
        [] if waived else ["undefined-symbol", "unused-waiver"]
    )


def test_a_finding_stays_until_each_of_its_names_is_waived():
    report = Report((named("old", "new"),))
    (error,) = apply_waivers(report, narrow(match=("old",)), ["package"]).findings
    assert (error.severity, error.evidence) == ("error", ("not waived in lib/libx.so.1: new",))
    assert apply_waivers(report, narrow(match=("old", "new"))).verdict == "pass"


def test_each_file_of_one_cause_answers_for_its_own_names():
    report = settle(Fault(named(name, subject=f"lib{name}.so"), "one cause") for name in "ab")

    def verdict(*pairs):
        waivers = tuple(Waiver(FINDING.rule, file, "known", match=(name,)) for file, name in pairs)
        return apply_waivers(report, Policy(waivers=waivers)).verdict

    assert verdict(("liba.so", "a"), ("libb.so", "b")) == "pass"
    assert verdict(("liba.so", "b"), ("libb.so", "a")) == "fail"


@pytest.mark.parametrize(
    ("selector", "left"),
    [
        ("mpi=openmpi", ["cpu", "gpu"]),
        ("CUDA=12", ["cpu", "mpi"]),
        ("cuda=1", ["cpu", "gpu", "mpi"]),
        ("mpi=nompi cuda=none", ["gpu", "mpi"]),
        ("python=3.9", ["gpu", "mpi"]),
        ("python=3.1", ["cpu", "gpu", "mpi"]),
        ("?pu", ["mpi"]),
        ("id=gpu package=x", ["cpu", "mpi"]),
    ],
)
def test_a_waiver_for_some_variants_leaves_the_finding_in_the_others(selector, left):
    variants = (
        Variant("cpu", "x", "1", "none", "gcc", "none", {"python": "3.9.* *_cpython"}),
        Variant("gpu", "x", "1", "12.9", "gcc", "none", {"python": "3.12.* *_cpython"}),
        Variant("mpi", "x", "1", "none", "gcc", "openmpi"),
    )
    ids = tuple(variant.id for variant in variants)
    policies = dict.fromkeys(ids, narrow(variant=(selector,)))
    report = waive(Report((replace(FINDING, variants=ids),), variants=variants), policies)
    assert [name for error in report.errors for name in error.variants] == left
    assert waive(report, policies) == report


@given(st.lists(st.text("ab*[]'\": #,{}é", min_size=1).filter(str.strip), min_size=1, max_size=20))
def test_a_suggested_waiver_can_be_pasted(tmp_path_factory, names):
    finding = named(*(name.strip() for name in names))
    report = settle(Fault(replace(finding, subject=file), "one cause") for file in ("a.so", "b.so"))
    file = tmp_path_factory.mktemp("policy") / "hetval.yaml"
    file.write_text(f"waivers: [{', '.join(suggested_waivers(report))}]")
    assert apply_waivers(report, load_policy(file)).verdict == "pass"


def test_one_recipes_waiver_does_not_retire_anothers_variant():
    variants = [Variant(name, name, "1", "none", "gcc", "none") for name in "ab"]
    lost = Report(tuple(Finding("variant-lost", "error", name, "m") for name in "ab"))
    policies = {"a": Policy(waivers=(Waiver("variant-lost", "*", "retired"),)), "b": Policy()}
    assert [error.subject for error in waive(lost, policies, variants).errors] == ["b"]


def test_verbose_offers_waivers_that_can_be_pasted(hetval, shop):
    shop.library("libx.so", "f() { gone(); }")
    offered = hetval("check", shop.root, "--verbose", format="text").out.split("hetval.yaml:")[1]
    shop.write("hetval.yaml", "waivers:" + offered.rpartition("fail:")[0])
    assert hetval("check", shop.root).status == 0
    shop.library("libx.so", "f() { gone(); other(); }")
    assert hetval("check", shop.root).status == 1
