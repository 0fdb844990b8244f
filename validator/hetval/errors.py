"""The ways in which a command can stop short. Each message is written for the user."""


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
