"""The first bytes of each format. They stand apart so that a reader is imported only for use."""

ELF = b"\x7fELF"
ARCHIVE, THIN_ARCHIVE = b"!<arch>\n", b"!<thin>\n"
FAT, FAT_64 = b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf"
# Byte order, and whether it is 64-bit.
MACHO = {
    b"\xcf\xfa\xed\xfe": ("<", True),
    b"\xce\xfa\xed\xfe": ("<", False),
    b"\xfe\xed\xfa\xcf": (">", True),
    b"\xfe\xed\xfa\xce": (">", False),
}
DEB, RPM = b"!<arch>\ndebian-binary", b"\xed\xab\xee\xdb"
BUNDLE, PACKED_BUNDLE = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
ALL = (ELF, ARCHIVE, THIN_ARCHIVE, FAT, FAT_64, *MACHO)


def is_bundle(start: bytes) -> bool:
    """Whether 24 bytes start an offload bundle. A packed one goes on with two small numbers."""
    is_packed = start.startswith(PACKED_BUNDLE) and start[5:8] in (b"\0\0\0", b"\0\1\0")
    return is_packed or start == BUNDLE
