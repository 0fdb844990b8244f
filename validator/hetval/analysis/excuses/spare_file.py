"""A wheel holds a file that can't be loaded, and that most of its users never load."""

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from hetval.analysis.excuses.optional_module import OPTIONAL_MODULE
from hetval.analysis.excuses.optional_plugin import OPTIONAL_PLUGIN
from hetval.analysis.excuses.preloaded import PRELOADED, opened_from_elsewhere
from hetval.analysis.loading import roles
from hetval.analysis.loading.plugins import Plugins
from hetval.analysis.loading.specs import spec_name
from hetval.analysis.python.startup import is_in_site
from hetval.analysis.python.uses import Uses
from hetval.groups import group
from hetval.knowledge import system
from hetval.knowledge.manylinux import is_everywhere
from hetval.knowledge.providers import library_stem, provider_of_symbol
from hetval.model.binary import Binary
from hetval.model.rule import Excuse, Fault, Result
from hetval.model.scene import Link, Scene
from hetval.model.target import Package

OTHER_BUILD = Excuse(
    "other-build",
    "A wheel has several builds of one module or library, as for each MPI, CUDA or torch. One of "
    "them works here, and its package doesn't import this one for sure. It remains a warning.",
    risk="it is one of several builds, and can't be loaded here; another can",
    fix="Nothing, if its package chooses the build that works.",
)

_VARIANT = re.compile(
    r"(?i)(?<![a-z])(cu(da)?|rocm|hip|xpu|[cg]pu|(py)?torch|pt|sm|avx|sse|(open|no|i)?mpi(ch|abi)?)"
    r"(?![a-z])[\d._]*|\d+"
)
_PLUGIN_FOLDER = re.compile(r"/[^/]*(plug-?in|module|driver|backend|provider|qml)s?/")
_LACKS = "it can't be loaded without further libraries; "
_MANY = 3
_Reason = tuple[Excuse, str]


def lower_spares(scene: Scene, results: Iterable[Result]) -> Iterator[Result]:
    """The same results. What a guess has left is one warning for each wheel and reason."""
    items = list(results)
    stopped = (f for f in items if isinstance(f, Fault) and f.stops_loading and _is_error(f))
    case = _Case(scene, {fault.finding.subject for fault in stopped})
    for item in items:
        process = scene.by_subject.get(item.finding.subject) if isinstance(item, Fault) else None
        if not (isinstance(item, Fault) and process and scene.owner(process.root)):
            yield item
            continue
        if (
            item.stops_loading
            and _is_error(item)
            and not (item.excused and item.excused.basis == "proof")
        ):
            item = case.lowered(item, process.root)
        if item.excused and item.cause:
            item = item._replace(cause=(scene.owner(process.root), item.finding.message))
        yield item


def _is_error(fault: Fault) -> bool:
    return fault.finding.severity == "error"


class _Case:
    def __init__(self, scene: Scene, broken: set[str]):
        self._scene, self._broken = scene, broken
        self._plugins, self._uses = Plugins(scene), Uses(scene)
        self._has_other_build = functools.cache(self._other_build_works)

    def lowered(self, fault: Fault, binary: Binary) -> Fault:
        """A library is spare if all that load it are."""
        scene, item = self._scene, fault.finding
        tops = self._plugins.tops[binary]
        is_shared = not tops or any(scene.owner(top) is not scene.owner(binary) for top in tops)
        files = [binary, *tops] if is_shared or roles.is_python_extension(binary) else tops
        reasons = [self._reason(file, fault) for file in files]
        if None in reasons or not reasons[0]:
            return fault
        excuse, why = reasons[0]
        if fault.excused and excuse is not OTHER_BUILD:
            return fault
        absent = self._absent(fault)
        is_lost = scene.by_subject[item.subject].missing
        line = f"{absent} is not found" if is_lost else f"this machine's {absent} won't do"
        fix = excuse.fix if excuse is OTHER_BUILD else scene.target.packager.say("optional")
        message = why if excuse is OTHER_BUILD else _LACKS + why
        owner = scene.owner(binary)
        line = line if absent else item.message
        if not absent and excuse is not OTHER_BUILD:
            message, fix, line = f"{item.message}; {why}", item.fix, "".join(item.evidence[:1])
        elif owner and owner.extras and excuse is not OTHER_BUILD:
            how = "Check it with" if scene.target.package else "If you use it, install"
            fix = f"{how} the extra that has them: {_offers(owner)}."
        finding = replace(item, message=message, evidence=(line,), fix=fix)
        return fault._replace(
            finding=finding, excused=excuse.grant(item.subject, item.rule, f"{line}; {why}")
        )

    def _reason(self, binary: Binary, fault: Fault) -> _Reason | None:
        owner = self._scene.owner(binary)
        if not owner or self._uses.is_imported_at_start(binary):
            return None
        if self._has_other_build(binary):
            return OTHER_BUILD, OTHER_BUILD.risk
        if self._uses.is_opened_at_start(binary):
            return None
        if absent := self._absent(fault):
            return self._without(binary, owner, absent)
        names = [part.name for part in fault.finding.parts]
        is_unknown = fault.finding.rule == "undefined-symbol" and not any(
            map(provider_of_symbol, names)
        )
        if is_unknown and self._is_hidden_module(binary, owner):
            return OPTIONAL_MODULE, "only another of its package's extensions can import it"
        if "because it is not linked" in fault.finding.message and self._is_unused(binary, owner):
            return OPTIONAL_PLUGIN, "nothing links it, and whatever opens it may have loaded those"
        return None

    def _is_unused(self, binary: Binary, owner: Package) -> bool:
        """A library that the import doesn't open, in a wheel that mostly works without it."""
        if binary.kind != "library" or roles.is_python_extension(binary):
            return False
        working = list(filter(self._works, self._by_owner[owner]))
        is_one_of_many = self._scene.target.is_environment and len(working) >= _MANY
        return is_one_of_many or any(map(roles.is_python_extension, working))

    def _without(self, binary: Binary, owner: Package, absent: str) -> _Reason | None:
        """Why it may lack a library that is nowhere here."""
        is_extension = roles.is_python_extension(binary)
        own = self._by_owner[owner]
        has_modules = any(map(roles.is_python_extension, own))
        if binary.kind == "executable":
            is_tool = has_modules and is_in_site(self._scene, binary)
            return (
                (OPTIONAL_PLUGIN, "it is a program among its package's files") if is_tool else None
            )
        if owner.extras:
            return OPTIONAL_MODULE if is_extension else OPTIONAL_PLUGIN, "an extra may bring them"
        if opened_from_elsewhere(self._scene, binary, absent):
            return PRELOADED, "its package may open them from the user's system"
        if is_extension:
            return None
        if self._uses.is_opened_at_start(binary, or_tried=True):
            return OPTIONAL_PLUGIN, "its package tries to open it, and may do without"
        has_opener = any(b is not binary and roles.opens_plugins(b) for b in own)
        is_plugin = not binary.path.name.startswith("lib") or _PLUGIN_FOLDER.search(
            self._scene.subject(binary)
        )
        if has_opener and (is_plugin or system.is_for_hardware(absent, cuda_too=False)):
            return OPTIONAL_PLUGIN, "it looks like a plugin, which is opened on demand"
        if has_modules and not self._uses.is_named(binary):
            return OPTIONAL_PLUGIN, "nothing in its package links it or names it"
        return None

    def _absent(self, fault: Fault) -> str:
        """The library that the fault is about, unless the environment has that."""
        process = self._scene.by_subject[fault.finding.subject]
        names = {part.name for part in fault.finding.parts}
        links = (link for link in process.missing if link.name in names and not link.path)
        if process.missing or roles.is_python_extension(process.root):
            return next((link.name for link in links if link.name not in self._sonames), "")
        return next((link.name for link in process.direct if self._is_machines(link)), "")

    def _is_machines(self, link: Link) -> bool:
        """Whether this machine happens to have it, perhaps in a release that won't do."""
        is_usual = system.is_glibc(link.name) or is_everywhere(link.name)
        return bool(link.found) and not is_usual and not self._scene.owner(link.path)

    def _is_hidden_module(self, binary: Binary, owner: Package) -> bool:
        """A private module that no source mentions, and that links no other wheel."""
        scene = self._scene
        loaded = scene.by_subject[scene.subject(binary)].loaded
        if not (roles.is_python_extension(binary) and binary.path.name.startswith("_")):
            return False
        if any(scene.owner(other) not in (None, owner) for other in loaded):
            return False
        working = filter(self._works, self._by_owner[owner])
        return any(map(roles.is_python_extension, working)) and not self._uses.is_mentioned(binary)

    def _other_build_works(self, binary: Binary) -> bool:
        scene, opened = self._scene, self._uses.is_opened_at_start
        family, build = _family(scene, binary)
        for other in self._by_owner[scene.owner(binary)]:
            theirs = _family(scene, other)
            is_twin = theirs[0] == family and theirs[1] != build and _is_alike(other, binary)
            if is_twin and self._works(other) and (opened(other) or not opened(binary)):
                return True
        return False

    def _works(self, binary: Binary) -> bool:
        process = self._scene.by_subject[self._scene.subject(binary)]
        return not process.missing and self._broken.isdisjoint(
            map(self._scene.subject, process.loaded)
        )

    @cached_property
    def _by_owner(self) -> dict[Package | None, list[Binary]]:
        return group((process.root for process in self._scene.processes), self._scene.owner)

    @cached_property
    def _sonames(self) -> set[str]:
        nearby = (*self._scene.binaries, *self._scene.surroundings())
        return {binary.name for binary in nearby if binary.kind == "library"}


def _family(scene: Scene, binary: Binary) -> tuple[str, list[str]]:
    """What the paths of one file's builds have in common, and what tells this one apart."""
    folder, _, name = scene.subject(binary).rpartition("/")
    stem, _, ending = (
        name.partition(".") if roles.is_python_extension(binary) else (library_stem(name), "", "")
    )
    path = f"{folder}/{stem}"
    return re.sub(r"[\W_]+", "", _VARIANT.sub("", path)), [
        ending,
        *(m[0] for m in _VARIANT.finditer(path)),
    ]


def _is_alike(one: Binary, other: Binary) -> bool:
    """Modules that differ only in a number, as `_fft2` and `_fft3` do, are not builds of one."""
    if roles.is_python_extension(one) != roles.is_python_extension(other):
        return False
    names = [binary.path.name.partition(".")[0] for binary in (one, other)]
    words = (match[0] for name in names for match in _VARIANT.finditer(name))
    if names[0] == names[1] or not all(map(str.isdigit, words)):
        return True
    shared = one.export_names & other.export_names
    return any(not name.startswith("_") or name.startswith("_Z") for name in shared)


def _offers(owner: Package) -> str:
    """Its extras as a user would ask for them, those that sound like libraries first."""
    extras = sorted(
        owner.extras,
        key=lambda extra: (
            not _VARIANT.search(" ".join([extra, *map(spec_name, owner.extras[extra])]))
        ),
    )
    return ", ".join(f"{owner.name}[{extra}]" for extra in extras[:4])
