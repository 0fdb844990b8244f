"""From Spack's names for things to the specs that they stand for.

Spack is started only to learn where its stores are, or to match a spec in its syntax.
"""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from hetval.ecosystems.base import Parts
from hetval.ecosystems.spack.folders import DATABASE, LOCK_FILE, OWN_FOLDER, Contents, contents_of
from hetval.ecosystems.spack.installed import Installed, in_prefix, in_store, specs_in
from hetval.ecosystems.spack.prefix import Node, Prefixes, closure, reading
from hetval.ecosystems.spack.store import store_around
from hetval.ecosystems.spack.views import linked_prefixes, read_view
from hetval.errors import InputError, ToolError, UnavailableError
from hetval.files import file_url_path
from hetval.groups import distinct

_QUERY = Path(__file__).with_name("query.py")
_MINUTES = 15  # Spack's first start fetches and indexes its recipes
_PLAIN = re.compile(r"(?P<name>[a-z0-9][a-z0-9-]*)?(?:@=?[\w.-]+(?=/))?(?:/(?P<hash>[a-z2-7]+))?")


@contextmanager
def matching(text: str, spec: str, channels: Sequence[str]) -> Iterator[Parts]:
    """As `spack find SPEC` lists them, or those in the stores and build caches of `channels`."""
    with ExitStack() as stack:
        if channels:
            specs = _matching_among(_offered(channels, stack), spec)
            where = f"in {', '.join(channels)}"
        else:
            specs, where = _matching_installed(spec)
        if not specs:
            raise InputError(f"{text!r} matches nothing that is {where}; externals are left out")
        yield _parts(specs, f"Took {text} for {_count(specs)} {where}.")


@contextmanager
def in_folder(text: str, found: Contents, channels: Sequence[str]) -> Iterator[Parts]:
    """All the specs in a folder, with those of its spack.lock."""
    prefixes, others = Prefixes(), list(found.others)
    with ExitStack() as stack:
        specs = [spec for top in found.collections for spec in stack.enter_context(specs_in(top))]
        specs += [in_prefix(prefix, prefixes) for prefix in found.prefixes]
        for view in found.views:
            linked, unowned = read_view(view, prefixes)
            specs, others = specs + linked, others + unowned
        if (lock := Path(text, LOCK_FILE)).is_file():
            specs += _locked(lock, [*specs, *_offered(channels, stack)], elsewhere=not channels)
        yield _parts(specs, f"Found {_count(specs)} of Spack's in {text}.")._replace(others=others)


@contextmanager
def in_lock_file(lock: Path, channels: Sequence[str]) -> Iterator[Parts]:
    """An environment's roots, and all that they need at run time."""
    with ExitStack() as stack:
        specs = _locked(lock, _offered(channels, stack), elsewhere=not channels)
        yield _parts(specs, f"Found {_count(specs)} in {lock}.")


def own_stores() -> list[str]:
    """The user's store and its upstreams."""
    active = Path(folder) if (folder := os.environ.get("SPACK_ENV")) else None
    return list(_ask("", environment=active)["stores"])


def _parts(specs: Sequence[Installed], summary: str) -> Parts:
    by_name = sorted(specs, key=lambda spec: spec.label)
    return Parts({spec.label: spec.target for spec in by_name}, summary)


def _count(specs: Sequence[Installed]) -> str:
    count = len({spec.label for spec in specs})
    return f"{count:,} spec{'s' * (count != 1)}"


def _offered(channels: Sequence[str], stack: ExitStack) -> list[Installed]:
    folders = (file_url_path(channel) or Path(channel) for channel in channels)
    specs = [spec for folder in folders for spec in stack.enter_context(specs_in(folder))]
    return list({spec.label: spec for spec in reversed(specs)}.values())  # the first is best


def _matching_among(specs: list[Installed], wanted: str) -> list[Installed]:
    """A hash or a package's name needs no Spack."""
    if plain := _PLAIN.fullmatch(wanted):
        named = [spec for spec in specs if plain["name"] in (None, spec.node["name"])]
        found = [spec for spec in named if spec.node["hash"].startswith(plain["hash"] or "")]
        if found or not shutil.which("spack"):  # it may be a virtual's name
            return found
    hashes = _ask(wanted, files=[str(spec.file) for spec in specs if spec.file.is_file()])
    return [spec for spec in specs if spec.node["hash"] in hashes["matches"]]


def _matching_installed(wanted: str) -> tuple[list[Installed], str]:
    active = Path(folder) if (folder := os.environ.get("SPACK_ENV")) else None
    answer = _ask(wanted, environment=active)
    specs = _in_stores(answer["stores"])
    specs = [spec for spec in specs if not wanted or spec.node["hash"] in answer["matches"]]
    if not active:
        return specs, "installed"
    locked = _read_lock(active / LOCK_FILE)[0] if (active / LOCK_FILE).is_file() else {}
    return [s for s in specs if s.node["hash"] in locked], f"installed in the environment {active}"


def _in_stores(stores: Sequence[str | Path]) -> list[Installed]:
    """A store and its upstreams. Spack makes a store's database with its first install."""
    prefixes, used = Prefixes(), [Path(one) for one in stores if Path(one, DATABASE).is_file()]
    for store in used:
        prefixes.add_store(store)
    return list({s.label: s for one in reversed(used) for s in in_store(one, prefixes)}.values())


def _locked(lock: Path, known: list[Installed], *, elsewhere: bool) -> list[Installed]:
    """Each spec is among the `known`, or `elsewhere`: behind the view, or where Spack says."""
    nodes, wanted = _read_lock(lock)
    found = {spec.node["hash"]: spec for spec in known}
    why = "none of the given stores and build caches has it"
    for stores in _stores_of(lock) if elsewhere else ():
        found = {spec.node["hash"]: spec for spec in _in_stores(stores)} | found
        why = "it is not installed"
        why += "" if shutil.which("spack") else ", or only Spack, which is not on PATH, knows where"
        if found.keys() >= set(wanted):
            break
    return [found.get(key) or Installed(nodes[key], lock, partial(_refuse, why)) for key in wanted]


def _stores_of(lock: Path) -> Iterator[Sequence[str | Path]]:
    view = lock.with_name(OWN_FOLDER) / "view"
    views = contents_of(view).views if view.is_dir() else []
    yield distinct(filter(None, (store_around(p) for one in views for p in linked_prefixes(one))))
    if shutil.which("spack"):
        yield _ask("", environment=lock.parent)["stores"]


def _refuse(why: str) -> NoReturn:
    raise UnavailableError(why)


def _read_lock(lock: Path) -> tuple[dict[str, Node], list[str]]:
    """Its nodes, and the hashes that its roots need at run time, without the externals."""
    nodes, roots = dict[str, Node](), list[str]()
    with reading(lock):
        environments = [json.loads(lock.read_bytes())]
        for one in environments:
            nodes |= {key: {**node, "hash": key} for key, node in one["concrete_specs"].items()}
            roots += [root["hash"] for root in one["roots"]]
            environments += one.get("include_concrete", {}).values()
        needed = distinct(*(closure(nodes, root) for root in roots))
        named = (key for key in needed if nodes[key]["name"] and nodes[key]["version"])
        return nodes, [key for key in named if not nodes[key].get("external")]


def _ask(spec: str, files: list[str] | None = None, environment: Path | None = None) -> Any:
    from hetval.ecosystems.spack.tool import run_spack, spack_error

    is_described = environment and (environment / "spack.yaml").is_file()
    manifest = environment.absolute() / "spack.yaml" if environment and is_described else None
    with tempfile.TemporaryDirectory(prefix="hetval-") as folder:
        request, log = Path(folder, "request.json"), Path(folder, "log")
        request.write_text(json.dumps({"spec": spec, "files": files}), encoding="utf-8")
        try:
            run_spack(["python", _QUERY, request], {}, log, minutes=_MINUTES, manifest=manifest)
        except ToolError as error:
            why = spack_error(log) or error
            raise InputError(f"Spack could not look for {spec or 'specs'}: {why}") from error
        return json.loads(request.read_bytes())
