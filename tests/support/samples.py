"""Reports to render: an ordinary one, and one whose every text is hostile."""

import itertools

from hetval.model.report import Examined, Finding, Report, Unchecked
from hetval.model.variant import Artifact, Variant


def variant(cuda="none", compiler="gcc", mpi="none", package="solver", **more):
    name = f"{package}-{cuda}-{compiler}-{mpi}"
    return Variant(name, package, "1.0", cuda, compiler, mpi, **more)


def matrix():
    """18 variants, of which those for CUDA 13.0 failed."""
    axes = ("none", "12.9", "13.0"), ("gcc", "intel"), ("none", "openmpi", "mpich")
    return tuple(
        variant(*values, status=status, recipe="recipes/solver/meta.yaml")
        for values in itertools.product(*axes)
        for status in ["failed" if values[0] == "13.0" else "passed"]
    )


def pull_request():
    variants = matrix()
    broken = [item.id for item in variants if item.status == "failed"]
    new = [
        Finding(
            "undefined-symbol",
            "error",
            "lib/libsolver.so.1",
            "2 symbols of cudart are undefined.",
            ("cudaMalloc", "cudaFree"),
            "Link with `-lcudart`.",
            "recipes/solver/meta.yaml",
            12,
            (name,),
            in_base=False,
        )
        for name in broken
    ]
    old = Finding(
        "path-leak",
        "warning",
        "lib/pkgconfig/solver.pc",
        "It names the build folder.",
        variants=tuple(item.id for item in variants),
        in_base=True,
    )
    loads = {"libc.so.6": "/lib/libc.so.6", "libcudart.so.13": None}
    return Report(
        findings=(old, *new),
        unchecked=(Unchecked("lib/libsolver.so.1", "GPU tests", "this machine has no GPU"),),
        binaries=18,
        variants=variants,
        summary=("Selected 18 of 36 variants.",),
        examined=(
            Examined("lib/libsolver.so.1", loads, ("sm_80", "compute_90"), broken[0]),
            Examined("bin/solve", {"libsolver.so.1": "lib/libsolver.so.1"}, (), broken[0]),
        ),
    )


def incomplete():
    return Report(
        unchecked=(Unchecked("shard 2/2", "every variant", "its run is missing", required=True),),
        variants=(variant(status="passed"), variant("12.9", status="incomplete")),
    )


def filled_with(text, log=""):
    """A report with `text` in every field that a recipe, a binary or a log can reach."""
    artifact = Artifact(text, text, text, text, text)
    first = Variant(*[text] * 6, {text: text}, text, (text,), log=log, artifacts=(artifact,))
    second = Variant(text + "2", *[text] * 5, {text: "other"})
    return Report(
        findings=(Finding(text, "error", text, text, (text, text), text, text, 3, (text,)),),
        unchecked=(Unchecked(text, text, text), Unchecked(text, text, text, required=True)),
        variants=(first, second),
        summary=(text,),
        examined=(Examined(text, {text: None, text + "2": text + "3"}, ("sm_80",), text),),
    )


HOSTILE = (
    '</pre></title></code>"><script>alert(1)</script><img src=x onerror=alert(1)>',
    "@everyone #12 GH-12 :tada: $x$ [link](https://example.test) www.example.test ![i](u)",
    "a | b \\| c ` d `` e\n```\n# heading\n/close\n</details>",
    "\x1b[2J\x00\x07\r\u202eevil \udcff ]]> &amp; {{ 7*7 }} {0}",
    "1. std::vector<int>::operator*(__a, __b) _x_ **y** ~~z~~",
)
