"""x86-64's instruction sets, under the names that archspec and Linux give them.

The levels are the psABI's. The tests hold the compiler options against GCC's own macros.
"""

import re
from collections.abc import Iterable, Set

from hetval import patterns

_V2 = frozenset({"cx16", "popcnt", "sse3", "ssse3", "sse4_1", "sse4_2"})
_V3 = _V2 | {"avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe"}
_V4 = _V3 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}
LEVELS: dict[int, frozenset[str]] = {1: frozenset(), 2: _V2, 3: _V3, 4: _V4}
EVERYWHERE = frozenset({"sse3", "cx16"})  # conda-forge's compilers use them even for level 1

# No compiler picks these by itself, so a library that has them was written to offer them.
BY_HAND = frozenset({"aes", "pclmulqdq", "sha_ni", "adx", "vaes", "vpclmulqdq", "amx_tile"})
JUDGED = _V4 | BY_HAND | {
    "sse4a", "fma4", "xop", "tbm", "gfni", "avx_vnni", "avx512ifma", "avx512vbmi", "avx512_vbmi2",
    "avx512_vnni", "avx512_bitalg", "avx512_vpopcntdq", "avx512_bf16", "avx512_fp16", "avx512er",
}  # fmt: skip

# Every processor with the first has the others, which Linux or archspec may not list.
_COMES_WITH = {
    "sse3": ("cx16",),
    "ssse3": ("sse3", "cx16"),
    "sse4a": ("sse3",),
    "sse4_2": ("popcnt",),
    "abm": ("popcnt",),
    "rdseed": ("adx",),
    "clzero": ("sha_ni",),
    "amx_tile": ("avx_vnni", "avx512_fp16"),
}

# What each -march allows, of the sets that the levels are made of.
_MARCH = {
    "nocona": frozenset({"sse3"}),
    "core2": frozenset({"sse3", "ssse3", "cx16"}),
    "x86-64-v2 nehalem corei7 westmere silvermont goldmont goldmont-plus tremont": _V2,
    "sandybridge corei7-avx": _V2 | {"avx"},
    "ivybridge core-avx-i": _V2 | {"avx", "f16c"},
    "x86-64-v3 haswell core-avx2 broadwell skylake alderlake raptorlake meteorlake arrowlake "
    "arrowlake-s lunarlake sierraforest bdver4 znver1 znver2 znver3": _V3,
    "x86-64-v4 skylake-avx512 cannonlake cascadelake cooperlake icelake-client icelake-server "
    "tigerlake rocketlake sapphirerapids emeraldrapids graniterapids znver4 znver5": _V4,
}
MARCH = {name: sets for names, sets in _MARCH.items() for name in names.split()}
_OPTIONS = {"sse4.1": "sse4_1", "sse4.2": "sse4_2", "sse4": "sse4_2", "bmi": "bmi1", "lzcnt": "abm"}
# The set that each option turns on with its own, and that turns it off.
_BUILDS_ON = {
    "ssse3": "sse3",
    "sse4_1": "ssse3",
    "sse4_2": "sse4_1",
    "avx": "sse4_2",
    "avx512f": "avx2",
    **dict.fromkeys(("avx2", "fma", "f16c"), "avx"),
    **dict.fromkeys(("avx512bw", "avx512cd", "avx512dq", "avx512vl"), "avx512f"),
}

# How files and functions are named after the processor that they are for.
TUNED = patterns.lazy(
    r"(?i)avx(?:[-_]?(?:512\w?\w?|2|10))?(?:_256|_128)?|sss?e[234](?:[._]?[12])?|fma[34]?\b|(?<![a-z])(?:"
    r"fma[34]?|bmi2?|popcnt|(?:x86[-_]64[-_])?v[234]|zen\d?|znver\d|skx|knl|spr|icl)(?![a-z])|nehalem"
    r"|sandybridge|haswell|broadwell|skylakex?|(?:ice|cascade|cooper|alder)lake|sapphirerapids"
)
# By the ABIs for vector functions and for transactional memory, only AVX code calls these.
FOR_AVX_CALLERS = patterns.lazy(r"_ZGV[c-e][NM]\d|_ITM_\w+M256$")


def lacking(features: Set[str]) -> frozenset[str]:
    """The sets that are judged, and that a processor with these features can't run."""
    has = {base for name in features for base in _with_bases(name)}
    return JUDGED - has - {other for name in has for other in _COMES_WITH.get(name, ())}


def features_named(word: str) -> frozenset[str]:
    """Linux's names for one of lscpu's, a compiler's or a data sheet's: pni, sse4.2, AVX-512."""
    bare = re.sub(r"[._-]", "", word)
    if bare == "avx512":
        return _V4 - _V3
    known = (
        {name.replace("_", ""): name for name in JUDGED} | _OPTIONS | {"pni": "sse3", "fma3": "fma"}
    )
    return frozenset({known.get(bare, word.replace(".", "_"))})


def allowed_by(options: str) -> frozenset[str]:
    """The sets that a compiler may use anywhere under these options. `-m` overrides `-march`."""
    marches = re.findall(r"(?<!\S)-march=(\S+)", options)
    allowed = set(MARCH.get(marches[-1], ()) if marches else ())
    for off, word in re.findall(r"(?<!\S)-m(no-)?([\w.]+)(?!\S)", options):
        name = _OPTIONS.get(word, word)
        if off:
            allowed = {other for other in allowed if name not in _with_bases(other)}
        else:
            allowed.update(_with_bases(name))
    return _V4 & allowed


def level_of(sets: Iterable[str]) -> int | None:
    """The lowest level that has them all."""
    wanted = set(sets)
    return next((level for level, has in LEVELS.items() if wanted <= has), None)


def _with_bases(name: str) -> list[str]:
    return [name, *(_with_bases(_BUILDS_ON[name]) if name in _BUILDS_ON else ())]
