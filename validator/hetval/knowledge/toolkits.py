"""What each CUDA toolkit accepts. A version that is not listed is unknown, never guessed.

Host compilers are from each toolkit's `crt/host_config.h`, and architectures from its
`nvcc --list-gpu-code`. tests/unit/knowledge/test_toolkits.py holds this table against both.
"""

from typing import NamedTuple


class Toolkit(NamedTuple):
    """The limits of one toolkit's nvcc."""

    newest_gcc: int
    newest_clang: int
    takes_icc: bool  # Intel's classic compiler, up to 2021
    refuses_icx: bool  # before 12.2 the header doesn't look for it
    archs: tuple[int, ...]


_TO_HOPPER = (50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90)
_FROM_TURING = (75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121)

TOOLKITS = {
    "12.0": Toolkit(12, 14, True, False, _TO_HOPPER),
    "12.1": Toolkit(12, 15, True, False, _TO_HOPPER),
    "12.2": Toolkit(12, 16, True, True, _TO_HOPPER),
    "12.4": Toolkit(13, 17, True, True, _TO_HOPPER),
    "12.6": Toolkit(13, 18, True, True, _TO_HOPPER),
    "12.8": Toolkit(14, 19, True, True, (*_TO_HOPPER, 100, 101, 120)),
    "12.9": Toolkit(14, 19, True, True, (*_TO_HOPPER, 100, 101, 103, 120, 121)),
    "13.0": Toolkit(15, 20, False, True, _FROM_TURING),
    "13.1": Toolkit(15, 21, False, True, _FROM_TURING),
    "13.2": Toolkit(15, 21, False, True, _FROM_TURING),
}


def toolkit(version: str) -> Toolkit | None:
    """The limits for a version such as `12.9` or `12.9.86`, if they are known."""
    return TOOLKITS.get(".".join(version.split(".")[:2]))
