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
ALL = (ELF, ARCHIVE, THIN_ARCHIVE, FAT, FAT_64, *MACHO)
