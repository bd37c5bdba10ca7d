"""The record of a planted bug: a function that takes the place of one of torch's kernels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from opfarm_ops.vocabulary import CellSpec, Check, DType

Kernel = Callable[..., Any]


class PlantedError(Exception):
    """Raised on purpose. Any other exception is a slip in the planting, and is not a catch."""


@dataclass(frozen=True)
class Bug:
    """`wrong` is called with the right kernel, then with that kernel's arguments.

    If it `validates`, calls that the right kernel refuses are still refused.
    """

    cell: CellSpec
    kernels: tuple[str, ...]
    wrong: Kernel
    validates: bool

    @property
    def name(self) -> str:
        return self.wrong.__name__


BUGS: dict[str, Bug] = {}


def planted(
    op: str,
    kernels: str = "",
    dtype: str = "float32",
    *,
    to: str = "",
    gradient: bool = False,
    validates: bool = True,
) -> Callable[[Kernel], Kernel]:
    """Plant in the ATen `kernels`, by default the op's namesake, and look in one cell of `op`."""

    def register(wrong: Kernel) -> Kernel:
        cell = CellSpec(
            op, to, DType(dtype), "eager", Check.GRADIENT if gradient else Check.FORWARD
        )
        BUGS[wrong.__name__] = Bug(cell, tuple((kernels or op).split()), wrong, validates)
        return wrong

    return register
