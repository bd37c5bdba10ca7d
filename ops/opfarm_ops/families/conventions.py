"""Calls that a runtime or one of its releases does not have, in whichever family."""

from collections.abc import Sequence

from opfarm_ops.arguments import tensors_in
from opfarm_ops.binding import Formula
from opfarm_ops.declaration import Convention, refused
from opfarm_ops.vocabulary import DType

NO_EMPTY_INPUT = Convention(
    "older releases refuse most 0-size tensors",
    on="paddle<3.1",
    when=lambda **arguments: any(not tensor.size for _, tensor in tensors_in(arguments)),
    may_raise=True,
)


def since(release: str, what: str, when: Formula | None = None) -> Convention:
    reason = f"{what} came with Paddle {release}"
    return Convention(reason, on=f"paddle<{release}", when=when, absent=True)


def rank_limit(most: int, on: str = "paddle") -> Convention:
    return refused(f"the limit is {most} dimensions", on, lambda x: x.ndim > most)


def no_axis_of_a_scalar(on: str) -> Convention:
    reason = "the documented range of axes is empty for a 0-D tensor"
    return refused(reason, on, lambda x, axis: not x.ndim and axis is not None)


def only_for(dtypes: Sequence[DType], on: str) -> Convention:
    reason = "the runtime defines the op for other dtypes only"
    return refused(reason, on, lambda dtype: dtype not in dtypes)
