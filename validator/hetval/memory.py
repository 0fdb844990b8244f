"""Python's garbage collector, held back."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_wanted: dict[object, tuple[int, int, int]] = {None: gc.get_threshold()}
_unswept: list[bool] = []
_MANY = 20_000  # objects, of which a search takes a noticeable time


@contextmanager
def collecting_after(allocations: int) -> Iterator[None]:
    """Millions of small records are made and kept: look for garbage seldom, or with 0 never."""
    _wanted[key := object()] = (allocations, 20, 20)
    gc.set_threshold(allocations, 20, 20)
    try:
        yield
    finally:
        del _wanted[key]  # threads may end their blocks in any order
        gc.set_threshold(*list(_wanted.values())[-1])


@contextmanager
def collecting_later(allocations: int = 0) -> Iterator[None]:
    """Likewise, and not at the end: the command line leaves that to its next such block, if any."""
    if _unswept:
        _unswept.clear()
        gc.collect()
    is_inner = len(_wanted) > 1
    with collecting_after(allocations):
        yield
        if is_inner and gc.get_count()[0] > _MANY and not gc.get_freeze_count():
            gc.freeze()  # and back, which makes every object old without looking at any
            gc.unfreeze()
            _unswept.append(True)
