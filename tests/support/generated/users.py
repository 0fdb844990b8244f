"""The changes of `interfaces`, and users of a part of each. The old user judges `hetval.impact`.

A user is a program, or a library with a program to call it. Most are stripped. If it prints
anything else on the new library, it broke, and must not be called safe.
"""

import copy
import random
from pathlib import Path

import hetval
from tests.support.generated.interfaces import DISAGREES, Outcome, run_program
from tests.support.generated.interfaces.case import draw_case
from tests.support.generated.interfaces.fortran import SEE

_USERS = 3
_OPTIONS = ("-s", "-s -O2", "-s -O2 -no-pie", "-g", "-g -O2")


def judge(seed: int, folder: Path) -> str | None:
    """Build a case in the folder, and describe the disagreement if there is one."""
    return next((one.line for one in outcomes(seed, folder) if one.kind == DISAGREES), None)


def outcomes(seed: int, folder: Path) -> list[Outcome]:
    """One for each user: what it did, and what it was called."""
    case, rng = draw_case(seed), random.Random(f"{seed} users")
    spell = case.spelling(renamed=False)
    case.build(folder, spell)
    (folder / "users").mkdir()
    sources = _sources(case.old)
    fails = {}
    for number, source in enumerate(rng.sample(sources, min(_USERS, len(sources)))):
        name = _build(case, folder, spell(source), number, rng)
        expected = run_program(folder, "old")
        assert expected[0] == 0, f"{case}: {name} fails on its own library"
        fails[name] = run_program(folder, "new") != expected
    report = hetval.impact(folder / "old", folder / "new", users=folder / "users")
    said = {user["subject"]: user["impact"] for user in report.details["users"]}
    # With DWARF alone, the report must own that it did not see what users compiled in.
    is_blind = any(gap.what == "what users compiled in" for gap in report.unchecked)
    found = []
    for name, failed in fails.items():
        impact = said.get(name, "safe")
        kind = f"{'fails' if failed else 'works'} and {impact}"
        if failed and impact == "safe":
            kind = f"{kind} without headers" if is_blind else DISAGREES
        elif impact == "breaks" and not case.risky:
            kind = DISAGREES
        found.append(Outcome(kind, f"{spell(str(case))}: {name} is called {impact}"))
    return found


def _sources(api):
    """A program for each thing on offer."""
    if api.suffix == "f90":
        calls = [procedure.call() for procedure in api.procedures]
        calls += ["".join(f"call {api.chooser}({p.name})\n" for p in api.parameters)]
        whole = "program main\nuse {}\nimplicit none\n{}end program\n" + SEE
        return [api.program(), *(whole.format(api.name, call) for call in calls if call)]
    parts = [copy.copy(api) for _ in api.offers]
    for part, offer in zip(parts, api.offers, strict=True):
        part.offers = [offer]
    return [part.program() for part in parts]


def _build(case, folder, source, number, rng):
    """The user's file under `users`, and `work/app`, which runs it."""
    suffix, work, options = case.old.suffix, folder / "work/old", rng.choice(_OPTIONS)
    (work / f"user.{suffix}").write_text(source)
    line = f"user.{suffix} -Isrc -I../../old/include -L../../old/lib -l:libx.so.1"
    app = folder / "work/app"
    app.unlink(missing_ok=True)
    if suffix == "f90" or rng.random() < 0.7:
        name = f"program{number}"
        case.compile(work, f"{options} {line} -o ../../users/{name}")
        app.symlink_to(folder / "users" / name)
    else:
        name, options = f"libuser{number}.so", options.removesuffix(" -no-pie")
        case.compile(work, f"{options} -shared -fPIC {line} -o ../../users/{name}")
        case.compile(work, f"{folder}/users/{name} -Wl,-rpath-link,../../old/lib -o ../app")
    return name
