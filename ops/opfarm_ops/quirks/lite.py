"""Paddle-Lite's traits and quirks. A call that Paddle's API writes has that API's quirks too."""

from functools import partial
from typing import Any

import numpy as np

from opfarm_ops.arguments import Tensor, tensors_in
from opfarm_ops.declaration import Op
from opfarm_ops.dtypes import COMPLEX, HALVES
from opfarm_ops.quirks.rules import RuntimeTable, quirk, refused, zero_copies_the_extent
from opfarm_ops.vocabulary import DType

# Each of these needs an operator that no build has: `lite/operators` does not register it.
_LACKING = """
    acosh adaptive_max_pool3d addmm allclose amax amin angle argmin asinh atanh bilinear
    binary_cross_entropy binary_cross_entropy_with_logits bincount celu channel_shuffle cholesky
    clip_by_norm complex conj conv3d_transpose cosh cross cummax cummin cumprod det diag diag_embed
    diagflat diagonal digamma dist dot eigh einsum equal_all erfinv expand_as expm1 eye
    fill_diagonal_tensor fmax fmin fold frac frexp hardshrink hardtanh heaviside histogram i0 i0e i1
    i1e index_add index_put index_sample isclose isfinite isinf isnan kl_div kron kthvalue
    label_smooth lerp lgamma log10 log2 log_loss log_sigmoid logcumsumexp logit logsumexp
    masked_select matrix_power maxout mode multigammaln mv nan_to_num nanmean nansum nextafter
    nll_loss pinv pixel_unshuffle polar polygamma put_along_axis qr repeat_interleave rrelu
    searchsorted selu sinh slogdet smooth_l1_loss softmax_with_cross_entropy softshrink solve stanh
    std svd take_along_axis tanhshrink trace triangular_solve trunc unique_consecutive var
"""
LACKING = frozenset(_LACKING.split())


def _is_borrowed(op: Op) -> bool:
    return op.lite is None


def _has_int64_extents(shape: Any) -> bool:
    return any(tensor.dtype is DType.INT64 for _, tensor in tensors_in({"shape": shape}))


def _has_no_axis(**arguments: Any) -> bool:
    return any(not tensor.ndim for _, tensor in tensors_in(arguments))


def _truncated(x: Any, y: Any) -> Any:
    return np.floor_divide(x, y) + ((np.fmod(x, y) != 0) & ((x < 0) != (y < 0)))


def _has_one_part(x: Tensor, axis: int) -> bool:
    return -x.ndim <= axis < x.ndim and x.shape[axis] <= 1


# A check that aborts on purpose, but whose message does not say so.
_limit = partial(quirk, may_raise=True)

_QUIRKS = [
    zero_copies_the_extent(),
    refused("reshape", "Paddle-Lite reads a shape tensor as int32", _has_int64_extents),
    refused(
        _is_borrowed,
        "its Python binding has no such dtype",
        lambda dtype: dtype in (*HALVES, *COMPLEX),
    ),
    refused(
        _is_borrowed,
        "it does not compute in float64, and may read such bytes as float32",
        lambda dtype: dtype is DType.FLOAT64,
    ),
    quirk("floor_divide", "Paddle 2 documents that it rounds toward zero", reference=_truncated),
    refused("batch_norm", "it only infers", lambda training: training),
    _limit(_is_borrowed, "its operators check for at least one axis", _has_no_axis),
    _limit("grid_sample", "it checks for four axes", lambda x: x.ndim != 4),
    _limit("scatter_nd_add", "it checks for at least two axes", lambda x: x.ndim < 2),
    _limit("unbind", "it checks for at least two parts", _has_one_part),
    _limit(
        "arange", "it checks that the range is not empty", lambda start, end: start == (end or 0)
    ),
]
TABLE = RuntimeTable("paddle-lite", _QUIRKS, has_gradients=False)
