"""`hetval impact` on loose files. Each program is run on the new library, too."""

import json
import platform
import re

import pytest

import hetval as api

PLAIN = "int plain(int x) { return x; }\n"
POINT = "struct point { «|long pad;» int x; };"


class World:
    """Two releases of libx, where «old|new» marks what differs, and users under `users`."""

    def __init__(self, shop, hetval):
        self.shop, self.hetval, self.language, self.programs = shop, hetval, "c", []

    def releases(self, header, source, flags="-s", language="c", ships=True, soname="libx.so.1"):
        self.language = language
        self.headers = "include" if ships else "../{}-src"
        for side, choice in (("old", r"\1"), ("new", r"\2")):

            def pick(text, choice=choice):
                return re.sub(r"«([^|»]*)\|([^»]*)»", choice, text)

            folder = f"{side}/{self.headers.format(side)}"
            (self.shop.root / side).mkdir(exist_ok=True)
            self.shop.write(f"{folder}/x.h", f"#pragma once\nint plain(int);\n{pick(header)}\n")
            text = f'#include "x.h"\n{PLAIN}{pick(source)}'
            name = f"{side}/lib/{pick(soname)}"
            self.shop.library(name, text, f"-I{folder} {pick(flags)}", language)

    def _linked(self, flags):
        return f"-Iold/{self.headers.format('old')} -Lold/lib -Lusers -l:libx.so.1 {flags}"

    def program(self, name, body, flags="-s", before="", alone=False):
        """`body` returns 0 while all is well."""
        self.programs.append(name)
        source = f'#include "x.h"\n{before}\nint main() {{ {body} }}'
        flags = self._linked(flags).replace("-l:libx.so.1", "" if alone else "-l:libx.so.1")
        self.shop.program(f"users/{name}", source, flags, self.language)

    def library(self, name, source, flags="-s"):
        self.shop.library(
            f"users/{name}", f'#include "x.h"\n{source}', self._linked(flags), self.language
        )

    def works(self, name, side):
        env = {"LD_LIBRARY_PATH": f"{side}/lib:users"}
        return self.shop.run([f"users/{name}"], check=False, env=env).returncode == 0

    def verdicts(self, *sides):
        root = self.shop.root
        sides = sides or (root / "old", root / "new")
        self.outcome = self.hetval("impact", *sides, "--users", root / "users")
        self.users = {user["subject"]: user for user in self.outcome.json["users"]}
        found = {name: user["impact"] for name, user in self.users.items()}
        broken = [name for name, impact in found.items() if impact == "breaks"]
        errors = [(f["rule"], f["severity"], f["subject"]) for f in self.outcome.findings()]
        assert errors == [("user-breaks", "error", name) for name in broken]
        assert self.outcome.status == bool(broken)
        for name in self.programs:
            assert self.works(name, "old"), name
            if found.get(name) != "unknown":
                assert self.works(name, "new") == (name not in broken), name
        return found

    def evidence(self, name):
        return "\n".join(self.users[name]["evidence"])


@pytest.fixture
def world(shop, hetval):
    return World(shop, hetval)


# A header, its source, a program's body, the program's verdict with words of its evidence, and
# the verdict of a program that imports only `plain`.
CASES = {
    "removed": (
        "«int f(void);|»", "«int f(void) { return 0; }|»", "return f();",
        "breaks", "imports f, which was removed", "safe",
    ),
    "undeclared and removed": (
        "", "«int f(void) { return 0; }|»", "int f(void); return f();",
        "breaks", "imports f, which was removed", "safe",
    ),
    "prototype": (
        "int f(«int|double»);", "int f(«int|double» x) { return x; }", "return f(7) != 7;",
        "breaks", "parameter 1", "safe",
    ),
    "record": (
        POINT + "int f(struct point *);", "int f(struct point *p) { return p->x; }",
        "struct point p[4] = {{7}}; return f(p) != 7;",
        "breaks", "imports f -> struct point", "safe",
    ),
    "callback": (
        POINT + "int each(int (*)(struct point *));",
        "int each(int (*f)(struct point *)) { struct point p = {.x = 7}; return f(&p); }",
        "int x(struct point *p) { return p->x; } return each(x) != 7;",
        "breaks", "imports each -> struct point", "safe",
    ),
    "only read": (
        POINT + "struct point *get(void);",
        "struct point *get(void) { static struct point p = {.x = 7}; return &p; }",
        "return get()->x != 7;", "breaks", "imports get -> struct point", "safe",
    ),
    "handle": (
        POINT + "struct point *get(void); int f(struct point *);",
        "struct point *get(void) { static struct point p; return &p; }"
        "int f(struct point *p) { return p->x; }",
        "return f(get());", "unknown", "may rely on", "safe",
    ),
    "opaque handle": (
        "struct point; struct point *get(void); int f(struct point *);",
        POINT + "struct point *get(void) { static struct point p; return &p; }"
        "int f(struct point *p) { return p->x; }",
        "return f(get());", "safe", "imports 2 symbols", "safe",
    ),
    "void pointer": (
        POINT + "void *get(void);",
        "void *get(void) { static struct point p = {.x = 7}; return &p; }",
        "return ((struct point *)get())->x != 7;", "unknown", "may cast a pointer", "safe",
    ),
    "copy relocation": (
        "extern int table[]; int last(void);",
        "int table[«2|64»] = {[«1|63»] = 7}; int last(void) { return table[«1|63»]; }",
        "return table[0] + last() != 7;", "breaks", "from 8 to 256 bytes", "safe",
    ),
    "macro": (
        "#define FAST «1|2»\nint f(int);", "int f(int mode) { return mode != FAST; }",
        "return f(FAST);", "unknown", "FAST went from 1 to 2", "unknown",
    ),
    "macro with arguments": (
        "#define CODE(x) ((x) << «1|2»)\nint f(int);", "int f(int c) { return c != CODE(1); }",
        "return f(CODE(1));", "unknown", "CODE changed", "unknown",
    ),
    "enumerator as int": (
        "enum { «|EXTRA,» FAST }; int f(int);", "int f(int mode) { return mode != FAST; }",
        "return f(FAST);", "unknown", "FAST went from 0 to 1", "unknown",
    ),
    "inline function": (
        "static inline int code(int x) { return x + «1|2»; } int f(int);",
        "int f(int c) { return c != code(1); }",
        "return f(code(1));", "unknown", "code() changed", "unknown",
    ),
    "inline wrapper": (
        "int f(int); static inline int fast(void) { return f(«1|2»); }",
        "int f(int c) { return c != «1|2»; }", "return fast();",
        "unknown", "fast() changed", "safe",
    ),
    "respelled header": (
        "#define X_VERSION «1|2»\n"
        "static inline int one(void) {«|\n  /* one */» return 1; }«|int g(void);»",
        "«|int g(void) { return 1; }»", "return plain(one()) != 1;", "safe", "libx.so.1", "safe",
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_a_change_reaches_only_those_who_use_it(case, world):
    header, source, body, impact, words, bystander = CASES[case]
    world.releases(header, source)
    world.program("user", body, "-s -fPIE")
    world.program("bystander", "return plain(0);")
    assert world.verdicts() == {"user": impact, "bystander": bystander}
    assert words in world.evidence("user")


def test_a_new_soname_breaks_even_an_idle_link(world):
    world.releases("", "", soname="libx.so.«1|2»")
    world.program("idle", "return 0;")
    world.program("stranger", "return 0;", alone=True)
    assert world.verdicts() == {"idle": "breaks"}
    assert "needs libx.so.1, which is now libx.so.2" in world.evidence("idle")


def test_symbol_versions(world):
    world.shop.write("old.map", "V1 { global: plain; f; local: *; }; V2 { global: g; } V1;")
    world.shop.write("new.map", "V1 { global: plain; local: *; }; V3 { global: f; g; } V1;")
    source = "int f(void) { return 0; } int g(void) { return 0; }"
    world.releases("int f(void); int g(void);", source, "-Wl,--version-script=«old|new».map")
    world.program("moved", "return f();")
    world.program("node", "return g();")
    world.program("kept", "return plain(0);")
    assert world.verdicts() == {"moved": "breaks", "node": "breaks", "kept": "safe"}
    assert "f@V1" in world.evidence("moved")
    assert "needs version V2" in world.evidence("node")


def test_other_ways_to_a_removed_symbol(world):
    world.releases("int gone(void);", "«int gone(void) { return 0; }|»")
    world.program("weak", "return gone ? gone() : 0;", before="#pragma weak gone")
    opening = 'return !dlsym(dlopen("libx.so.1", RTLD_NOW), "{}");'
    for name in ("gone", "plain"):
        world.program(f"opens-{name}", opening.format(name), "-s -ldl", "#include <dlfcn.h>", True)
    world.program("static", "return gone();", before="int gone(void) { return 0; }", alone=True)
    world.library("libcopy.so", "int gone(void) { return 0; }")
    world.program("lent", "return gone();", "-s -lcopy")
    assert world.verdicts() == {
        "weak": "unknown",
        "opens-gone": "unknown",
        "opens-plain": "safe",
        "libcopy.so": "safe",
        "lent": "unknown",
    }


def test_without_types_nothing_is_safe_but_the_same_bytes(world):
    world.releases("int f(«int|double»);", "int f(«int|double» x) { return x; }", ships=False)
    world.program("user", "return f(7) != 7;")
    assert world.verdicts() == {"user": "unknown"}
    assert "neither debug information nor a header" in world.evidence("user")
    world.programs.clear()
    assert world.verdicts(*[world.shop.root / "old"] * 2) == {"user": "safe"}


def test_dwarf_alone_owns_what_it_cannot_see(world):
    world.releases(*CASES["record"][:2], "-g", ships=False)
    world.program("user", CASES["record"][2])
    world.program("bystander", "return plain(0);")
    assert world.verdicts() == {"user": "breaks", "bystander": "safe"}
    assert [gap["what"] for gap in world.outcome.json["unchecked"]] == ["what users compiled in"]


def test_a_users_debug_information_is_evidence(world):
    header = "enum { «|EXTRA,» FAST }; static inline int code(void) { return «1|2»; }" + POINT
    world.releases(header + "int f(struct point *);", "int f(struct point *p) { return p->x; }")
    for name, expression in {"enum": "FAST", "inline": "code() - 1", "neither": "0"}.items():
        world.program(name, f"return plain({expression});", "-g -O2")
    world.program("table", "return plain(table[0]);", "-g -O2", "static int table[] = {FAST};")
    world.shop.write("part.c", '#include "old/include/x.h"\nint part(void) { return FAST; }')
    world.shop.run("gcc -c -fPIC part.c")
    world.program("partly", "int part(void); return plain(part());", "-g part.o")
    world.library("libholds.so", "int peek(struct point *p) { return plain(p->x); }", "-g")
    world.library("libapart.so", "int twice(int x) { return 2 * plain(x); }", "-g")
    doubted = dict.fromkeys(("enum", "inline", "table", "partly", "libholds.so"), "unknown")
    assert world.verdicts() == doubted | {"neither": "safe", "libapart.so": "safe"}


def test_a_stripped_library_may_be_handed_a_record(world):
    world.releases(*CASES["record"][:2])
    world.library("libholds.so", "int peek(struct point *p) { return plain(p->x); }")
    world.library("libapart.so", "int twice(int x) { return 2 * plain(x); }")
    assert world.verdicts() == {"libholds.so": "unknown", "libapart.so": "unknown"}
    world.shop.write("users/apart.h", "int twice(int);")
    assert world.verdicts() == {"libholds.so": "unknown", "libapart.so": "safe"}


def test_classes(world):
    header = """
    struct Shape { «virtual int a(); virtual int b();|virtual int b(); virtual int a();» };
    struct Base { virtual int a(); «|virtual int more();» }; Base *base(); int drive(Base *);
    struct Box { Box(); «|long first[8];» int size; }; Shape *shape();
    """
    source = """
    int Shape::a() { return 0; } int Shape::b() { return 1; } Shape *shape() { return new Shape; }
    int Base::a() { return 0; } «|int Base::more() { return 0; }» Base *base() { return new Base; }
    int drive(Base *b) { return b->«a|more»(); } Box::Box() : «|first{},» size(7) {}
    """
    world.releases(header, source, "-s -lstdc++", "c++")
    world.program("calls", "return shape()->a();", "-s -lstdc++")
    world.program("makes", "static Box box[1]; return box->size != 7;", "-s -lstdc++")
    derived = "struct Mine : Base { virtual int mine() { return 1; } };"
    world.program("derives", "Mine mine; return drive(&mine);", "-s -lstdc++", derived)
    world.program("borrows", "return base()->a();", "-s -lstdc++")
    world.program("bystander", "return plain(0);", "-s -lstdc++")
    broken = dict.fromkeys(("calls", "makes", "derives"), "breaks")
    assert world.verdicts() == broken | {"borrows": "unknown", "bystander": "safe"}


def test_an_exception_needs_no_import(world):
    header, source = (
        "struct Error { «|long id;» int code; }; void fail();",
        "Error e{}; e.code = 7;",
    )
    world.releases(header, f"void fail() {{ {source} throw e; }}", "-s -lstdc++", "c++")
    world.program(
        "reads", "try { fail(); } catch (Error &e) { return e.code != 7; }", "-s -lstdc++"
    )
    world.program("swallows", "try { fail(); } catch (...) { return 0; }", "-s -lstdc++")
    assert world.verdicts() == {"reads": "unknown", "swallows": "safe"}


def test_a_common_block_is_shared_though_not_imported(world):
    routine = "subroutine set\n{}\nn = 7\nend\nsubroutine idle\nend\n"
    blocks = {"old": "common /state/ n, m", "new": "common /state/ m, n"}
    for side, block in blocks.items():
        world.shop.write(f"{side}/x.f90", routine.format(block))
        world.shop.run(f"gfortran -g -shared -fPIC {side}/x.f90 -o {side}/libx.so")
    (world.shop.root / "users").mkdir()
    for name, body in {
        "reads": f"{blocks['old']}\ncall set\nprint *, n",
        "calm": "call idle",
    }.items():
        world.shop.write("main.f90", f"{body}\nend\n")
        world.shop.run(f"gfortran -s main.f90 -Lold -lx -o users/{name}")
    printed = [world.shop.run(f"LD_LIBRARY_PATH={side} users/reads").stdout for side in blocks]
    assert [text.strip() for text in printed] == ["7", "0"]
    assert world.verdicts() == {"reads": "breaks", "calm": "safe"}


def test_lone_libraries_without_a_soname(world):
    old, new = (world.shop.library(f"{n}.so", PLAIN + f"int {n};", "-g") for n in ("a", "b"))
    world.shop.program("users/user", "int plain(int); int main() { plain(0); }", "-L. -l:a.so")
    assert world.verdicts(old, new) == {"user": "safe"}


@pytest.mark.parametrize("shows", ["-g", "headers", "nothing"])
def test_types_pass_through_a_user_to_its_users(shows, world):
    world.releases(*CASES["record"][:2])
    flags = "-g" if shows == "-g" else "-s"
    passes, hides = "int passes(struct point *p)", "int hides(void)"
    world.library("libpasses.so", passes + "{ return f(p); }", flags)
    world.library("libhides.so", hides + "{ struct point p[4] = {{7}}; return f(p); }", flags)
    if shows == "headers":
        for name, text in {"passes": f"#include <x.h>\n{passes};", "hides": f"{hides};"}.items():
            world.shop.write(f"users/{name}.h", text)
    body = "struct point p[4] = {{7}}; return passes(p) != 7;"
    world.program("a-top", body, "-s -lpasses", passes + ";", alone=True)
    world.program("b-top", "return hides() != 7;", "-s -lhides", hides + ";", alone=True)
    through = "unknown" if shows == "nothing" else "breaks"
    found = world.verdicts()
    assert (found["a-top"], found["b-top"], found["libhides.so"]) == (through, "unknown", "breaks")
    order = ["libhides.so", "libpasses.so", "a-top", *["b-top"] * (shows == "nothing")]
    assert world.outcome.json["rebuild"] == order


def test_the_api_a_snapshot_and_the_text(world, hetval, monkeypatch):
    world.releases(*CASES["inline wrapper"][:2])
    world.program("user", "return fast();")
    world.program("bystander", "return plain(0);")
    monkeypatch.chdir(world.shop.root)
    api.snapshot("old", "old.json")
    users = api.impact("old.json", "new", users=["users/user", "users/bystander"]).details["users"]
    assert [(one["subject"], one["impact"]) for one in users] == [
        ("users/bystander", "safe"),
        ("users/user", "unknown"),
    ]
    text = hetval("impact", "old", "new", "--users", "users", format="text").out
    assert "Rebuild, in this order:\n  user (unknown)\nCan be left alone:\n  bystander\n" in text
    saved = json.loads((world.shop.root / "old.json").read_text())
    saved["libraries"] = [library[:-2] for library in saved["libraries"]]  # as first released
    world.shop.write("old.json", json.dumps(saved))
    assert api.impact("old.json", "new", "users/user").details["users"][0]["impact"] == "unknown"


def test_bad_input(world, hetval, monkeypatch):
    world.releases("", "")
    world.program("user", "return plain(0);")
    monkeypatch.chdir(world.shop.root)
    for words, said in {
        ("--users", "./absent"): "does not exist",
        ("--users", "conda-forge"): "is no package",
        ("--users", "users", "--repodata-patch", "p.yaml"): "needs one conda channel",
        (): "--users",
    }.items():
        outcome = hetval("impact", "old", "new", *words)
        assert (outcome.status, said in outcome.err) == (2, True), outcome.err
    world.shop.write("users/cut", (world.shop.root / "users/user").read_bytes()[:200])
    outcome = hetval("impact", "old", "new", "--users", "users")
    assert [user["impact"] for user in outcome.json["users"]] == ["unknown", "safe"]
    assert outcome.status == 3


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 code is compared")
@pytest.mark.parametrize("flags", ["-s -O0 -fstack-protector-all", "-s -O2 -fno-plt"])
def test_the_same_machine_code_stands_in_for_types(flags, world):
    source = """
    #include <stdlib.h>
    «int gone(int x) { return x * x; }|» struct point { «|long pad;» int x; };
    int read_x(struct point *p) { return p->x; }
    int forwards(struct point *p) { return read_x(p); }
    int calls(int x) { return atoi((char[]){'0', 0}) + plain(x) * 1.5; }
    int scales(int x) { return x * «1.5|2.5»; }
    struct point *get(void) { static struct point p = {.x = 7}; return &p; }
    """
    world.releases("", source, flags, ships=False)
    declared = "int forwards(int *), calls(int), scales(int), *get(void);"
    for name, body in {
        "calls": "return calls(2) != 3;",
        "forwards": "int p[4] = {7}; return forwards(p) != 7;",
        "scales": "return scales(2) != 3;",
        "peeks": "return *get() != 7;",
    }.items():
        world.program(name, body, before=declared)
    doubted = dict.fromkeys(("forwards", "scales", "peeks"), "unknown")
    assert world.verdicts() == doubted | {"calls": "safe"}
    assert "what users compiled in" in [gap["what"] for gap in world.outcome.json["unchecked"]]


@pytest.mark.parametrize(
    ("carrier", "ships"), [("void *", False), ("char *", True), ("unsigned long", True)]
)
def test_a_record_that_travels_without_its_type(carrier, ships, world):
    source = f"int f({carrier} p) {{ return ((struct point *)p)->x; }}"
    world.releases(f"{POINT} int f({carrier});", source, "-g", ships=ships)
    world.program("user", f"struct point p[4] = {{{{7}}}}; return f(({carrier})p) != 7;")
    world.program("bystander", "return plain(0);")
    assert world.verdicts() == {"user": "unknown", "bystander": "safe"}


def test_a_record_that_stays_between_two_users_breaks_neither(world):
    world.releases(*CASES["record"][:2])
    peek = "int peek(struct point *p)"
    world.library("libholds.so", peek + "{ return plain(p->x); }", "-g")
    body = "struct point p = {7}; return peek(&p) != 7;"
    world.program("top", body, "-s -lholds", peek + ";", alone=True)
    assert world.verdicts() == {"libholds.so": "unknown", "top": "unknown"}
    assert world.outcome.json["rebuild"] == ["libholds.so", "top"]
