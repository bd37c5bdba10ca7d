"""Whether a program returns the dtypes and shapes that it declares. Scripts print this too."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, Optional

from opfarm_runner.standalone import Array

Declared = Sequence[Optional[tuple[str, Any]]]  # for each output, numpy's dtype and the shape


def check_declared(declared: Declared, outputs: Sequence[Array]) -> None:
    if complaint := misdeclared(declared, outputs):
        warnings.warn(complaint, stacklevel=1)


def misdeclared(declared: Declared, outputs: Sequence[Array]) -> str:
    """The ops that follow are chosen by what is declared. An extent of -1 is left to the run."""
    for at, (form, y) in enumerate(zip(declared, outputs)):
        dtype, shape = form or (y.dtype.name, y.shape)
        fits = len(shape) == y.ndim and all(a in (b, -1) for a, b in zip(shape, y.shape))
        if dtype != y.dtype.name or not fits:
            said, got = f"{dtype}{list(shape)}", f"{y.dtype}{list(y.shape)}"
            return f"the program declares {said} for output {at}, and returns {got}"
    return ""
