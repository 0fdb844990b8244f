"""Assemble and link a graph, for x86-64. That takes a tenth of the time of compiling it."""

import functools
import os
import subprocess

from hetval.binary.loader.ldso import Loader
from hetval.binary.read import Reader

LOADER = "/lib64/ld-linux-x86-64.so.2"
_USES = {
    "function": "call {0}@PLT",
    "data": "movq {0}@GOTPCREL(%rip), %rax",
    "tls": ".byte 0x66; leaq {0}@tlsgd(%rip), %rdi; .value 0x6666; rex64; call __tls_get_addr@PLT",
    "initial-exec": "movq {0}@gottpoff(%rip), %rax",
}
_SECTIONS = {
    "function": (".text", "function"),
    "data": (".data", "object"),
    "tls": ('.section .tbss,"awT",@nobits', "tls_object"),
}
_START = ".text; .globl _start; _start: "
_ENTRIES = {
    "program": _START + "xor %edi, %edi; call exit@PLT",
    "host": _START + "xor %edi, %edi; cmpq $1, (%rsp); je 1f; movq 16(%rsp), %rdi; mov $2, %esi; "
    "call dlopen@PLT; xor %edi, %edi; test %rax, %rax; sete %dil; 1: call exit@PLT",
    "plugin": ".text; .globl plugin_start; .type plugin_start, @function; plugin_start: ret",
    # An empty PyModuleDef, for multi-phase initialization.
    "extension": ".text; .globl PyInit_{0}; PyInit_{0}: leaq 1f(%rip), %rdi; "
    'jmp PyModuleDef_Init@PLT; .data; 1: .quad 1, 0, 0, 0, 0, 2f; .zero 56; 2: .asciz "{0}"',
}


def soname(node):
    if node.role == "library":
        return f"lib{node.name}.so{node.number}"
    return node.name + ".so" * (node.role in ("plugin", "extension"))


def path_of(node):
    """Of the file itself, under the root."""
    return f"{node.folder}/{soname(node)}{'.0' * bool(node.link)}"


def build(nodes, folder, words=()):
    """Leave the shipped files in `folder/root`. The programs' text holds the `words`."""
    (folder / "work").mkdir(parents=True)
    for node in nodes:
        file, linked = folder / "root" / path_of(node), folder / "work" / soname(node)
        file.parent.mkdir(parents=True, exist_ok=True)
        _link(node, file, folder / "work", True, words)
        if node.role != "library":
            continue
        if len(set(node.versions)) > 1 or any(symbol.dropped for symbol in node.defines):
            _link(node, linked, folder / "work", False, words)
        else:
            os.link(file, linked)
        if not node.shipped:
            file.unlink()
        elif node.link:
            file.with_name(soname(node)).symlink_to(file.name + "x" * (node.link == "dangling"))
    return folder / "root"


def _link(node, file, work, shipped, words):
    subprocess.run(
        ["as", "-o", work / "x.o"], input=_source(node, shipped, words), text=True, check=True
    )
    command = ["ld", work / "x.o", "-o", file, "-z", "noexecstack", *node.flags]
    if node.role in ("program", "host"):
        command += ["-pie", "-dynamic-linker", LOADER, "--allow-shlib-undefined"]
        command += ["--export-dynamic"] * (node.role == "host")
    else:
        command += ["-shared", *["-soname", soname(node)] * (node.role == "library")]
    if node.versions and (version := node.versions[shipped]):
        (work / "x.map").write_text(f"{version} {{ global: *; }};")
        command += ["--version-script", work / "x.map"]
    for folder in node.searches:
        command += ["-rpath", f"$ORIGIN/{os.path.relpath(folder, node.folder)}"]
    command.append("--disable-new-dtags" if node.tag == "RPATH" else "--enable-new-dtags")
    command += ["-rpath-link", work, *(work / soname(other) for other in node.needs), *_c_library()]
    result = subprocess.run(command, capture_output=True, text=True)
    assert not result.returncode, result.stderr


def _source(node, shipped, words):
    lines = [_ENTRIES.get(node.role, "").format(node.name), ".text"]
    for symbol, how in node.uses:
        lines += [f".weak {symbol.name}"] * (how == "weak")
        lines.append(_USES.get(how, _USES[symbol.kind]).format(symbol.name))
    for symbol in node.defines:
        if not (shipped and symbol.dropped):
            (section, kind), name = _SECTIONS[symbol.kind], symbol.name
            lines.append(f"{section}; .balign 8; .globl {name}; .type {name}, @{kind}")
            lines.append(f".size {name}, {symbol.size}; {name}: .zero {symbol.size}")
    if node.role in ("program", "host"):
        lines += [f'.section .rodata; .asciz "{word}"' for word in words]
    return "\n".join(lines) + "\n"


@functools.cache
def _c_library():
    """Before glibc 2.34, dlopen is in a library of its own."""
    loader = Loader(Reader())
    (libc,) = loader.installed("libc.so.6")
    others = () if "dlopen" in libc.export_names else loader.installed("libdl.so.2")
    return [binary.path for binary in (libc, *others)]
