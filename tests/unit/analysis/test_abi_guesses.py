"""Breaks that a guess may lower to a warning, and that only proof may silence."""

import json
import re

import pytest

from hetval import diff
from tests.support.corpus import Pair
from tests.support.toolchains import toolchain


def built(folder, language="c", **fields):
    pair = Pair("x", language, **fields)
    return [pair.build(toolchain("gnu"), folder / side, side == "new") for side in ("old", "new")]


def prefixes(libraries):
    return [library.parents[1] for library in libraries]


def only_warning(outcome):
    (finding,) = outcome.findings()
    assert (outcome.status, finding["severity"]) == (0, "warning")
    return " ".join(finding["evidence"])


def test_a_guess_follows_pointers_and_headers_end_it(tmp_path, hetval):
    libraries = built(
        tmp_path,
        header="struct job; struct job *make(void); int run(struct job *);",
        source="struct far { «|long b;» int a; }; struct job { struct far *far; };"
        "struct job *make(void) { return 0; } int run(struct job *j) { return j->far->a; }",
    )
    assert "struct far: its size went from 4 to 16" in only_warning(hetval("diff", *libraries))
    assert hetval("diff", *prefixes(libraries)).findings() == []


def test_one_warning_stands_for_a_kind_and_a_waiver_can_name_its_parts(tmp_path):
    libraries = built(
        tmp_path,
        source="enum a { A, «|A2,» A_END }; enum b { B, «|B2,» B_MAX };"
        "void f(enum a a, enum b b) {}",
    )
    (finding,) = diff(*libraries).findings
    assert [part.name for part in finding.parts] == ["enum a", "enum b"]


def test_an_enum_that_only_inline_code_takes(tmp_path, hetval):
    libraries = built(
        tmp_path,
        header="enum side { «|TOP,» LEFT }; int raw(int);"
        "static int go(enum side s) { return raw(s); }",
        source="int raw(int n) { return n; }",
    )
    assert "LEFT went from 0 to 1" in only_warning(hetval("diff", *prefixes(libraries)))


def test_a_class_that_is_only_declared_is_unchecked_without_headers(tmp_path, hetval):
    libraries = built(
        tmp_path,
        "cxx",
        header="struct Log { virtual int line() = 0; }; int say(Log *);",
        source="int say(Log *log) { return log->line(); }",
    )
    (gap,) = hetval("diff", *libraries).json["unchecked"]
    assert (gap["what"], "struct Log" in gap["why"]) == ("layouts", True)
    assert hetval("diff", *prefixes(libraries)).json["unchecked"] == []


def test_a_shipped_header_is_read_whatever_its_folder_is_called(tmp_path, hetval):
    sides = prefixes(built(tmp_path, header="int f(«int|double»);", source="", flags="-g0"))
    for side in sides:
        (side / "include/detail").mkdir()
        (side / "include/x.h").rename(side / "include/detail/x.h")
        toolchain("gnu").run("echo 'int f() {}' | gcc -shared -xc - -o lib/libx.so.1", side)
    assert hetval("diff", *sides).status == 1


MACROS = """
#define M_COLUMN_MAJOR «102|2»
#define M_BASE «8|16»
#define M_DERIVED (M_BASE + 1)
#define M_KEY "«a|b»" "c"
#define M_BAD_SIZE 4
#define M_BAD_VERSION «5|6»
«#define M_OLD 77|»
«#define M_NOW_ENUM 31|enum { M_NOW_ENUM = 32 };»
#define M_RESPELLED «0x10u|((int)(1 << 4))»
#define «M_FORMER|M_LATTER» 55
«#define M_SAME_ENUM 41|enum { M_SAME_ENUM = 41 };»
#define M_VERSION "1.«2|3»"
#define M_MAJOR 1
#define M_MINOR «2|3»
#define M_ID (M_MAJOR * 100 + M_MINOR)
#define M_PREFIX "/opt/«a|b»/share"
«#define M_HAVE_ZLIB 1|»
#define M_API «|__attribute__((aligned(8)))»
#define M_HERE __LINE__
#define M_WIDEST (sizeof(long) == 8 ? «0xffLLU|0xFFULL» : 0)
#define X_DATE «2022-12-11|2024-02-16»
#define M_BUILD_DATE «20250101|20260101»
#define M_CONVERSION «UINT32_MAX|INT32_MAX»
#define M_MAX_VERSION_LENGTH «64|128»
#define M_OPEN M_CALL(
#define M_CALL(x) x
int f(void);"""


def test_macros(tmp_path, hetval):
    old, new = prefixes(built(tmp_path, header=MACROS, source="int f(void) { return 0; }"))
    (finding,) = hetval("diff", old, new).findings()
    assert finding["evidence"] == [
        "M_COLUMN_MAJOR went from 102 to 2",
        "M_BASE went from 8 to 16",
        "M_DERIVED went from 9 to 17",
        'M_KEY went from "ac" to "bc"',
        "M_BAD_VERSION went from 5 to 6",
        "M_OLD (77) is gone",
        "M_NOW_ENUM went from 31 to 32",
        "M_CONVERSION went from 4294967295 to 2147483647",
        "M_MAX_VERSION_LENGTH went from 64 to 128",
    ]
    # The first snapshots end each library before these fields.
    saved = tmp_path / "old.json"
    hetval("snapshot", old, "-o", saved)
    data = json.loads(saved.read_text())
    data["libraries"] = [library[:11] for library in data["libraries"]]
    del data["left_out"]
    saved.write_text(json.dumps(data))
    assert hetval("diff", saved, old).json["change"] == "none"
    assert hetval("diff", old, saved).json["change"] == "none"


MISLEADING = {
    "X_RELEASE": "«2|4»",
    "X_ENABLED": "«1|0»",
    "X_FLIP_H": "«0|1»",
    "X_SCALE_MAJOR": "«1|3»",
    "X_MAGIC": "(«0x500|0x600» + X_VERSION)",
    "X_WAIT_TIME": "«2000|500»",
    "X_STAGE_BUILD": "«7|9»",
    "X_ALIGN_VER": "«8|32»",
    "X_OID": '"«1.2.840|1.3.6»"',
    "X_SEPARATOR": r"«'\x01'|'\2'»",
    "X_BYTE": "((«signed|unsigned» char)200)",
}


def test_a_constant_that_is_named_like_a_version_or_a_switch(tmp_path):
    steady = {"X_VERSION": "3", "X_SCALE_MINOR": "2", "X_ALIGN_HOR": "1"}
    header = "".join(f"#define {name} {text}\n" for name, text in (MISLEADING | steady).items())
    libraries = built(tmp_path, header=f"{header}int f(void);", source="int f(void) { return 0; }")
    (finding,) = diff(*prefixes(libraries)).findings
    assert {part.name for part in finding.parts} == set(MISLEADING)


@pytest.mark.parametrize(
    ("name", "text", "says"),
    [
        ("Widget", "#pragma once\nstruct w { «|long a;» int b; };\nextern w g;", "struct w"),
        ("limits.inc", "#define X_ROWS «1|2»", "X_ROWS"),
        ("gpu.h", "#include <not_installed.h>\n#define X_LANES «1|2»", "X_LANES"),
        ("detail/own.h", "extern struct own { «int a, b|int b, a»; } g;", "struct own"),
        ("options.h", "typedef struct { «|long a;» int b; } as_void;", "as_void"),
        ("kind.hpp", "struct Kind { enum { A, «|B,» AS_INT }; }; extern int g;", "AS_INT"),
    ],
)
def test_every_shipped_header_counts(tmp_path, name, text, says):
    header = '#if __has_include("limits.inc")\n#include "limits.inc"\n#endif\nint f(void *);'
    sides = prefixes(built(tmp_path, header=header, source="int g; int f(void *p) { return 0; }"))
    for side, kept in zip(sides, (r"\1", r"\2"), strict=True):
        (side / "include/detail").mkdir()
        (side / "include" / name).write_text(re.sub(r"«(.*?)\|(.*?)»", kept, text) + "\n")
        (side / "include/README").write_text("These are headers; include them.\n")
    assert says in str(diff(*sides).findings)


def test_a_header_that_declares_little_proves_no_type_private(tmp_path, hetval):
    libraries = built(
        tmp_path,
        header="int version(void);",
        private="struct row { «|long id;» int n; };",
        source="int version(void) { return 1; } void f(struct row *r) {} void g(void) {}",
    )
    assert "struct row" in only_warning(hetval("diff", *prefixes(libraries)))


def test_a_handle_in_a_header_of_its_own(tmp_path, hetval):
    libraries = built(
        tmp_path,
        header="enum mode { FAST }; struct job *make(enum mode); void run(struct job *);",
        private="struct job { «|long id;» int n; };",
        source="struct job *make(enum mode m) { return 0; } void run(struct job *j) {}",
    )
    assert "it is a handle" in only_warning(hetval("diff", *libraries))


@pytest.mark.parametrize(("result", "severity"), [("int", "warning"), ("long double", "error")])
def test_a_function_pointer_loses_its_result(tmp_path, result, severity):
    libraries = built(tmp_path, source=f"struct ops {{ «{result}|void» (*read)(void); }} ops;")
    assert [finding.severity for finding in diff(*libraries).findings] == [severity]


def test_a_folder_named_after_the_compiler_is_not_the_systems(tmp_path):
    header = "struct _Point { «int x, y|int y, x»; };"
    assert diff(*built(tmp_path / "gcc", header=header, source="struct _Point p;")).errors


def test_fortran_parameters(tmp_path, hetval):
    source = """module m; integer, parameter :: up = «1|2», shape(2) = [1, «2|3»], m_version = «1|2»
    real, parameter :: tol = «0.5|1.5»; integer, parameter, private :: own = «1|2»
    contains; subroutine s(); end subroutine; end module"""
    outcome = hetval("diff", *prefixes(built(tmp_path, "fortran", source=source)))
    assert only_warning(outcome) == (
        "m::shape went from [1, 2] to [1, 3] m::tol went from 0.5 to 1.5 m::up went from 1 to 2"
    )


def changed_names(folder, header, language="c"):
    header += "\nint f(void);"
    libraries = built(folder, language, header=header, source="int f(void) { return 0; }")
    return {part.name for item in diff(*prefixes(libraries)).findings for part in item.parts}


def test_a_constant_that_only_looks_like_a_fact_of_the_build(tmp_path):
    header = """
    #define X_ABI_VERSION «3|4»
    #define X_KEY "/solver/«tol|eps»"
    #define X_TIME_UNIT "«ms|us»"
    #define «X_USE_GPU|X_FLAG_SYNC» 1
    #define X_DATA "/srv/«a|b»/share/x"
    #define X_COMPILER "«gcc|clang»"
    #define X_BUILD_TIME "«10:30|11:45»"
    #define X_MAJOR_BIT 24
    #define X_MINOR_BIT 16
    #define X_API (1 << X_MAJOR_BIT ^ «13|14» << X_MINOR_BIT)"""
    assert changed_names(tmp_path, header) == {"X_ABI_VERSION", "X_KEY", "X_TIME_UNIT", "X_USE_GPU"}


def test_constant_variables(tmp_path):
    header = """
    #include <limits>
    static const int top = «1|2», next = «3|4», same = «16|1 << 4»;
    «#define WAS_MACRO 7|constexpr int WAS_MACRO = 7;»
    namespace x { inline namespace «v1|v2» {
    constexpr char brace = '{'; constexpr long big = 1'000;
    constexpr int row{«101|1»}, *none = nullptr;
    constexpr int column = row + 1;
    constexpr char key[] = "«a|b»";
    constexpr int version = «1|2»; constexpr int id = version * 10;
    struct __attribute__((visibility("default"))) Grid {
      static constexpr double tol = «0.5|0.25»; «static const int gone = 99;|»
      const int each = «1|2»;
      int g(const int n = «1|2») { static const int local = «1|2»; return local; }
    };
    template <class T> struct Box { static const int depth = «1|2»; };
    } }
    #if 0
    const int unseen = «1|2»;
    #endif"""
    scoped = {f"::x::{name}" for name in ("row", "column", "key", "Grid::tol")}
    assert changed_names(tmp_path, header, "cxx") == {"top", "next", *scoped}


def rebuilt(sides, source, name, flags=""):
    for side in sides:
        (side / "y.c").write_text(source)
        command = f"gcc -shared -fPIC -Iinclude y.c {flags} -Wl,-soname,{name} -o lib/{name}"
        toolchain("gnu").run(command, side)


def test_a_record_is_reported_with_the_library_that_takes_it(tmp_path):
    header = "struct p { long field_mask; «|long b;» }; int f(void), g(void), take(struct p *);"
    source = "int f(void) { return 0; } int g(void) { return 0; }"
    sides = prefixes(built(tmp_path, header=header, source=source))
    rebuilt(sides, '#include "x.h"\nint take(struct p *p) { return 0; }', "liby.so.1")
    assert [finding.subject for finding in diff(*sides).findings] == ["lib/liby.so.1"]


def test_the_c_reading_of_a_header_is_not_held_against_the_cxx_one(tmp_path):
    header = """struct none {}; struct wide { char c[sizeof('a')]; };
    #ifdef __cplusplus
    int g(int); extern "C"
    #endif
    int f(void);"""
    source = "int f(void) { return 0; } int g(int) { return 0; }"
    assert not diff(*prefixes(built(tmp_path, "cxx", header=header, source=source))).findings


def test_many_headers_share_one_that_needs_another_package(tmp_path):
    source = "int f(«int|double» n) { return 0; }"
    sides = prefixes(built(tmp_path, header="int f(«int|double»);", source=source, flags="-g0"))
    for side in sides:
        (side / "include/gpu.h").write_text("#pragma once\n#include <not_installed.h>\n")
        for number in range(8):
            (side / f"include/user{number}.h").write_text('#include "gpu.h"\n')
    assert diff(*sides).errors


def test_the_system_may_drop_its_own_padding(tmp_path):
    source = (
        '# 1 "/usr/include/sig.h"\nstruct info { int code; «int __pad0;|» long at; };\n'
        '# 1 "x.c"\nint f(struct info *i) { return i->code; }'
    )
    assert not diff(*built(tmp_path, source=source)).findings


def test_constants_in_cxx_spellings(tmp_path):
    header = """
    #include <cstdint>
    #include <limits>
    enum class Mode { fast, safe };
    constexpr bool on = «false|true», off = «false|0»;
    constexpr Mode usual = Mode::«fast|safe»;
    constexpr long most = std::numeric_limits<«int|long»>::max();
    constexpr int none = «INT32_MAX|std::numeric_limits<int>::max()»;
    constexpr std::size_t room = «64|std::size_t{1} << 6», word = «4|sizeof(uint32_t)»;
    namespace x { constexpr int one = 1, two = «one|x::one» * 2; }
    #define X_THREE «((int)3)|static_cast<int>(3)»"""
    assert changed_names(tmp_path, header, "cxx") == {"on", "usual", "most"}
