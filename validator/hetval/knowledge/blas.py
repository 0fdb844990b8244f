"""The names of BLAS and LAPACK routines, as patterns held against the reference libraries."""

from hetval import patterns

_BLAS = (
    r"(?:[sdcz](?:axpy|axpby|copy|scal|swap|rotg|g[eb]mv|t[rbp][ms]v|(?:ge|sy|tr)mm|gemmtr?|syr2?k"
    r"|trsm)|[sd](?:rot|rotmg?|dot|nrm2|asum|s[ybp]mv|ger|s[yp]r2?)"
    r"|[cz](?:dot[cu]|h[ebp]mv|ger[cu]|h[ep]r2?|hemm|her2?k)"
    r"|i[sdcz]amax|(?:sc|dz)(?:nrm2|asum)|(?:cs|zd)(?:scal|rot)|s?dsdot|xerbla|lsame)"
)
_MATRIX = "bd|gb|ge|gg|gt|hb|he|hg|hp|hs|op|or|pb|pf|po|pp|ps|pt|sb|sp|st|sy|tb|tg|tp|tr|tz|un|up"
_OPERATION = (
    "bak|bal|brd|con|ebz|edc|egr|ein|emr|eqr|equb?|eqz|erf|es[x3]?|ev[cdrx3]?|exc|glm|gst|gv[dx]?"
    "|[gm](?:br|hr|lq|ql|qr|rq|rz|tr|2r|2l|l2|r2)|hrd|jsv|(?:lq|ql|qr|rq)[f2t]|ls[desxy]?|qp[3f]"
    "|rfs|rzf|sd[cd]|sen|sna|sqr|sv[djx]?|svd[3qx]|syl3?|tf2|trd|trf2?|tri2?|trs2?|csd|esv|evc3"
    "|hd3|m?(?:qr|lq)t?|qrfp|qrt[23]|sja|tsls|t[tpr][fpr]"
)
_AUXILIARY = (
    "bad|cgv|cn2|con|cpy|div|e2|ev2|hqr|mch|n(?:ge|gb|he|hs|sp|st|sy|tr|v2)|py[23]|rf[bgtx]?|rnv"
    "|rtg|scl|set|srt|ssq|swp|trs|uum"
)
_LAPACK = (
    rf"(?:[sdcz](?:(?:{_MATRIX})(?:{_OPERATION})(?:_rook|_rk|_3|_aa)?(?:_2stage)?|la(?:{_AUXILIARY}))"
    r"|[cz](?:rot|s[yp](?:mv|r))|ilaenv|ilaver)"  # complex forms that BLAS lacks
)

# ILP64 builds add `64_` (OpenBLAS) or `_64` (MKL) to each name.
_SUFFIX = r"(?:_?64_?)?"
BLAS = rf"{_BLAS}(?:_{{1,2}}|_64_?)"
LAPACK = rf"{_LAPACK}(?:_{{1,2}}|_64_?)"
CBLAS = rf"cblas_{_BLAS}(?:_sub)?{_SUFFIX}"
LAPACKE = r"LAPACKE_\w+"
SCALAPACK = rf"p(?:{_BLAS}|{_LAPACK}|[sdcz]gemr2d)_|C?blacs_\w+|descinit_|numroc_"

_ILP64 = patterns.lazy(r"(\w+?)_*64_{0,2}")
_LIBRARY_WIDTHS = {
    "ILP64": patterns.lazy(r"lib(mkl_\w+_ilp64|(c?blas|lapacke?|openblas|flexiblas)64)[.-]"),
    "LP64": patterns.lazy(r"lib(mkl_\w+_lp64|mkl_rt|c?blas|lapacke?|openblas|flexiblas)[.-]"),
}


def width_of_library(file: str) -> str | None:
    """The integers that a library of this name takes, in the routines that have no suffix."""
    name = file.rpartition("/")[2]
    return next((width for width, names in _LIBRARY_WIDTHS.items() if names.match(name)), None)


def without_ilp64_suffix(name: str) -> str | None:
    """The LP64 spelling of a name like `dgemm_64_`; None if it has no such suffix."""
    match = _ILP64.fullmatch(name)
    if not match:
        return None
    return match[1] if name.startswith(("cblas_", "LAPACKE_")) else f"{match[1]}_"


def ilp64_spellings(narrow: str) -> list[str]:
    """The names that ILP64 builds give a routine. They differ on where the underscore goes."""
    stem = narrow.rstrip("_")
    return [f"{stem}{suffix}" for suffix in ("_64_", "_64", "64_", "64__", "_64__")]
