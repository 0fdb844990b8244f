"""Solve and install conda environments with rattler."""

import re
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import rattler
from filelock import FileLock
from rattler import GenericVirtualPackage, MatchSpec, RepoDataRecord, exceptions

from hetval.cache import cache_dir
from hetval.ecosystems.conda.condarc import CONDA_FORGE, channel_urls, default_channels
from hetval.ecosystems.conda.network import Network, file_in
from hetval.ecosystems.conda.waiting import wait_for
from hetval.errors import InputError, UnavailableError, UnsolvableError
from hetval.files import digest, file_url_path
from hetval.groups import distinct
from hetval.progress import activity

PLATFORM = str(rattler.Subdir.current())

# Newer than any real system, so that a solution does not depend on the machine that asks.
NEWEST = "999"
_SYSTEMS: Mapping[str, Mapping[str, str | None]] = {
    "linux": {"__unix": "0", "__linux": NEWEST, "__glibc": "2.999", "__cuda": NEWEST},
    "osx": {"__unix": "0", "__osx": NEWEST},
    "win": {"__win": NEWEST, "__cuda": NEWEST},
}
CAPABILITIES = [f"{major}.{minor}" for major in range(15, 2, -1) for minor in range(9, -1, -1)]
_NO_PACKAGE = MatchSpec("__none")
_NO_JSON = re.compile(r"EOF while parsing a value at line [12] column 0")
_Answer = TypeVar("_Answer")


def match_spec(text: str) -> MatchSpec:
    """Parse a spec as conda does."""
    try:
        return MatchSpec(text)
    except (exceptions.InvalidMatchSpecError, exceptions.PackageNameMatcherParseError) as error:
        raise InputError(f"{text!r} is not a conda spec: {error}") from error


class _Offered:
    """Records in the form of a channel."""

    def __init__(self, records: Sequence[RepoDataRecord]) -> None:
        self._records = records

    async def fetch_package_records(
        self, platform: rattler.Subdir, name: rattler.PackageName
    ) -> list[RepoDataRecord]:
        return [r for r in self._records if r.name == name and r.subdir == str(platform)]

    def package_names(self, platform: rattler.Subdir) -> list[str]:
        return [r.name.normalized for r in self._records if r.subdir == str(platform)]


class _PartlyEmpty:
    """A channel without those of its indexes that are empty files, which rattler refuses."""

    def __init__(self, gateway: rattler.Gateway, url: str, empty: Collection[str]) -> None:
        self._gateway, self._url, self._empty = gateway, url, empty

    async def fetch_package_records(
        self, platform: rattler.Subdir, name: rattler.PackageName
    ) -> list[RepoDataRecord]:
        if str(platform) in self._empty:
            return []
        found = await self._gateway.query([self._url], [platform], [name.normalized], False)
        return [record for records in found for record in records]

    def package_names(self, platform: rattler.Subdir) -> list[str]:
        return []  # asked only for a spec with a pattern as its name


class Solver:
    """Answers from a fixed list of channels, in strict priority. Repodata is read once."""

    def __init__(self, channels: Iterable[str] = (), platform: str = PLATFORM):
        self.channels = channel_urls(tuple(channels) or default_channels())
        self.platform = platform
        self._subdirs = [rattler.Subdir(platform), rattler.Subdir("noarch")]
        self._network = Network()
        self._empty: dict[str, list[str]] = {}  # by channel, the subdirs whose index is empty

    def solve(
        self,
        specs: Iterable[str],
        *,
        system: Mapping[str, str | None] | None = None,
        extra: Sequence[RepoDataRecord] = (),
        oldest: bool = False,
        with_pip: bool = False,
    ) -> list[RepoDataRecord]:
        """The packages that `specs` install, sorted by name.

        `system` overrides virtual packages: `{"__cuda": None}` is a machine without a driver.
        `extra` is a channel of highest priority. `oldest` prefers the oldest version of each
        package that `specs` name. `with_pip` makes python bring pip, as conda does.
        """
        wanted = [match_spec(spec) for spec in specs]
        try:
            records = self._ask(
                lambda gateway, sources: rattler.solve(
                    [_Offered(extra), *sources] if extra else sources,
                    wanted,
                    gateway=gateway,
                    platforms=self._subdirs,
                    virtual_packages=self._virtual_packages(system or {}),
                    strategy="lowest-direct" if oldest else "highest",
                    add_pip_as_python_dependency=with_pip,
                )
            )
        except exceptions.SolverError as error:
            raise UnsolvableError(str(error).strip()) from error
        return sorted(records, key=lambda record: record.name.normalized)

    def search(self, spec: str) -> list[RepoDataRecord]:
        """Every published build that matches, oldest first."""
        query = self._subdirs, [match_spec(spec)], False
        found = self._ask(lambda gateway, sources: gateway.query(sources, *query))
        return sorted(record for records in found for record in records)

    def dependants(self, name: str) -> list[RepoDataRecord]:
        """Every published build that depends on a package."""
        found = self._ask(lambda gateway, sources: gateway.who_needs(sources, self._subdirs, name))
        return list({one.record.url: one.record for one in found if one.kind == "depends"}.values())

    def _ask(self, question: Callable[[rattler.Gateway, list[Any]], Awaitable[_Answer]]) -> _Answer:
        def of_all(gateway: rattler.Gateway) -> Awaitable[_Answer]:
            empty = ((url, self._empty.get(url)) for url in self.channels)
            return question(gateway, [_PartlyEmpty(gateway, u, e) if e else u for u, e in empty])

        try:
            return self._network.ask(of_all)
        except UnavailableError as error:
            if not _NO_JSON.search(str(error)):
                raise
        for url in self.channels:
            self._empty[url] = [str(one) for one in self._subdirs if self._is_empty(url, one)]
        return self._network.ask(of_all)

    def _is_empty(self, url: str, subdir: rattler.Subdir) -> bool:
        try:
            self._network.ask(lambda gateway: gateway.query([url], [subdir], [_NO_PACKAGE], False))
        except UnavailableError as error:
            return bool(_NO_JSON.search(str(error)))
        return False

    def _virtual_packages(self, system: Mapping[str, str | None]) -> list[GenericVirtualPackage]:
        family, _, machine = self.platform.partition("-")
        versions = {**_SYSTEMS.get(family, {"__unix": "0"}), **system}
        processor = versions.pop("__archspec", None) or (
            "x86_64_v4" if machine == "64" else machine
        )
        packages = [(name, version, "0") for name, version in versions.items() if version]
        packages.append(("__archspec", "1", processor))
        if versions.get("__cuda"):  # with whichever GPU the packages ask for
            packages += [("__cuda_arch", capability, "0") for capability in CAPABILITIES]
        return [
            GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString(build)
            )
            for name, version, build in packages
        ]


def install(
    records: Sequence[RepoDataRecord], prefix: Path, platform: str = PLATFORM, verify: bool = False
) -> None:
    """Link exactly these packages into `prefix`. No script of theirs is run.

    Local files are unpacked afresh, so the prefix holds their bytes whatever the cache holds.
    With `verify`, cached packages are hashed, and fetched again if they are damaged.
    """
    with tempfile.TemporaryDirectory(dir=cache_dir("work")) as folder:
        scratch = Path(folder)
        absent = _absent(records)
        while True:
            Network().download({file_in(scratch, record): record for record in absent})
            try:
                with activity(f"installing {len(records)} packages"):
                    return _link(records, prefix, platform, verify, scratch)
            except (exceptions.InstallerError, exceptions.IoError) as error:
                # For a damaged one, rattler looked for a file that was not downloaded.
                remote = (r for r in records if not local_file(r) and r.file_name in str(error))
                if not (absent := [r for r in remote if not file_in(scratch, r).exists()]):
                    raise _unavailable("packages could not be installed", error) from error


def _link(
    records: Sequence[RepoDataRecord], prefix: Path, platform: str, verify: bool, downloads: Path
) -> None:
    """rattler gets files alone: a download of its own could be neither watched nor stopped."""
    mode = rattler.ValidationMode.full() if verify else rattler.ValidationMode.skip()
    # rattler locks the first layer, and knows a package in a layer only by its name.
    layers = [rattler.PackageCacheLayer(cache_dir("packages")).with_filter(_NO_PACKAGE)]
    files = []
    for record in records:
        home = downloads if local_file(record) else unpacked(record).parent
        home.mkdir(exist_ok=True)
        layer = rattler.PackageCacheLayer(home).with_validation_mode(mode)
        layers.append(layer.with_filter(MatchSpec(record.name.normalized)))
        place = record.file_name, file_in(downloads, record).as_uri(), record.channel or ""
        files.append(record if local_file(record) else RepoDataRecord(record, *place))
    wait_for(
        rattler.install(
            files,
            prefix,
            package_cache=rattler.PackageCache.from_layers(layers),
            platform=rattler.Subdir(platform),
            execute_link_scripts=False,
            show_progress=False,
        )
    )


def _absent(records: Sequence[RepoDataRecord]) -> list[RepoDataRecord]:
    return [r for r in records if not (local_file(r) or (unpacked(r) / "info").is_dir())]


def fetch(records: Sequence[RepoDataRecord]) -> None:
    """Make sure that each record of one solution is `unpacked`, unless it is a local file."""
    if wanted := _absent(records):
        # rattler caches only what it installs, and installs no noarch module without a Python.
        pythons = [r for r in records if r.name.normalized == "python" and r not in wanted]
        with tempfile.TemporaryDirectory(dir=cache_dir("work")) as prefix:
            try:
                install([*wanted, *pythons], Path(prefix))
            except UnavailableError:
                if _absent(records):
                    raise


def unpacked(record: RepoDataRecord) -> Path:
    """The folder in which a package is cached, under its checksum."""
    checksum = record.sha256 or record.md5
    home = cache_dir("packages") / (checksum.hex() if checksum else digest(record.url))
    return home / f"{record.name.normalized}-{record.version}-{record.build}"


def local_file(record: RepoDataRecord) -> Path | None:
    """The package's file, if it comes from a folder rather than a server."""
    return file_url_path(record.url)


def tool_environment(name: str, specs: Sequence[str], channels: Sequence[str] = ()) -> Path:
    """The prefix of an environment, installed into the cache on first use."""
    prefix = cache_dir("tools").resolve() / name  # its scripts will hold this path
    done = prefix / ".complete"
    wanted = "\n".join(specs)
    with FileLock(f"{prefix}.lock"):
        if not done.exists() or done.read_text() != wanted:
            shutil.rmtree(prefix, ignore_errors=True)
            install(_solve_tool(name, specs, channels), prefix)
            done.write_text(wanted)
    return prefix


def _solve_tool(name: str, specs: Sequence[str], channels: Sequence[str]) -> list[RepoDataRecord]:
    """From the user's channels, which may be all that a site can reach, or else conda-forge."""
    for choice in distinct(filter(None, (tuple(channels), default_channels(), (CONDA_FORGE,)))):
        try:
            return Solver(choice).solve(specs, system=this_machine())
        except UnsolvableError as error:
            failure = error
    raise _unavailable(f"{name} could not be installed", failure)


def pretended_gpu(records: Sequence[RepoDataRecord], cuda: str) -> dict[str, str]:
    """The variables that give a builder the driver and the GPU that these packages ask for."""
    specs = [spec for record in records for spec in record.depends if spec.startswith("__cuda")]
    pretend = {"CONDA_OVERRIDE_CUDA": cuda if cuda != "none" else NEWEST if specs else ""}
    if wanted := [match_spec(spec) for spec in specs if spec.startswith("__cuda_arch")]:
        build = rattler.BuildString("0")
        gpus = (rattler.PackageRecord("__cuda_arch", v, build, 0, "noarch") for v in CAPABILITIES)
        fit = (str(gpu.version) for gpu in gpus if all(spec.matches(gpu) for spec in wanted))
        pretend["CONDA_OVERRIDE_CUDA_ARCH"] = next(fit, "")
    return pretend


def this_machine() -> dict[str, str | None]:
    """The system versions that decide what can run here. The CUDA driver is taken as given."""
    detected = (package.into_generic() for package in rattler.VirtualPackage.detect())
    return {
        name: str(package.build_string if name == "__archspec" else package.version)
        for package in detected
        if (name := package.name.normalized) in ("__glibc", "__linux", "__osx", "__archspec")
    }


def _unavailable(what: str, error: Exception) -> UnavailableError:
    reason = str(error).strip().replace("\nCaused by:", ":")
    return UnavailableError(f"{what}: {reason}")
