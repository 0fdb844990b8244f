"""`hetval rules`: the rules' own explanations, which are also docs/rules.md."""

import argparse
import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from hetval.errors import InputError
from hetval.model.report import Report
from hetval.model.rule import Rule
from hetval.policy import canonical, suggestion
from hetval.report.json import to_data
from hetval.report.text import WIDTH, table
from hetval.rules.catalog import all_rules

EXAMPLES = ("hetval rules", "hetval rules missing-runtime", "hetval rules --format markdown")
FORMATS = ("text", "json", "markdown")

_STAGES = {
    "matrix": "Before building",
    "build": "In a build or its tests",
    "package": "In a package or an environment",
    "release": "Between releases",
}
_INTRODUCTION = (
    "An error means that the package will fail for a user; a risk is a warning. Where several "
    "rules could explain a fault, only the most specific one reports it. To accept a finding, "
    "[waive it](configuration.md#waivers). `hetval rules --format markdown` prints this page."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command's options."""
    parser.add_argument("rule", nargs="?", metavar="RULE", help="the rule to explain")


def run(args: argparse.Namespace) -> str:
    """The list, or one rule in full."""
    rules = list(all_rules().values()) if args.rule is None else [_named(args.rule)]
    if args.format == "json":
        report = Report(details={"rules": [asdict(rule) for rule in rules]})
        return json.dumps(to_data(report), indent=1)
    if args.format == "markdown":
        return "\n\n".join(_section(rules[0]) if args.rule else _page(rules))
    return "\n\n".join(_explanation(rules[0]) if args.rule else _listing(rules))


def _named(name: str) -> Rule:
    if rule := all_rules().get(canonical(name)):
        return rule
    raise InputError(f"unknown rule {name!r}; {suggestion(name, all_rules())}")


def _by_stage(rules: Sequence[Rule]) -> Iterator[tuple[str, list[Rule]]]:
    for stage, title in _STAGES.items():
        if group := [rule for rule in rules if rule.stage == stage]:
            yield title, group


def _listing(rules: Sequence[Rule]) -> Iterator[str]:
    for title, group in _by_stage(rules):
        yield f"{title}\n" + table([["", rule.name, rule.summary] for rule in group])
    yield "`hetval rules RULE` explains one."


def _explanation(rule: Rule) -> Iterator[str]:
    for paragraph in f"{rule.name}: {rule.summary}", rule.explanation, f"Fix: {rule.remedy}":
        yield textwrap.fill(paragraph, WIDTH, break_long_words=False, break_on_hyphens=False)


def _page(rules: Sequence[Rule]) -> Iterator[str]:
    yield from ("# Rules", _INTRODUCTION)
    for title, group in _by_stage(rules):
        rows = (f"| [`{rule.name}`](#{rule.name}) | {_cell(rule.summary)} |" for rule in group)
        yield from (f"## {title}", "\n".join(["| Rule | Fault |", "| --- | --- |", *rows]))
        for rule in group:
            yield from _section(rule)


def _section(rule: Rule) -> Iterator[str]:
    yield from (f"### {rule.name}", _escaped(rule.explanation), f"**Fix:** {_escaped(rule.remedy)}")


def _escaped(text: str) -> str:
    """Rules use backticks for code, and no other markup."""
    markup = r"(`[^`]*`)|([*<$]|(?<![^\W_])_|_(?![^\W_]))"
    return re.sub(markup, lambda match: match[1] or "\\" + match[2], text)


def _cell(text: str) -> str:
    return _escaped(text).replace("|", r"\|")
