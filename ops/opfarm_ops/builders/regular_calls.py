"""Derives an op's Paddle and torch calls from the signature of its reference."""

import re
from dataclasses import replace

from opfarm_ops.binding import signature_of
from opfarm_ops.declaration import Op, Spelling

# Given for `paddle` or `torch`, it says that the runtime does not have the op.
NO_CALL = ""
_FUNCTION = re.compile(r"(paddle|torch|F)(\.\w+)+")
# A formula's `dtype` is the cell's, so a reference calls the API's `dtype` argument `to`.
_PADDLE_KEYWORDS = {"to": "dtype"}
_TORCH_KEYWORDS = {"to": "dtype", "axis": "dim"}


def with_calls(
    *ops: Op, paddle: str = "paddle", torch: str = "torch", torch_keywords: bool = False
) -> list[Op]:
    """These ops, with the calls that they leave out. `paddle` and `torch` name the modules.

    The function has the op's name, unless the op gives another, as in `torch="torch.cat"`. Paddle
    takes optional arguments by keyword. torch takes them in order, unless `torch_keywords` is set.
    A runtime that has none of them gets `NO_CALL` as its module.
    """
    return [
        replace(
            op,
            paddle=_call(op, op.paddle, paddle, _PADDLE_KEYWORDS, by_keyword=True),
            torch=_call(op, op.torch, torch, _TORCH_KEYWORDS, by_keyword=torch_keywords),
        )
        for op in ops
    ]


def _call(
    op: Op, stated: Spelling | None, module: str, keywords: dict[str, str], by_keyword: bool
) -> Spelling:
    function = (module and f"{module}.{op.name}") if stated is None else stated
    if callable(function) or not _FUNCTION.fullmatch(function):
        return function
    signature = signature_of(op.reference)
    # A function of numpy's own has no parameter names that we can use.
    names = signature.names if signature else ("x", "y")[: getattr(op.reference, "nin", 1)]
    named = op.defaults.keys() if by_keyword else {"to"}
    arguments = (f"{keywords.get(name, name)}={name}" if name in named else name for name in names)
    return f"{function}({', '.join(arguments)})"
