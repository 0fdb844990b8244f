"""`wrong-platform`: a package holds binaries that its platform can't run."""

from collections.abc import Iterator

from hetval.analysis.platforms import misfits
from hetval.model.rule import Fault, Rule
from hetval.model.scene import Scene

WRONG_PLATFORM = Rule(
    "wrong-platform",
    "package",
    "A package holds binaries for another system or processor than its own",
    "The kernel, the loader and the linker refuse such a file. It is an error in `bin` and `lib`, "
    "for a Python extension, and below `lib` or `libexec` if the package has no binary for its own "
    "platform. Elsewhere, or under a name that spells out the other platform, it is a warning. A "
    "noarch package has no platform, so every binary counts. Not reported: a fat file with the "
    "right slice, GPU code, firmware, sysroots, test data, one file for each platform, and a "
    "folder named for the platform, as a cross compiler has. With `--on`, a machine of another "
    "processor is an error.",
    "Build it with the target's compilers, $CC and $CXX, and pass $CMAKE_ARGS to CMake or --host "
    "to configure. Keep tools that only the build runs out of the package.",
)
_NOT_NOARCH = "Take `noarch` out of the recipe, or the binary out of the package."


def check(scene: Scene) -> Iterator[Fault]:
    """Hold each binary against its package's subdir."""
    for binary, package, built_for, doubt in misfits(scene):
        kind = (
            f"is tagged {package.tags[0]}" if package.tags else f"is a {package.platform} package"
        )
        message = f"it is built for {built_for}, but {package.name} {kind}"
        finding = WRONG_PLATFORM.finding(
            scene.subject(binary),
            message,
            evidence=[doubt] if doubt else [],
            fix=_NOT_NOARCH if package.platform == "noarch" else WRONG_PLATFORM.remedy,
            severity="warning" if doubt else "error",
        )
        yield scene.fault(binary, finding)
