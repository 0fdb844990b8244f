"""`default`: what the concretizer makes of a package's bare name, under spack.yaml's settings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hetval.ecosystems.spack.environment import Environment
from hetval.ecosystems.spack.solution import options_of, settled
from hetval.model.report import Finding, Place, Unchecked
from hetval.model.variant import Variant
from hetval.policy import Policy
from hetval.rules.release.default_variant import check_plain_spec


def check_defaults(
    built: Sequence[Variant], policy: Policy, environment: Environment
) -> Iterator[Finding | Unchecked]:
    """Of one package. Spack looks for no driver: who has one asks for `+cuda`, with any toolkit."""
    sample = built[0]
    for case, promise in policy.default.items():
        spec, with_cuda = sample.package, f"{sample.package}+cuda"
        if (
            case == "with-driver"
            and promise.get("cuda") != "none"
            and with_cuda in environment.plain
        ):
            if all(variant.cuda == "none" for variant in built):  # the site may have no toolkit
                yield Unchecked(spec, "the default with a driver", "no variant with CUDA passed")
                continue
            spec = with_cuda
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
