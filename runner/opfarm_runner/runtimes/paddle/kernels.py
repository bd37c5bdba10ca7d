"""Paddle's registry of kernels."""

from __future__ import annotations

from functools import cache

from paddle.base import core


@cache
def _keys() -> dict[str, list[str]]:
    """For each kernel, keys that print as `(CPU, Undefined(AnyLayout), float32)`."""
    return dict(core._get_registered_phi_kernels())


def registered_on(backend: str) -> dict[str, list[str]]:
    """The dtypes of each kernel. Views, whose layout is STRIDED, are no back end's kernels."""
    found = {name: _dtypes(keys, backend) for name, keys in sorted(_keys().items())}
    return {name: dtypes for name, dtypes in found.items() if dtypes}


def is_only_a_view(kernel: str) -> bool:
    return all("STRIDED" in key for key in _keys().get(kernel, ()))


def _dtypes(keys: list[str], backend: str) -> list[str]:
    own = (key for key in keys if key.startswith(f"({backend},") and "STRIDED" not in key)
    return sorted({key.rpartition(" ")[2].rstrip(")") for key in own})


def exists(kernel: str, backend: str, dtype: str) -> bool:
    return dtype in _dtypes(_keys().get(kernel, []), backend)
