"""Paddle's registry of kernels."""

from __future__ import annotations

from functools import cache

from paddle.base import core


@cache
def _keys() -> dict[str, list[str]]:
    """For each kernel, keys that print as `(CPU, Undefined(AnyLayout), float32)`."""
    return dict(core._get_registered_phi_kernels())


def registered_on(backend: str) -> list[str]:
    prefix = f"({backend},"
    return sorted(name for name, keys in _keys().items() if any(k.startswith(prefix) for k in keys))


def exists(kernel: str, backend: str, dtype: str) -> bool:
    keys = _keys().get(kernel, ())
    return any(key.startswith(f"({backend},") and key.endswith(f" {dtype})") for key in keys)


@cache
def kernel_of_op(op: str) -> str:
    """`add` for `elementwise_add`: Paddle still reports many kernels under their old ops' names."""
    kernel = str(core._get_phi_kernel_name(op))
    return kernel if kernel in _keys() else op.rstrip("_")
