"""`default`: what the concretizer makes of a package's bare name, under spack.yaml's settings."""

from collections.abc import Iterator
from dataclasses import replace

from hetval.ecosystems.spack.environment import Environment
from hetval.ecosystems.spack.solution import options_of, settled
from hetval.model.report import Finding, Place
from hetval.model.variant import Variant
from hetval.policy import Policy
from hetval.rules.release.default_variant import check_plain_spec


def check_defaults(sample: Variant, policy: Policy, environment: Environment) -> Iterator[Finding]:
    """Spack doesn't look for a driver. Who has one asks for `+cuda`, with any toolkit."""
    for case, promise in policy.default.items():
        asks = case == "with-driver" and promise.get("cuda") != "none"
        spec = next(
            s for s in (sample.package + "+cuda" * asks, sample.package) if s in environment.plain
        )
        (solution,) = environment.solve([environment.plain[spec]])
        got: Variant | str = solution.error.strip().partition("\n")[0]
        wanted = {key: _spelt(key, value) for key, value in promise.items()}
        if solution.spec:
            got = replace(settled(sample, solution), keys=options_of(solution))
            if wanted.get("cuda") == "newest" and got.cuda != "none":
                del wanted["cuda"]
        place = Place(policy.path, policy.lines.get(("default", case)))
        if finding := check_plain_spec(spec, wanted, got, place):
            yield finding


def _spelt(key: str, value: str) -> str:
    if (key, value) == ("mpi", "nompi"):
        return "none"
    return value.lower() if value.lower() in ("true", "false") else value
