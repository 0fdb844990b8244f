"""Random graphs of libraries, programs, plugins and extensions. ld.so judges `hetval.check`.

Each file that nothing needs is used as it is meant to be: a program is started, a plugin is opened
by its host, an extension is imported, and a library is linked. Each use that fails must have a
finding in something that it loads, however the names are spelled, and each error must lie in a use
that fails.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import hetval
from hetval.groups import reachable
from tests.support.generated.graphs.build import build, path_of, soname
from tests.support.generated.graphs.draw import draw_graph, rename

DISAGREES = "disagrees"


class Outcome(NamedTuple):
    kind: str  # that, `works`, or the mildest finding by which a failure was told
    line: str = ""


def outcome(seed: int, folder: Path) -> Outcome:
    """Build a graph in the folder and judge it; if it fails, again under other names."""
    nodes = draw_graph(seed)
    found = _judge(nodes, build(nodes, folder / "plain"))
    if found.kind in ("error", "warning"):
        rename(nodes, seed)
        words = [word for node in nodes for word in (soname(node), "plugin_start")]
        renamed = _judge(nodes, build(nodes, folder / "renamed", words), errors_too=False)
        if renamed.kind == DISAGREES:
            return Outcome(DISAGREES, f"once renamed, {renamed.line}")
    return found


def _judge(nodes, root, errors_too=True):
    shipped = [node for node in nodes if node.shipped]
    needed = {other for node in shipped for other in node.needs}
    failing = {
        node: why for node in shipped if node not in needed and (why := _use(node, nodes, root))
    }
    report = hetval.check(root)
    blamed = [(item, {item.subject, *item.files}) for item in report.findings]
    told = set()
    for node, why in failing.items():
        files = _files(node, nodes)
        severities = {item.severity for item, subjects in blamed if subjects & files} - {"note"}
        if not severities:
            return Outcome(DISAGREES, f"nothing is said of {path_of(node)}: {why}")
        told.add(min(severities))
    broken = {file for node in failing for file in _files(node, nodes)}
    for item, subjects in blamed if errors_too else ():
        if item.severity == "error" and subjects - broken:
            file = min(subjects - broken)
            return Outcome(DISAGREES, f"each use of {file} works, but: {item.message}")
    return Outcome(max(told, default="works"))


def _files(node, nodes):
    """All that a use of it loads, by each of its names."""
    starts = [node, *(other for other in nodes if (node.role, other.role) == ("plugin", "host"))]
    loaded = reachable(starts, lambda one: one.needs if one.shipped else ())
    return {name for one in loaded for name in (path_of(one), f"{one.folder}/{soname(one)}")}


def _use(node, nodes, root):
    """Why it fails, if it does."""
    file = root / node.folder / soname(node)
    hosts = [root / path_of(host) for host in nodes if host.role == "host"]
    if node.role == "plugin":
        return _run([hosts[0], file])
    if node.role == "extension":
        return _run([sys.executable, "-S", "-B", "-c", f"import {node.name}"], cwd=file.parent)
    return _run(["/bin/true"], LD_PRELOAD=str(file)) if node.role == "library" else _run([file])


def _run(command, cwd=None, **settings):
    environment = {"PATH": os.defpath, "LD_BIND_NOW": "1", **settings}
    ran = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    failed = ran.returncode or "cannot be preloaded" in ran.stderr
    return (ran.stderr.strip().rpartition("\n")[2] or f"status {ran.returncode}") if failed else ""
