"""CUDA and Fortran code carries another compiler's mark."""

from hetval.analysis.abi.names import is_fortran
from hetval.model.binary import Binary
from hetval.model.rule import Excuse

OTHER_LANGUAGE = Excuse(
    "other-language",
    "nvcc hands host code to GCC, and Fortran has a compiler of its own. So a binary that holds "
    "GPU code or looks like Fortran may carry another mark than that of the variant's compiler.",
)


def is_other_language(binary: Binary) -> bool:
    """Whether it holds GPU code, loads libgfortran, or exports only Fortran's names."""
    if "libgfortran" in " ".join(binary.needed) or ".nv_fatbin" in binary.section_names:
        return True
    names = [name for name in binary.export_names if not name.startswith("_") or "_MOD_" in name]
    return binary.kind == "library" and bool(names) and all(map(is_fortran, names))
