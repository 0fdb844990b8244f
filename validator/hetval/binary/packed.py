"""Archives that may hold binaries, and that are not read."""

from pathlib import Path

from hetval.binary import magic
from hetval.model.devfiles import Packed

_BY_START = {
    magic.DEB: Packed("a Debian package", "dpkg-deb -x FILE FOLDER", True),
    magic.RPM: Packed("an RPM package", "rpm2cpio FILE | cpio -idm", True),
    b"PK\x03\x04": Packed("a zip archive", "unzip FILE"),
    **dict.fromkeys(
        (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"),
        Packed("a compressed archive", "tar -xf FILE"),
    ),
}
# In a folder, only files with these endings are looked into.
ENDINGS = (
    *(".deb", ".udeb", ".ddeb", ".ipk", ".rpm", ".whl", ".conda", ".zip", ".tgz"),
    *(".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst"),
)


def packed(path: Path) -> Packed | None:
    """What kind of archive a regular file is, if any."""
    with path.open("rb") as file:
        start = file.read(len(magic.DEB))
    return next((kind for mark, kind in _BY_START.items() if start.startswith(mark)), None)
