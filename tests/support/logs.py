"""Logs for the tests: made by real tools, and dressed as people pass them on."""

import gzip
import html
import io
import textwrap

from hetval import ecosystems
from hetval.analysis.logs.case import Case
from hetval.logs.read import read_log
from hetval.rules.build.causes import explain
from tests.support.toolchains import toolchain


def report_of(log, packager="none"):
    data = log if isinstance(log, bytes) else log.encode()
    return explain(
        Case(
            read_log(io.BufferedReader(io.BytesIO(data)), "build.log"),
            ecosystems.named(packager).packager,
        )
    )


def words(finding):
    """All that a finding says, as a record or as JSON."""
    item = finding if isinstance(finding, dict) else vars(finding)
    return "\n".join([item["subject"], item["message"], *item["evidence"], item["fix"]])


class Build:
    """A folder of sources, and a toolchain to run in it."""

    def __init__(self, folder, tools, files):
        self.folder = folder
        self.tools = toolchain(tools)
        for name, text in files.items():
            (folder / name).write_text(textwrap.dedent(text))

    @property
    def cuda(self):
        return self.tools.prefix / "targets/x86_64-linux"

    def run(self, command, check=True):
        env = {"LC_ALL": "C.UTF-8"}
        if "$CUDA" in command or "$PREFIX" in command:
            env.update(CUDA=str(self.cuda), PREFIX=str(self.tools.prefix))
        return self.tools.run(command, cwd=self.folder, check=check, env=env)

    def log(self, command, fails=True):
        """Run a command that must fail, or must not, and give the path of its output."""
        result = self.run(command, check=False)
        assert (result.returncode != 0) == fails, result.stdout
        path = self.folder / "build.log"
        path.write_text(result.stdout)
        return path


def _prefixed(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(keepends=True))


def _mailed(text, width=68, mark="> "):
    lines = [
        part
        for line in text.splitlines()
        for part in textwrap.wrap(
            line.strip(), width, break_long_words=False, break_on_hyphens=False
        )
    ]
    body = "".join(f"{mark}{line}\n" for line in lines)
    return (
        f"Bonjour, j'ai cette erreur. C'est l'underscore, non ?\n\n{body}\nThanks, it's urgent.\n"
    )


DRESSES = {
    "crlf and bom": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "timestamps": _prefixed("2026-03-01T10:15:30.1234567Z "),
    "rattler-build": _prefixed(" │ │ "),
    "bars": _prefixed("| "),
    "docker": _prefixed("#12 34.56 "),
    "spack": _prefixed("  >> 1204    "),
    "colour": lambda text: text.replace("error", "\x1b[01;31m\x1b[Kerror\x1b[m\x1b[K"),
    "stray bytes": lambda text: b"\xff\xfe\x00\x80 junk\n" + text.encode() + b"\x00\xc3",
    "wrong encoding": lambda text: text.encode().decode("cp1252", errors="ignore"),
    "curly quotes": lambda text: text.replace("`", "\u2018").replace("'", "\u2019"),
    "mail": _mailed,
    "narrow reply": lambda text: _mailed(text, 40, ">> "),
    "forum": lambda text: _mailed(text, 50, ""),
    "initials": lambda text: _mailed(text, 60, "   AB> "),
    "bold": lambda text: "".join(f"> *{line}*\n" for line in _mailed(text, 60, "").splitlines()),
    "double spaced": lambda text: _mailed(text).replace("\n", "\n\n"),
    "web archive": lambda text: html.escape(_mailed(text)).replace("\n", "<br>\n"),
    "markdown": lambda text: text.replace("_", "\\_").replace("`", "\\`"),
    "after noise": lambda text: "g++ -Werror -c error.cpp -o error.o\n" * 2000 + text,
}
