"""Parse the command line, run one command, print its report and choose the exit status.

A command is a module in this package with `EXAMPLES` and `add_arguments(parser)`, and `FORMATS` if
it has only some. Its arguments go, by name, to the API's function for it, or to the module's own
`run(format, ...)` if it has one. Only the module of the command given is imported.
"""

import argparse
import atexit
import functools
import gc
import importlib
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import NoReturn

import hetval
from hetval.errors import InputError, UnavailableError
from hetval.groups import distinct
from hetval.logins import redact
from hetval.memory import collecting_after
from hetval.model.report import Report
from hetval.progress import inert, say, shown
from hetval.report import FORMATS, render

COMMANDS = {
    "matrix": "List the variants and find what is wrong before anything is built",
    "validate": "Resolve, build, install, check and test every variant",
    "publish": "Publish what a passing run checked",
    "check": "Check a binary, a directory or prefix, a conda package or a conda spec",
    "machine": "Describe this machine, for `check --on`",
    "diff": "Tell whether programs built against one release work with another",
    "impact": "Tell which users of a library break with its new release, and what to rebuild",
    "snapshot": "Save a release's ABI for a later diff",
    "pin": "Show where a package's ABI broke, and recommend its pin",
    "explain": "Name the cause in the log of a failed install, build, import or run",
    "merge": "Join the shards or jobs of a run",
    "report": "Print a saved run again, in any format",
    "rules": "List the rules, or explain one",
    "cache": "Show or clear the cache",
}
EXIT_STATUS = {"pass": 0, "fail": 1, "incomplete": 3}
_WITHOUT_POLICY = ("diff", "impact", "explain", "pin", "machine")
_WITHOUT_CHANNELS = ("explain", "report", "rules", "cache", "machine")
# argparse makes a formatter for each argument, and to measure the terminal it imports shutil.
_WHILE_BUILDING = functools.partial(argparse.HelpFormatter, width=80)
BAD_INPUT, INTERRUPTED = 2, 130


@collecting_after(50_000)  # importing makes no garbage, and is most of a short command
def main(argv: Sequence[str] | None = None) -> int:
    """Run hetval and return its exit status."""
    atexit.register(gc.freeze)  # what is left at exit needs no search for cycles
    words = list(sys.argv[1:] if argv is None else argv)
    args = _parser(words[0] if words else "").parse_args(words)
    options = vars(args)
    try:
        _refuse_empty(words)
        with _offline(options.pop("offline", False)), shown(f"hetval {args.command}"):
            result = _run(**options)
    except (InputError, OSError) as error:
        say(f"hetval: {error}")
        return BAD_INPUT
    except KeyboardInterrupt:
        say("hetval: interrupted")
        return INTERRUPTED
    if isinstance(result, str):
        return _print(result, args.format, 0)
    if args.verbose and args.format == "text" and args.command not in _WITHOUT_POLICY:
        result += _waivers(result)
    text = render(result, args.format, args.verbose)
    return _print(text, args.format, EXIT_STATUS[result.verdict])


@contextmanager
def _offline(wanted: bool) -> Iterator[None]:
    """conda's own variable, so that conda-build and Slurm's jobs follow it too."""
    before = os.environ.get("CONDA_OFFLINE")
    os.environ.update({"CONDA_OFFLINE": "true"} if wanted else {})
    try:
        yield
    finally:
        os.environ.pop("CONDA_OFFLINE", None)
        os.environ.update({"CONDA_OFFLINE": before} if before else {})


def _refuse_empty(words: Sequence[str]) -> None:
    """`--against "$UNSET"` must not pass for a run without that check."""
    for word, following in pairwise([*words, "."]):
        name, equals, value = word.partition("=")
        if word.startswith("-") and word != "--" and not (value if equals else following).strip():
            raise InputError(f"{name} is given an empty value; give it one, or leave it out")


def _run(
    command: str, format: str, verbose: bool, operands: Sequence[object] = (), **options: object
) -> Report | str:
    run = getattr(sys.modules[f"hetval.cli.{command}"], "run", None)
    call = functools.partial(run, format) if run else getattr(hetval, command)
    try:
        result: Report | str = call(*operands, **options)
    except UnavailableError as error:
        return Report.incomplete(command, "everything", error)
    return result


def _waivers(report: Report) -> Report:
    from hetval.findings.waivers import suggested_waivers

    lines = [f"  - {waiver}" for waiver in distinct(suggested_waivers(report))]
    return (
        Report.saying("To accept an error, add to `waivers:` in hetval.yaml:", *lines)
        if lines
        else Report()
    )


def _print(text: str, format: str, status: int) -> int:
    """The exit status, which is no pass if the report was lost."""
    # Text is for this terminal; the other formats are UTF-8 by their own rules.
    encoding = sys.stdout.encoding if format == "text" else "utf-8"
    try:
        sys.stdout.flush()
        # File names need not be valid UTF-8.
        sys.stdout.buffer.write(
            f"{_for_a_log(text, format)}\n".encode(encoding, "backslashreplace")
        )
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):  # `| head` must not change the exit status
            say(f"hetval: the report could not be written: {error.strerror}")
            return status or EXIT_STATUS["incomplete"]
    return status


def _for_a_log(text: str, format: str) -> str:
    """The same in the format's own escapes, with no command for a CI runner."""
    if format in ("text", "markdown"):
        return inert(text)
    sharp, colon = ("\\u0023", ":") if format in ("json", "sarif") else ("&#35;", "&#58;")
    text = re.sub(r"#(?=#(vso)?\[)", lambda _: sharp, text)
    return re.sub(r"(?m)^([^\S\n]*):(?=:)", lambda found: found[1] + colon, text)


class _Parser(argparse.ArgumentParser):
    """Its messages quote the command line, which may hold a login."""

    def error(self, message: str) -> NoReturn:
        super().error(inert(redact(message)))


class _Version(argparse.Action):
    """`--version`, without the cost of reading package metadata on every start."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"hetval {version('hetval')}")
        parser.exit()


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="hetval",
        formatter_class=_WHILE_BUILDING,
        description="Check CUDA, MPI and Fortran packages before they are published.",
        epilog="Example: hetval check 'hdf5=*=mpi_mpich*'. "
        "Exit status: 0 pass, 1 fail, 2 bad usage or input, 3 incomplete.",
    )
    parser.add_argument(
        "--version",
        action=_Version,
        nargs=0,
        default=argparse.SUPPRESS,
        help="show the version and exit",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in [chosen] if chosen in COMMANDS else COMMANDS:
        summary = COMMANDS[name]
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary}.",
            formatter_class=_WHILE_BUILDING,
        )
        if name == chosen:
            module = importlib.import_module(f"hetval.cli.{name}")
            module.add_arguments(command)
            formats = getattr(module, "FORMATS", FORMATS)
            command.add_argument("--format", choices=formats, default="text", help="default: text")
            if name not in _WITHOUT_CHANNELS:
                command.add_argument(
                    "--offline", action="store_true", help="take from channels only what is cached"
                )
            waiving = "" if name in _WITHOUT_POLICY else ", and how to waive each error"
            command.add_argument(
                "--verbose", action="store_true", help=f"also show what was excused{waiving}"
            )
            command.epilog = "examples:\n" + "\n".join(f"  {line}" for line in module.EXAMPLES)
        command.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.formatter_class = argparse.HelpFormatter
    return parser
