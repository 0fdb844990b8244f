"""CUDA and Fortran code carries another compiler's mark."""

from hetval.analysis.abi.names import is_fortran
from hetval.binary.calls import source_languages
from hetval.model.binary import Binary
from hetval.model.rule import Excuse

OTHER_LANGUAGE = Excuse(
    "other-language",
    "nvcc hands host code to GCC; HIP and Fortran have compilers of their own. So a binary with "
    "GPU or Fortran code may carry another mark than that of the variant's compiler. Where only "
    "its names look like Fortran's, it remains a warning.",
    risk="it was not compiled by the variant's compiler, which is right only if it is Fortran",
)


def other_language(binary: Binary) -> tuple[str, bool] | None:
    """What speaks for CUDA or Fortran, and whether that is proof."""
    if {".nv_fatbin", ".hip_fatbin"} & set(binary.section_names):
        return "holds GPU code", True
    languages = source_languages(binary)
    if "fortran" in languages or "libgfortran" in " ".join(binary.needed):
        return "holds Fortran code", True
    names = [name for name in binary.export_names if not name.startswith("_") or "_MOD_" in name]
    looks_so = binary.kind == "library" and names and all(map(is_fortran, names))
    return ("exports only names like Fortran's", False) if looks_so else None
