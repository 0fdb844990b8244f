"""Draw a graph of libraries, programs, plugins and extensions, with a few things gone wrong."""

import random
from dataclasses import dataclass, field

# Names that a heuristic might trust. A graph's own are replaced by these when it is renamed.
TRUSTED_FOLDERS = ["tests", "stubs", "sysroot", "plugins", "libexec", "modules", "fixtures"]
TRUSTED_FILES = ["k_core", "k_seq", "k_par", "cudart", "ibverbs", "X11", "num", "numcblas", "tcl"]
TRUSTED_SYMBOLS = ["Py_", "PyList_", "lua_", "Tcl_", "cuMem", "Perl_", "rb_", "MPI_", "cblas_"]


@dataclass(eq=False)
class Symbol:
    name: str
    kind: str  # function, data or tls
    size: int = 8
    dropped: bool = False  # its library had it when the others were linked


@dataclass(eq=False)
class Node:
    role: str  # library, program, host, plugin or extension
    name: str
    folder: str
    number: str = ""  # of its SONAME
    link: str = ""  # `good` or `dangling`, if the SONAME is a link to the file
    versions: tuple = ()  # of its symbols: when the others were linked, and as shipped
    defines: list = field(default_factory=list)
    needs: list = field(default_factory=list)
    uses: list = field(default_factory=list)  # a symbol, and `strong`, `weak` or `initial-exec`
    tag: str = ""  # RPATH or RUNPATH
    searches: list = field(default_factory=list)
    flags: list = field(default_factory=list)
    shipped: bool = True


def draw_graph(seed):
    """The nodes, each after those that it needs."""
    rng = random.Random(seed)
    slip = rng.choice([0, 0.02, 0.05, 0.12])  # how often each thing goes wrong
    nodes = []
    roles = ["library"] * rng.randint(1, 5) + ["program"] * rng.randint(0, 2)
    roles += (["host"] + ["plugin"] * rng.randint(1, 2)) * (rng.random() < 0.5)
    roles += ["extension"] * (rng.random() < 0.3)
    for number, role in enumerate(roles):
        node = _node(rng, slip, role, f"n{number}")
        _connect(rng, slip, node, nodes)
        nodes.append(node)
    return nodes


def _node(rng, slip, role, name):
    folders = {"library": ["lib", "lib", "lib64", "lib/sub", "opt"], "plugin": ["lib/app", "bin"]}
    node = Node(role, name, rng.choice(folders.get(role, ["site" if role[0] == "e" else "bin"])))
    kinds = ["function", "function", "data"] + ["tls"] * (role == "library")
    for number in range(rng.randint(1, 3) * (role in ("library", "host"))):
        kind = rng.choice(kinds)
        size = rng.choice([8, 8, 600, 1200, 4096]) if kind == "tls" else 8
        node.defines.append(Symbol(f"{name}_s{number}", kind, size, rng.random() < slip))
    if role == "library":
        node.number = rng.choice(["", ".1", ".2"])
        node.link = rng.choice(["", "dangling" if rng.random() < slip else "good"])
        node.shipped = rng.random() >= slip
        if rng.random() < 0.35:
            node.versions = ("V1", rng.choice(["V2", ""]) if rng.random() < 2 * slip else "V1")
    node.flags += ["-z", "now"] * (rng.random() < 0.3)
    node.flags += ["-z", "nodlopen"] * (rng.random() < slip / 2 and role not in ("program", "host"))
    return node


def _connect(rng, slip, node, earlier):
    libraries = [other for other in earlier if other.role == "library"]
    node.needs = rng.sample(libraries, min(len(libraries), rng.randint(0, 3)))
    lenders = list(node.needs)
    lenders += [other for other in earlier if other.role == "host" and node.role == "plugin"]
    if node.role not in ("program", "host"):
        lenders += [other for other in libraries if rng.random() < slip]  # it is underlinked
        if rng.random() < 2 * slip + 0.05:
            how = "strong" if rng.random() < 4 * slip else "weak"
            node.uses.append((Symbol(f"{node.name}_lost", "function"), how))
    for symbol in dict.fromkeys(symbol for other in lenders for symbol in other.defines):
        ways = ["strong", "initial-exec"] if symbol.kind == "tls" else ["strong"] * 4 + ["weak"]
        node.uses += [(symbol, rng.choice(ways))] * (rng.random() < 0.7)
    node.tag = rng.choice(["RPATH", "RUNPATH"])
    reach = node.needs + libraries * (node.role in ("program", "host") and rng.random() < 0.5)
    folders = dict.fromkeys(other.folder for other in reach)
    node.searches = [folder for folder in folders if rng.random() >= 2 * slip]


def rename(nodes, seed):
    """Give every folder, file and symbol a name that looks like an excuse."""
    rng = random.Random(seed)
    folders = {name: name for name in ("lib", "lib64", "bin", "site")}
    folders |= zip(
        ("lib/sub", "lib/app"), (f"lib/{x}" for x in rng.sample(TRUSTED_FOLDERS, 2)), strict=True
    )
    folders["opt"] = rng.choice(TRUSTED_FOLDERS)
    stems = iter(rng.sample(TRUSTED_FILES, len(TRUSTED_FILES)))
    for node in nodes:
        node.folder, node.searches = folders[node.folder], [folders[x] for x in node.searches]
        if node.role == "library":
            node.name, node.number = next(stems), node.number and ".77"
    symbols = (symbol for node in nodes for symbol in (*node.defines, *(s for s, _ in node.uses)))
    for symbol in dict.fromkeys(symbols):
        symbol.name = rng.choice(TRUSTED_SYMBOLS) + symbol.name.title()
    for node in nodes:
        node.number = node.number or ".77" * (node.role == "library")  # not this machine's copy
