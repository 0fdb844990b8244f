"""The ways in which a command can stop short. Each message is written for the user."""

from collections.abc import Collection


class InputError(Exception):
    """Wrong usage or unreadable input: exit 2."""


class UnavailableError(Exception):
    """A channel or tool could not be reached, so the answer is `incomplete`: exit 3."""


class StalledError(UnavailableError):
    """A transfer made no progress for too long."""


class UnsolvableError(Exception):
    """The solver read every channel and proved that the specs have no solution."""


class ToolError(Exception):
    """A build or test command failed or met its time limit. Its log tells why."""


def canonical(name: str) -> str:
    """A key or rule name as the manual spells it."""
    return name.strip().lower().replace("_", "-")


def suggestion(name: str, known: Collection[str]) -> str:
    """The nearest known name as a question, or else all of them."""
    import difflib  # only a mistake needs it

    close = difflib.get_close_matches(canonical(name)[:100], known, n=1)
    return f"did you mean '{close[0]}'?" if close else f"expected one of: {', '.join(known)}"
