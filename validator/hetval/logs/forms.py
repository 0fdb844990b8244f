"""The wording of the messages whose cause takes code to find. The rest are data, in knowledge/."""
# ruff: noqa: RUF001 (the tools' messages in other scripts)

from dataclasses import dataclass

from hetval.model.log import Kind
from hetval.model.report import LogStage


@dataclass(frozen=True)
class Form:
    """A pattern, as `patterns` describes it, whose groups `name` and `detail` fill a message."""

    kind: Kind
    word: str  # in every match: a quick test before the pattern runs
    pattern: str
    macos: bool = False
    stage: LogStage | None = None  # if its kind doesn't tell


_WORD = r"[A-Za-z_$][\w$.@]{0,2000}+"
_FILE = r"[^\s':,()]{1,400}+"
# Forums take a backquote for markup, and drop it.
# A name that was cut off must not swallow the next message.
_QUOTED = (
    rf"(?:'\n?|(?={_WORD}['(:]))"
    r"(?P<name>[A-Za-z_$(](?:(?!ndefined\sref|\bfunction\s')[^']){0,2000}+)'"
)
# lld doesn't quote: a name runs to the end of its line or, if wrapped, to "referenced by".
_REST = (
    r"(?P<name>[A-Za-z_$(](?:(?!\s>>>\s).){0,2000}+"
    r"(?:(?:\n(?!referenced|.{0,200}error:).{1,200}+){1,6}(?=\nreferenced))?)"
)
_GOLD = r"(?:, version '(?P<detail>[\w.]{1,60})')?"
_LD = r"(?:\bld(?:64)?(?:\.\w+)?|collect2|-ld) ?: (?:(?:fatal )?error: )?"

FORMS = (
    # GNU ld, gold and nvlink, then GNU ld in other languages
    Form("unlinked", "ndefined", rf"[Uu]ndefined references? to ?(?:symbol )?{_QUOTED}{_GOLD}"),
    Form("unlinked", "ndefined", rf": undefined reference to (?P<name>{_WORD})$(?!\n\w+')"),
    Form(
        "unlinked",
        "'",
        r"(?:référence indéfinie vers|[Nn]icht definierter Verweis auf|referencia a(?= '[^']+' sin)"
        r"|referência (?:não definida|indefinida) (?:para|a)|riferimento non definito a"
        r"|неопредел[её]нная ссылка на|невизначене посилання|odefinierad referens till"
        rf"|[对對](?='[^']+'未定[义義])) ?{_QUOTED}",
    ),
    Form("unlinked", "定義され", r"'(?P<name>[^'\n]{1,2000}+)' ?に対する定義されていない参照"),
    Form(
        "defined",
        "DSO",
        rf"to symbol {_QUOTED}[^']{{0,400}}?(?<![^\s:])(?P<detail>{_FILE}): error adding symbols",
    ),
    # lld and mold
    Form("unlinked", "ndefined", rf"error: undefined (?:hidden )?symbol: {_REST}"),
    Form("unlinked", "ndefined", rf"error: undefined reference(?: due to \S+)?: {_REST}"),
    Form(
        "defined",
        "defined",
        r"did you mean(?::| to declare) (?:extern 'C' )?(?P<name>[^\n]{1,2000}?)"
        rf"(?: as extern 'C'\?)?\ndefined in: (?P<detail>{_FILE})",
    ),
    # Intel's interprocedural optimiser, and Apple's linker
    Form(
        "unlinked",
        "unresolved",
        rf"(?:110\d\d ?(?:\(\d+\))?|IPO Error): unresolved (?:: )?(?P<name>{_WORD})",
    ),
    Form(
        "unlinked", "referenced", r"'(?P<name>[\w~(][^']{0,2000}+)' ?, referenced from", macos=True
    ),
    Form("unlinked", "referenced", r"^(?P<name>_[\w$.]{1,2000}+), referenced from", macos=True),
    Form(
        "unlinked",
        "referenced",
        r"^(?P<name>[\w:~]{1,200}+[(<][^'\n]{1,2000}), referenced from",
        macos=True,
    ),
    # The loaders
    Form(
        "unbound",
        "ndefined",
        rf"(?<!error:\s)undefined symbol: '?(?P<name>{_WORD})(?:, version (?P<detail>[\w.]+))?",
    ),
    Form("unbound", "ymbol", rf"Symbol not found: \(?(?P<name>{_WORD})", macos=True),
    Form(
        "unbound", "flat", rf"not found in flat namespace ['(]{{1,2}}(?P<name>{_WORD})", macos=True
    ),
    Form(
        "version",
        "version",
        rf"(?:(?<![^\s:'])(?P<detail>{_FILE}): )?"
        r"version '?(?P<name>[A-Za-z][\w.]{1,60})' not found",
    ),
    Form(
        "version",
        "defined",
        rf"version (?P<name>[\w.]{{1,60}}) not defined in file (?P<detail>{_FILE})",
    ),
    Form(
        "library",
        "shared",
        rf"(?:^|Error: |\berror: )(?P<name>{_FILE}): cannot open shared",
        stage="load",
    ),
    Form(
        "library",
        "shared",
        rf"error while loading shared libraries: (?P<name>{_FILE}): (?![/f]|wrong|ELF|invalid"
        r"|cannot (?:enable|allocate|restore))",
        stage="load",
    ),
    Form(
        "library",
        "=>",
        r"\b(?P<name>lib(?!cuda\.|nvidia)[\w.+-]{1,100}+) => not found",
        stage="load",
    ),
    Form(
        "library",
        "loaded",
        rf"Library not loaded: '?(?P<name>{_FILE})"
        r"(?!(?s:(?!not\sloaded).){0,1200}?(?:Incompatible library|duplicate LC_RPATH))",
        macos=True,
        stage="load",
    ),
    Form(
        "version",
        "provides",
        rf"requires version (?P<name>[\d.]{{1,20}}) or later, but (?P<detail>{_FILE}) provides",
    ),
    Form(
        "duplicate-rpath",
        "LC_RPATH",
        rf"'(?P<name>{_FILE})' \(duplicate LC_RPATH '(?P<detail>{_FILE})",
    ),
    Form("loaded", "Expected", rf"Expected in: (?:<[\w-]{{1,40}}> )?(?P<name>/{_FILE})"),
    # Libraries that a linker or CMake can't find
    Form(
        "library",
        "-l",
        r"(?:cannot find|unable to find library|library not found for|can't locate file for:"
        r"|ne peut (?:pas )?trouver|no se puede encontrar|невозможно найти|找不到) "
        r"(?P<name>-l[\w.+:-]{0,100}[\w+])",
    ),
    Form("library", "library", rf"{_LD}library '(?P<name>[\w.+-]{{1,100}})' not found", macos=True),
    Form(
        "library",
        "/lib",
        r"(?:make target|cannot find|error:) '?(?P<name>/[^\s':,]{0,400}/lib[\w+-]{1,100}+"
        r"\.(?:a|dylib|so[.\d]{0,20}+))(?:', needed by|: No such file)",
    ),
    Form(
        "indirect-library",
        "needed",
        rf"warning: (?P<name>{_FILE}), needed by (?P<detail>{_FILE}), not found",
    ),
    Form(
        "conflict",
        "conflict",
        rf"warning: (?P<name>{_FILE}), needed by {_FILE}, may conflict with (?P<detail>{_FILE})",
    ),
    Form("package", "NOT", r"\(message\): Could NOT find (?P<name>\w{1,40})"),
    # CUDA
    Form("device-function", "extern", rf"Unresolved extern function {_QUOTED}"),
    Form(
        "host-compiler",
        "upported",
        r"-- unsupported (?P<name>GNU|clang|Intel ICX|ICC|Microsoft Visual Studio) "
        r"(?:version|compiler|configuration)!(?: (?P<detail>(?:gcc|clang|Only)\s[^!]{1,120}?)"
        r"(?=!| ?\.\s))?",
    ),
    Form("host-compiler", "ICC", r"-- (?P<name>ICC) is not supported as a host compiler"),
    Form(
        "host-compiler",
        "host",
        r"The version \('[\d.]+'\) of the host compiler "
        r"\('(?P<name>[^']{1,30})'\) is not supported",
    ),
    Form(
        "architecture",
        "architecture",
        r"[Uu]nsupported (?:CUDA )?gpu architecture:? "
        r"'?(?P<name>(?:compute|sm)_[\w.+]{0,20}|native)",
    ),
    Form("architecture", "option", r"Value '(?P<name>\w{1,20})' is not defined for option 'gpu-"),
    Form(
        "no-architecture",
        "CUDA_ARCHITECTURES",
        r"CUDA_ARCHITECTURES (?:is empty for target(?![^\n]{0,100}\s+This\s+warning)"
        r"|must be non-empty|is set to 'native', but no (?:NVIDIA )?GPU)",
    ),
    Form("no-kernel", "kernel", r"(?<!HIP\serror:\s)no kernel image is available"),
    Form("no-kernel", "", r"cudaErrorNoKernelImageForDevice|CUDA_ERROR_NO_BINARY_FOR_GPU"),
    Form("new-ptx", "PTX", r"provided PTX was compiled with an unsupported toolchain"),
    Form("new-ptx", "", r"cudaErrorUnsupportedPtxVersion|CUDA_ERROR_UNSUPPORTED_PTX_VERSION"),
    Form(
        "new-ptx",
        ".version",
        r"Unsupported \.version (?P<name>[\d.]{1,8}); current version is '(?P<detail>[\d.]{1,8})",
    ),
    # Fortran modules: gfortran now and before 4.9, Intel, and NVIDIA
    Form(
        "module",
        "module",
        r"(?:Cannot read module file|module version (?:'\w+' \(expected '\w+'\) )?for file"
        rf"|File(?= '[^']{{1,400}}' opened at \(1\) is not a G)) '?(?P<name>{_FILE})",
    ),
    Form(
        "module",
        "EOF",
        rf"Reading module '?(?P<name>{_FILE})'? at line 1 column \d+: Unexpected EOF",
    ),
    Form("module", "#701", r"error #701[23]: [^\[]{1,200}\[(?P<name>\w{1,100})\]"),
    Form("module", "Module", rf"Corrupt or Old Module file (?P<name>{_FILE})"),
    # Errors of any kind. More are in knowledge/messages/signs.toml.
    Form("aftermath", "*** ", r"make(?:\[\d+\])? ?: \*\*\* (?:\[|Waiting)"),
    Form(
        "aftermath",
        "",
        r"^FAILED: (?!0\b)|ninja: build stopped|^Traceback \(most recent call last\)",
    ),
    Form(
        "aftermath",
        "",
        r"ld returned \d+ exit status|linker command failed|ld: symbol\(s\) not found"
        r"|\d errors? (?:generated|detected in)|compilation aborted for",
    ),
    Form(
        "error",
        "",
        r"(?:^|(?<=[:)\]×]\s))(?:[Ff]atal |[Cc]atastrophic |internal compiler )?"
        r"(?:[Ee]rror|ERROR|erreur|Fehler|[Оо]шибка|помилка|错误|錯誤|エラー)(?: fatale)?"
        r"(?: #\d+(?:-D)?| [A-Z]+\d+| \([^)\n]{1,200}\))? ?:(?! ?[-+]?\d+[.e]-?\d)",
    ),
    Form(
        "error",
        "",
        r"CMake Error|==> Error:|\b(?:nvcc|ptxas|nvlink|fatbinary) (?:fatal|error) ?:"
        r"|^[\w.]{1,80}(?:Error|Exception):\s|\*\*\* No rule to make|^Error ×"
        r"|symbol lookup error|error while loading|Fatal error in|Fortran runtime error"
        r"|tests FAILED|^FAILED\s(?!to\s)"
        rf"|[Uu]ndefined symbols(?: for architecture \w+)?:|{_LD}cannot\s"
        r"|^(?![^\n]{0,200}(?:configure|libtool))[^\n]{0,200}: command not found"
        # What a shell says of a command that never started, except in configure's probes.
        r"|^(?![^\n]{0,200}(?:(?:configure|libtool): line|conftest))[^\n]{0,200}"
        r": line \d+: \S{1,300}: (?:No such file or directory|Permission denied)",
    ),
)
