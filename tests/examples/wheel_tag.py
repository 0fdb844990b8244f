"""An abi3 wheel uses a function that the stable ABI gained after its tag's version."""

import os

TOOLCHAIN = "gnu"
FILES = {
    "fast.c": "void PyModule_AddObjectRef(); void PyInit_fast() { PyModule_AddObjectRef(); }",
    "app-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: app\nVersion: 1.0\n",
    "app-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: false\n",
    "app-1.0.dist-info/RECORD": "fast.abi3.so,,\n",
}
BUILD = "gcc -shared -fPIC fast.c -o fast.abi3.so"
PACK = f"python3 -m zipfile -c out/app-1.0-%s-abi3-linux_{os.uname().machine}.whl *.so *-info"
BROKEN = PACK % "cp38"
FIXED = PACK % "cp310"
EXPECT = ["PyModule_AddObjectRef is stable since 3.10", "cp310-abi3", "requires-python"]
