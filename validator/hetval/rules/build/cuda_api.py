"""Source that uses what a CUDA release removed or changed."""

import re
from collections.abc import Iterator

from hetval.analysis.logs.case import Case
from hetval.analysis.logs.undeclared import undeclared
from hetval.groups import group
from hetval.knowledge.cuda_removals import FIELDS, FUNCTIONS, TAKE_A_LOCATION, Removal
from hetval.knowledge.providers import CUDART, provider_of_symbol
from hetval.model.log import Diagnostic
from hetval.model.report import Finding
from hetval.rules.symbols.undefined import UNDEFINED_SYMBOL, removed

_NO_MEMBER = re.compile(
    r"[^|]{0,80}?cudaDeviceProp[^|]{0,60}? has no (?:member|field) (?:named )?\W{0,3}(\w+)"
    r"|no member named '(\w+)' in '(?:struct )?cudaDeviceProp",
    re.A,
)
_TEXTURE = re.compile(r"texture is not a template|no template named 'texture'")


def check(case: Case) -> Iterator[Finding]:
    """One finding for each release that removed something, and one for changed prototypes."""
    errors = case.log.diagnostics
    # Where cudaMalloc is unknown too, it is the header that is missing.
    headerless = {error.file for error in errors if _is_current(undeclared(error))}
    gone = [
        (error, *found)
        for error in errors
        if error.file not in headerless and (found := _removal(error))
    ]
    for same in group(gone, lambda item: item[2].version).values():
        finding = removed(case.link, {name: removal for _, name, removal in same})
        yield case.cite(finding, [error for error, _, _ in same])
    changed = {error: name for error in errors if (name := _wants_location(error))}
    if changed:
        yield case.finding(
            UNDEFINED_SYMBOL,
            list(changed),
            f"the form of {' and '.join(sorted(set(changed.values())))} that takes a device "
            "number was removed in CUDA 13.0",
            "Pass a cudaMemLocation, {cudaMemLocationTypeDevice, device}, and give "
            "cudaMemPrefetchAsync its flags (0) before the stream.",
        )


def _is_current(name: str) -> bool:
    return name.startswith("cuda") and name not in FUNCTIONS and provider_of_symbol(name) is CUDART


def _removal(error: Diagnostic) -> tuple[str, Removal] | None:
    if (name := undeclared(error)) in FUNCTIONS:
        return name, FUNCTIONS[name]
    if (match := _NO_MEMBER.match(error.text)) and (name := match[1] or match[2]) in FIELDS:
        return f"cudaDeviceProp.{name}", FIELDS[name]
    if _TEXTURE.match(error.text):
        return "texture<>", FUNCTIONS["cudaBindTexture"]
    return None


def _wants_location(error: Diagnostic) -> str | None:
    text = " ".join(item.text for item in (error, *error.notes))
    if re.search(
        r"'int' to (?:parameter of incompatible type )?'(?:struct )?cudaMemLocation'"
        r"|cudaMemLocation' but argument is of type 'int'",
        text,
    ):
        return next((name for name in TAKE_A_LOCATION if name in text), "a managed-memory call")
    return None
