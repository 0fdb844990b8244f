"""Whether a binary is worth decoding, told from its bytes: loading the decoder takes longer."""

import re

from hetval.binary.calls import can_read
from hetval.binary.elf.tables import ElfContents
from hetval.binary.x86 import marks
from hetval.binary.x86.image import Image
from hetval.knowledge import x86
from hetval.model.binary import Binary

_SAMPLE = 64 << 10
# What compilers write most for x86-64-v3 and later. From Intel's manual, volume 2, sections 2.3 and
# 2.7, and appendix A.
_LATER = re.compile(
    rb"\xc5[\xf8-\xfe][\x10\x11\x28-\x2a\x57-\x59\x5c\x5e\x6f\x77\x7f\xef]"  # AVX's moves, sums
    rb"|\xc4[\x42\x62\xc2\xe2].[\x98-\xbf\xf2\xf3\xf5-\xf7]"  # FMA and BMI
    rb"|\x62[\xf1\xf2][\x7c-\x7e\xfd\xfe][\x08\x28\x48]",  # AVX-512
    re.DOTALL,
)


def may_exceed_v2(binary: Binary) -> bool:
    """Whether its note, its recorded options or a sample of its code suggest a higher level."""
    if not can_read(binary) or not isinstance(binary.contents, ElfContents):
        return False
    layout = binary.contents.layout
    with layout.opened():
        image = Image(binary, layout)
        windows = image.windows(image.span, _SAMPLE)
        if marks.noted_level(layout) > 2 or any(_LATER.search(image.code(x)) for x in windows):
            return True
        return any(x86.allowed_by(line) - x86.LEVELS[2] for line in marks.recorded_options(binary))
