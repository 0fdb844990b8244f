"""Python's garbage collector, held back."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collecting_after(allocations: int) -> Iterator[None]:
    """Millions of small records are made and kept: look for garbage seldom, or with 0 never."""
    usual = gc.get_threshold()
    gc.set_threshold(allocations, 20, 20)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
