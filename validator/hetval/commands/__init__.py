"""One module for each command. Each holds the function of that name in the Python API."""

import functools
from collections.abc import Callable, Iterable
from os import PathLike, fspath
from typing import ParamSpec

from hetval.errors import InputError, UnavailableError
from hetval.model.report import Report

Arguments = ParamSpec("Arguments")
Location = str | PathLike[str]
Paths = Location | Iterable[Location]  # one needs no list


def command(function: Callable[Arguments, Report]) -> Callable[Arguments, Report]:
    """What can't be reached makes the report `incomplete`. What can't be read is bad input."""

    @functools.wraps(function)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Report:
        try:
            return function(*args, **kwargs)
        except UnavailableError as error:
            return Report.incomplete(function.__name__, "everything", error)
        except OSError as error:
            raise InputError(str(error)) from error

    return run


def texts(values: Paths) -> tuple[str, ...]:
    """One path or name, or several."""
    return tuple(
        fspath(one) for one in ([values] if isinstance(values, str | PathLike) else values)
    )
