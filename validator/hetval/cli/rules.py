"""`hetval rules`: the rules' own explanations, which are also docs/rules.md."""

import argparse
import json
import re
import textwrap
from collections.abc import Iterator, Sequence

from hetval.errors import InputError, canonical, suggestion
from hetval.model.report import Report
from hetval.model.rule import Excuse, Rule
from hetval.report.json import to_data
from hetval.report.text import WIDTH, table
from hetval.rules.catalog import all_excuses, all_rules

EXAMPLES = ("hetval rules", "hetval rules missing-runtime", "hetval rules --format markdown")
FORMATS = ("text", "json", "markdown")

_STAGES = {
    "matrix": "Before building",
    "build": "In a build or its tests",
    "package": "In a package or an environment",
    "release": "Between releases",
}
_EXCUSES = (
    "When hetval sees a fault and lets it through, or lowers it to a warning or a note, that is "
    "listed under "
    "[`excused`](reports.md#the-json-report) with one of these. It rests on a guess unless "
    "its entry says what proves it."
)
_INTRODUCTION = (
    "An error means that the package will fail for a user; a risk is a warning. Where several "
    "rules could explain a fault, only the most specific one reports it. To accept a finding, "
    "[waive it](configuration.md#waivers). `hetval rules --format markdown` prints this page."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command's options."""
    parser.add_argument("rule", nargs="?", metavar="RULE", help="the rule or excuse to explain")


def run(format: str, rule: str | None) -> str:
    """The list, or one rule or excuse in full."""
    known: dict[str, Rule | Excuse] = {**all_rules(), **all_excuses()}
    if rule is not None and canonical(rule) not in known:
        raise InputError(f"unknown rule {rule!r}; {suggestion(rule, known)}")
    chosen = list(known.values()) if rule is None else [known[canonical(rule)]]
    rules = [item for item in chosen if isinstance(item, Rule)]
    if format == "json":
        excuses = [item._asdict() for item in chosen if isinstance(item, Excuse)]
        report = Report(details={"rules": [item._asdict() for item in rules], "excuses": excuses})
        return json.dumps(to_data(report), indent=1)
    if format == "markdown":
        return "\n\n".join(_section(chosen[0]) if rule else _page(rules))
    return "\n\n".join(_explanation(chosen[0]) if rule else _listing(rules))


def _by_stage(rules: Sequence[Rule]) -> Iterator[tuple[str, list[Rule]]]:
    for stage, title in _STAGES.items():
        if group := [rule for rule in rules if rule.stage == stage]:
            yield title, group


def _listing(rules: Sequence[Rule]) -> Iterator[str]:
    for title, group in _by_stage(rules):
        yield f"{title}\n" + table([["", rule.name, rule.summary] for rule in group])
    yield textwrap.fill(f"Excuses: {', '.join(all_excuses())}", WIDTH, break_on_hyphens=False)
    yield "`hetval rules RULE` explains a rule or an excuse."


def _explanation(rule: Rule | Excuse) -> Iterator[str]:
    texts = [f"{rule.name}: an excuse", rule.explanation]
    if isinstance(rule, Rule):
        texts = [f"{rule.name}: {rule.summary}", rule.explanation, f"Fix: {rule.remedy}"]
    for paragraph in texts:
        yield textwrap.fill(paragraph, WIDTH, break_long_words=False, break_on_hyphens=False)


def _page(rules: Sequence[Rule]) -> Iterator[str]:
    yield from ("# Rules", _INTRODUCTION)
    for title, group in _by_stage(rules):
        rows = (f"| [`{rule.name}`](#{rule.name}) | {_cell(rule.summary)} |" for rule in group)
        yield from (f"## {title}", "\n".join(["| Rule | Fault |", "| --- | --- |", *rows]))
        for rule in group:
            yield from _section(rule)
    yield from ("## Excuses", _EXCUSES)
    for excuse in all_excuses().values():
        yield from _section(excuse)


def _section(rule: Rule | Excuse) -> Iterator[str]:
    yield from (f"### {rule.name}", _escaped(rule.explanation))
    if isinstance(rule, Rule):
        yield f"**Fix:** {_escaped(rule.remedy)}"


def _escaped(text: str) -> str:
    """Rules use backticks for code, and no other markup."""
    markup = r"(`[^`]*`)|([*<$]|(?<![^\W_])_|_(?![^\W_]))"
    return re.sub(markup, lambda match: match[1] or "\\" + match[2], text)


def _cell(text: str) -> str:
    return _escaped(text).replace("|", r"\|")
