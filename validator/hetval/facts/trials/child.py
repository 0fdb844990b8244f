"""Import or open one file, and write down what happened. The package's own Python runs this.

Arguments: the result's file, the library, and for an import its module and the folders to search.
It loads no extension of its own beforehand, so that none lends the library anything.
"""

import os
import sys


def _bind_now(library: str) -> None:
    """A package may have asked for lazy binding, which would hide an undefined function."""

    def hook(event: str, arguments: "tuple[object, ...]") -> None:
        if event == "import" and arguments[1] and os.path.realpath(str(arguments[1])) == library:
            sys.setdlopenflags(sys.getdlopenflags() & ~os.RTLD_LAZY | os.RTLD_NOW)

    getattr(sys, "addaudithook", lambda hook: None)(hook)  # since Python 3.8


def main(result: str, library: str, module: str = "", *folders: str) -> None:
    """Write three lines, then the process's memory map."""
    in_package, failure, lacking = False, "", ""
    sys.argv[1:] = []
    try:
        if module:
            _bind_now(library)
            sys.path[:0] = [folder for folder in folders if folder not in sys.path]
            __import__(module.partition(".")[0])
            in_package = True
            __import__(module)
        else:
            __import__("ctypes").CDLL(library, os.RTLD_NOW)
    except BaseException as error:
        cause = error.__cause__ or error.__context__
        texts = (f"{type(e).__name__}: {e}" for e in (cause, error) if e is not None)
        failure = "\t".join(" ".join(text.split())[-600:] for text in texts)
        lacking = error.name or "" if isinstance(error, ModuleNotFoundError) else ""
    with open("/proc/self/maps", "rb") as maps, open(result, "wb") as file:
        head = f"{failure}\n{lacking}\n{'yes' * in_package}\n"
        file.write(head.encode(errors="backslashreplace") + maps.read())
    os._exit(0)  # the package's threads and exit handlers are no part of loading


if __name__ == "__main__":
    main(*sys.argv[1:])
