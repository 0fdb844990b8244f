"""An unset shell variable must not switch a check off."""

import pytest


@pytest.mark.parametrize(
    "words",
    [
        ("check", ".", "--gpu-arch", ""),
        ("check", ".", "--gpu-arch", ";"),
        ("check", ".", "--gpu-arch", "native"),
        ("check", ".", "--cuda="),
        ("check", ".", "--mpi", " "),
        ("validate", ".", "--against", ""),
    ],
)
def test_an_empty_value_is_refused(words, hetval):
    result = hetval(*words)
    assert result.status == 2
    assert words[2].rstrip("=") in result.err
