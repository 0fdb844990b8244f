"""The GPU code of every vendor in a binary."""

from hetval.binary import magic
from hetval.binary.gpu import bundle, fatbin
from hetval.binary.mapped import holds, mapped
from hetval.model.binary import Binary
from hetval.model.gpu import Fatbin

_MARKS = (b"fatbin\0", b"amdgcn-amd-")


def kernels(binary: Binary) -> tuple[Fatbin, ...]:
    """Each source file that kernels come from, with the images that a driver can choose from."""
    # A search of an archive costs less than reading its thousands of members.
    if binary.kind == "archive" and not _may_hold_kernels(binary):
        return ()
    return (*fatbin.loadable(binary), *bundle.loadable(binary))


def _may_hold_kernels(archive: Binary) -> bool:
    is_thin = mapped(archive.path, 0, len(magic.THIN_ARCHIVE)) == magic.THIN_ARCHIVE
    return is_thin or holds(archive.path, *_MARKS)
