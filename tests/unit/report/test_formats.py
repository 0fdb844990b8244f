"""Markdown, JUnit and HTML, each read back by a real parser."""

import re
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from hetval.findings.ledger import across_variants
from hetval.model.report import Examined, Finding, Report, Unchecked
from hetval.report import FORMATS, graph, render
from tests.support import samples

PIECES = [*"`|\\<>@#*_[]()!:~$&\"'.-\n a1", "```", "<b>", "@me", "www.a.b", "http://a", "\x00"]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join)


class Page(HTMLParser):
    """The tags of a page, and its text inside and outside code."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.prose, self.text, self.in_code = [], [], "", "", False
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes += attrs
        self.in_code |= tag == "code"

    def handle_endtag(self, tag):
        self.in_code &= tag != "code"

    def handle_data(self, data):
        self.text += data
        self.prose += "" if self.in_code else data


def comment(report):
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    return Page(parser.render(render(report, "markdown")))


@pytest.mark.parametrize("name", FORMATS)
def test_an_empty_report_renders(name):
    assert ("pass" if name != "junit" else 'failures="0"') in render(Report(), name)


def test_comment_has_the_grid_and_new_findings_before_the_bases():
    text = render(samples.pull_request(), "markdown")
    assert "| solver, CUDA 13.0 |" + " ❌ failed |" * 6 in text
    order = ["New findings (1)", "6 variants, all CUDA 13.0", "In the base (1)", "Not checked"]
    assert sorted(order, key=text.index) == order


@settings(max_examples=150)
@given(texts)
@example(samples.HOSTILE[0])
@example(samples.HOSTILE[1])
@example(samples.HOSTILE[2])
@example(samples.HOSTILE[3])
@example(samples.HOSTILE[4])
def test_users_text_stays_text_in_a_comment(text):
    page, plain = comment(samples.filled_with(text)), comment(samples.filled_with("x"))
    assert set(page.tags) <= {*plain.tags, "details", "summary"}
    assert page.tags.count("details") <= 1  # long evidence is folded
    for tag in ("h2", "h3", "h4", "td", "tr"):
        assert page.tags.count(tag) == plain.tags.count(tag)
    assert not re.search(r"[@#$<\[]|:\w+:|://|www\.|GH-", page.prose)


def test_a_comment_keeps_the_words_as_they_were():
    sentence = "std::vector<int>::at(unsigned long) needs __cxa_throw, so add -lstdc++ (or *.a)."
    assert sentence in comment(Report(summary=(sentence,))).text


def test_a_huge_run_fits_in_one_comment_and_says_what_is_left_out():
    report = Report(
        findings=tuple(Finding("r", "error", "s", f"é {n} " * 20, ("é" * 99,)) for n in range(600)),
        unchecked=tuple(Unchecked("s", "w", f"why {n}", n == 899) for n in range(900)),
        variants=tuple(samples.variant(package=f"p{n}") for n in range(900)),
        summary=("remark " * 100,) * 50,
    )
    text = render(report, "markdown")
    assert len(text.encode()) <= 60_000
    shown = text.count("#### ")
    assert f"**{600 - shown} more findings left out" in text
    assert "incomplete: `s`, w: why 899" in text


def outcomes(report):
    root = ElementTree.fromstring(render(report, "junit"))
    for name, tag in ("failures", "failure"), ("errors", "error"), ("skipped", "skipped"):
        assert int(root.get(name)) == len(root.findall(f".//{tag}"))
    return {
        case.get("name"): next((part.tag for part in case if part.tag != "system-out"), "pass")
        for case in root.iter("testcase")
    }


def test_junit_has_a_case_for_each_variant():
    found = outcomes(samples.pull_request())
    assert len(found) == 20
    assert found["solver-13.0-gcc-none"] == found["verdict"] == "failure"
    assert found["solver-12.9-gcc-none"] == "pass"
    assert found["GPU tests of lib/libsolver.so.1"] == "skipped"


def test_junit_of_an_incomplete_run_is_not_green():
    assert outcomes(samples.incomplete()) == {
        "solver-none-gcc-none": "pass",
        "solver-12.9-gcc-none": "error",
        "every variant of shard 2/2": "error",
        "verdict": "error",
    }


def test_junit_is_green_when_an_unsolvable_variant_is_waived():
    variant = replace(samples.incomplete().variants[0], status="unsolvable")
    waived = Finding("unsolvable", "note", "solver", "m", variants=(variant.id,))
    found = outcomes(Report((waived,), variants=(variant,)))
    assert found == {variant.id: "skipped", "verdict": "pass"}


def test_grouping_variants_keeps_all_evidence_and_files():
    lines = tuple(map(str, range(500)))
    one, two = (Finding("r", "error", "a", "m", lines).shown_by([name]) for name in "bc")
    (finding,) = across_variants(Report((one, two))).findings
    assert (finding.evidence, finding.files) == (lines, ("a", "b", "c"))


def test_junit_without_variants_has_a_case_for_each_finding():
    findings = Finding("r", "error", "a", "m"), Finding("r", "warning", "b", "m")
    assert outcomes(Report(findings)) == {"a": "failure", "b": "pass", "verdict": "failure"}


@pytest.mark.parametrize("text", samples.HOSTILE)
def test_users_text_stays_text_in_junit_and_html(text, tmp_path):
    assert outcomes(samples.filled_with(text))["verdict"] == "failure"
    log = tmp_path / "log"
    log.write_bytes(text.encode(errors="surrogateescape"))
    page = Page(render(samples.filled_with(text, str(log)), "html"))
    plain = Page(render(samples.filled_with("x", str(log)), "html"))
    assert [t for t in page.tags if t != "code"] == [t for t in plain.tags if t != "code"]
    assert [name for name, _ in page.attributes] == [name for name, _ in plain.attributes]
    assert "script" not in page.tags


def test_the_page_links_only_to_its_own_variants():
    page = Page(render(samples.pull_request(), "html"))
    links = {value for name, value in page.attributes if name in ("href", "src")}
    assert links == {f"#{value}" for name, value in page.attributes if name == "id"}
    assert len(links) == 19


def test_the_page_shows_gpu_coverage_and_the_missing_library():
    html = render(samples.pull_request(), "html")
    gpus = re.findall(r'scope="col">(\d+\.\d)<', html)
    runs = dict(zip(gpus, re.findall(r'<td class="(\w+)"', html), strict=True))
    assert [runs[gpu] for gpu in ("7.5", "8.6", "12.0")] == ["none", "native", "PTX"]
    assert "libcudart.so.13: not found" in html


def test_the_page_holds_the_end_of_a_long_log(tmp_path):
    log = tmp_path / "build.log"
    log.write_text("first\n" + "filler\n" * 100_000 + "\x1b[31mlast\x1b[0m\n")
    variant = samples.variant(log=str(log))
    html = render(Report(variants=(variant,)), "html")
    assert "filler\nlast\n" in html
    assert "bytes are left out" in html
    assert len(html) < 220_000
    log.unlink()
    assert "The log is not in this copy" in render(Report(variants=(variant,)), "html")


def test_the_graph_runs_left_to_right_and_survives_a_cycle():
    drawing = graph.draw(samples.pull_request().examined)
    assert len(drawing.edges) == 3
    assert all(start.x + start.width < end.x for start, end in drawing.edges)
    cycle = graph.draw([Examined("a", {"b": "b"}), Examined("b", {"a": "a"})])
    assert len(cycle.nodes) == len(cycle.edges) == 2


def test_libraries_that_the_system_supplies_each_get_a_box():
    drawing = graph.draw([Examined("a", {"libcuda.so.1": "(driver)", "libnvml.so": "(driver)"})])
    assert [node.label for node in drawing.nodes] == ["a", "libcuda.so.1", "libnvml.so"]
