"""Our reading of a dependency's spec, held against the solver's."""

import random

import pytest
import rattler

from hetval.analysis.loading.specs import dotted, lower_bound, spec_name


@pytest.mark.parametrize(
    "form",
    [
        "libgcc >={}",
        "libgcc>={},<99",
        "libgcc >={} *_1",
        "conda-forge::libgcc {}.*",
        'libgcc[version=">={}"]',
        "libgcc[version='>={},<99', build='*_1']",
        "libgcc[build=*_1, version={}]",
    ],
)
def test_the_lower_bound_is_the_solvers(form):
    pick = random.Random(form)
    for _ in range(20):
        release = tuple(pick.randint(1, 40) for _ in range(pick.randint(1, 3)))
        spec = form.format(dotted(release))
        assert (spec_name(spec), lower_bound(spec)) == ("libgcc", release)
        admitted = rattler.VersionSpec(rattler.MatchSpec(spec).version)
        older = (*release[:-1], release[-1] - 1)
        assert [admitted.matches(rattler.Version(dotted(r))) for r in (older, release)] == [0, 1]
