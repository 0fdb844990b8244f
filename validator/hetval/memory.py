"""Python's garbage collector, held back."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_wanted: dict[object, tuple[int, int, int]] = {None: gc.get_threshold()}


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
