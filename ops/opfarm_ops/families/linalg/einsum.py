"""Einstein summation."""

from string import ascii_uppercase
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.linalg.products import operand_values
from opfarm_ops.families.odd_calls import odd_calls
from opfarm_ops.families.tiling import addends, large

_EXTENTS = {"i": 2, "j": 5, "k": 4, "l": 3, "b": 3, "h": 2}
_BY_KIND = (
    "ij->ji ijk->j ii->i ii ji ijk-> iij->ji iji->j iijj->ij iii->i",
    "...ij->...ji i...->... ...ii->...i",
    "i,i i,j ij,j->i ij,ij->ij ij,ji-> ij,kj->ik jk,ij ij,kl->li ij,k->i ii,ij->j ij,jj->ij",
    ",ij->ij ,",
    "bij,bjk->bik bij,bjk->kib bij,jk->bk bhij,bhkj->bhik bihj,bkhj->bhik ijk,kjl->li",
    "...ij,...jk->...ik ...j,j i...j,j...->...i ...,...",
    "ij,jk,kl->il bi,ijk,bk->bj i,i,i->i ij,jk,ki i,j,k,l->lkji",
)
_BROADCASTS: tuple[tuple[str, ops.Shape, ops.Shape], ...] = (
    ("...ij,...jk->...ik", (2, 1, 2, 5), (3, 5, 4)),
    ("...ij,...jk->...ik", (2, 5), (2, 3, 5, 4)),
    ("...i,...i->...", (1, 4), (3, 4)),
    ("bij,bjk->bik", (1, 2, 5), (3, 5, 4)),
    ("ij,ij->i", (3, 1), (3, 4)),
    ("ij,jk->ik", (2, 1), (5, 4)),
)


def _operands(equation: str, *fillings: ops.Values, **extents: int) -> list[ops.Tensor]:
    extents = _EXTENTS | extents
    terms = equation.split("->")[0].replace("...", "hb").split(",")
    fillings = fillings or (normal,) * len(terms)
    return [
        filling[[extents[label] for label in term]]
        for filling, term in zip(fillings, terms, strict=True)
    ]


def _samples(dtype: DType) -> Samples:
    def call(equation: str, *fillings: ops.Values, **extents: int) -> dict[str, Any]:
        return {"equation": equation, "operands": _operands(equation, *fillings, **extents)}

    plain, steady = "ij,jk->ik", ops.uniform(0.5, 1)
    yield smoke(**call(plain, j=37))
    for at, equation in enumerate(" ".join(_BY_KIND).split()):
        yield (broad if at % 3 else core)(**call(equation))
        # Equal extents hide a wrong permutation from every shape check.
        yield broad(**call(equation, **dict.fromkeys(_EXTENTS, 3)))
    for equation, x, y in _BROADCASTS:
        yield core(equation=equation, operands=[normal[x], normal[y]])
    for equation in (plain, "ijk->j", "bij,bjk->kib"):
        yield from (broad(**call(equation, **{label: n})) for label in "ij" for n in (0, 1, 33))
    yield from (broad(**call(plain, x, y, j=19)) for x, y in operand_values(dtype))
    yield broad(**call(plain, steady, steady, j=5000))
    yield broad(**call("ji->i", steady, j=5000))
    yield broad(**call(plain, i=257, k=259))
    yield large(dtype)(**call("bhij,bhkj->bhik", i=32, j=64, k=48))
    for length in (4096, ops.LONG):
        yield large(dtype)(**call(plain, addends(length, dtype), normal, j=length, k=2))
        yield large(dtype)(**call("ji->i", addends(length, dtype), j=length))
    yield ops.thorough(**call(plain, i=1025, k=1024))
    yield core(equation=plain, operands=[each.strided for each in _operands(plain)])
    yield invalid(equation=plain, operands=[normal[2, 3], normal[4, 2]])
    malformed = ["", "ij,jk->ii", "ijk,jk", "ii,jk", "ij,jk,kl"]
    yield from odd_calls(dtype, call(plain), equation=malformed)
    # A hang costs a whole timeout.
    yield from odd_calls(dtype, call(plain), ops.thorough, equation=["i...j...,jk"])
    yield invalid(equation="ij->k", operands=[normal[2, 3]])


def _labelled(equation: str, operands: list[Array]) -> tuple[list[str], str]:
    """The labels of each operand and of the result, with capitals for the axes of an ellipsis."""
    inputs, arrow, output = equation.partition("->")
    if not arrow:
        output = "..." + "".join(sorted(c for c in inputs if c.isalpha() and inputs.count(c) == 1))
    pairs = list(zip(inputs.split(","), operands, strict=True))
    hidden = [x.ndim - len(term.replace("...", "")) for term, x in pairs]
    capitals = ascii_uppercase[: max(hidden)]
    terms = [
        term.replace("...", capitals[len(capitals) - count :])
        for (term, _), count in zip(pairs, hidden, strict=True)
    ]
    return terms, output.replace("...", capitals)


def _gradient(dy: Array, equation: str, operands: list[Array]) -> list[Array]:
    terms, output = _labelled(equation, operands)
    gradients = []
    for at, (term, x) in enumerate(zip(terms, operands, strict=True)):
        factors = [np.ones(x.shape) if i == at else each.conj() for i, each in enumerate(operands)]
        once = "".join(dict.fromkeys(term))
        full = np.einsum(f"{','.join(terms)},{output}->{once}", *factors, dy)
        gradient = np.zeros(x.shape, full.dtype)
        # Where a label repeats, this view is the diagonal.
        view = np.einsum(f"{term}->{once}", gradient) if term else gradient
        view[...] = ops.unbroadcast(np.asarray(full), view.shape)
        gradients.append(gradient)
    return gradients


OPS = ops.with_calls(
    ops.Op(
        "einsum",
        lambda equation, operands: np.einsum(equation, *operands),
        _samples,
        dtypes=ops.COMMON_NUMBERS,
        budget=ops.SUMS,
        gradient={"operands": _gradient},
        gradient_dtypes=ops.FLOATS_AND_COMPLEX64,
        paddle="paddle.einsum(equation, *operands)",
        torch="torch.einsum(equation, *operands)",
        onnx="op.Einsum(*operands, equation=equation)",
    ),
)
