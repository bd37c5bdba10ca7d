"""A bound on what a reference may allocate for a call that no op's author has chosen."""

import resource
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

_size_before_shard: int | None = None


@contextmanager
def as_one_shard() -> Iterator[None]:
    """What the process holds at the start is no case's doing."""
    global _size_before_shard
    _size_before_shard = psutil.Process().memory_info().vms
    try:
        yield
    finally:
        _size_before_shard = None


def taken_by_shard() -> int:
    size = psutil.Process().memory_info().vms
    return max(size - (_size_before_shard or size), 0)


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
