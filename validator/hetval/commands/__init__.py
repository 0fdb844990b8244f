"""One module for each command. Each holds the function of that name in the Python API."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace
from os import PathLike, fspath
from typing import ParamSpec

from hetval.errors import InputError, UnavailableError
from hetval.logins import redact, redacted, take_all
from hetval.model.report import Report

Arguments = ParamSpec("Arguments")
Location = str | PathLike[str]
Paths = Location | Iterable[Location]  # one needs no list


def command(function: Callable[Arguments, Report]) -> Callable[Arguments, Report]:
    """What can't be reached makes the report `incomplete`. What can't be read is bad input.

    Neither holds a login.
    """

    @functools.wraps(function)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Report:
        try:
            report = function(*args, **kwargs)
        except UnavailableError as error:
            report = Report.incomplete(function.__name__, "everything", error)
        except OSError as error:
            raise InputError(redact(str(error))) from error
        except InputError as error:
            error.args = redacted(error.args)
            raise
        # What was examined is many file names, and no more.
        return replace(redacted(replace(report, examined=())), examined=report.examined)

    return run


def texts(values: Paths) -> tuple[str, ...]:
    """One path or name, or several. The login in a channel's URL is set aside."""
    given = [fspath(one) for one in ([values] if isinstance(values, str | PathLike) else values)]
    return take_all(given)
