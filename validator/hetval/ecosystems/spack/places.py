"""The builds in a store or a build cache that the user names."""

from pathlib import Path

from hetval.ecosystems.spack import bundle
from hetval.ecosystems.spack.builds import Build, in_build_cache, in_store
from hetval.ecosystems.spack.store import store_at
from hetval.errors import InputError
from hetval.files import file_url_path

_OTHER_PACKAGES = ("*.spack", f"*{bundle.SUFFIX}", "*.spec.json*", "repodata.json", "layout.json")


def published_in(place: str) -> list[Build]:
    """A folder that is absent or holds no packages is a build cache before its first release."""
    folder = file_url_path(place) or Path(place)
    if not (folder.is_dir() or place.startswith(("/", ".", "file:"))):
        raise InputError(f"{place} is no folder; mount or copy a build cache that is on a server")
    if root := store_at(folder):
        return in_store(root)
    builds = in_build_cache(folder)
    patterns = (depth + name for depth in ("", "*/", "*/*/", "*/*/*/") for name in _OTHER_PACKAGES)
    strays = (f for one in patterns for f in folder.glob(one) if f != folder / bundle.LAYOUT)
    if not builds and (stray := next(strays, None)):
        raise InputError(
            f"{place} holds {stray.relative_to(folder)}, but is no build cache of Spack 1; name "
            "the folder that has v3/, or run `spack buildcache migrate` on an older one"
        )
    return builds
