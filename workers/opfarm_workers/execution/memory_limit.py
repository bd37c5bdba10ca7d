"""A bound on what a reference may allocate for a call that no op's author has chosen."""

import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil


@contextmanager
def memory_limit(more_bytes: int) -> Iterator[None]:
    """Past it an allocation raises MemoryError. Start no process meanwhile: it would inherit it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_AS)
    limit = psutil.Process().memory_info().vms + more_bytes
    if soft == resource.RLIM_INFINITY or limit < soft:
        with suppress(ValueError):  # macOS has no such limit.
            resource.setrlimit(resource.RLIMIT_AS, (limit, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, (soft, hard))
