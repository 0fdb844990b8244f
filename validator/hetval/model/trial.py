"""What the real loader made of a file."""

from typing import Literal, NamedTuple

from hetval import patterns

# `link` loads a library into a program at its start. `trace` binds symbols and runs nothing.
Method = Literal["import", "link", "dlopen", "trace"]
REAL_LOADER = "the real loader"  # what is unchecked if a file could not be tried

# From glibc's elf/dl-load.c, dl-lookup.c and dl-version.c.
COMPLAINT = patterns.lazy(
    r"undefined symbol: ([^\s,]+)|symbol (\S+) version \S+ not defined|version `(\S+)' not found"
    r"|([^\s:]+)(?:: cannot open shared object file| => not found|: file too short|: invalid ELF)"
)


class Trial(NamedTuple):
    """One attempt to load a file, in a process of its own."""

    method: Method
    loaded: bool
    said: tuple[str, ...] = ()  # the last lines of a failure
    ended: str = ""  # how the process did, if it never got to say
    files: frozenset[str] = frozenset()  # all that the process had mapped
    lacks_module: str = ""  # the Python module that was not found
    in_package: bool = False  # its top-level package could be imported
    had_gpu: bool = False
    traced: str = ""  # all that the loader objects to, for it stops at the first

    def complaints(self, traced: bool = False) -> set[str]:
        """The libraries, symbols and versions that the loader did not find."""
        text = "\n".join((*self.said, self.traced if traced else ""))
        return {name for names in COMPLAINT.findall(text) for name in names if name}
