"""Paddle's traits and quirks, and how its older releases differ."""

from functools import partial
from typing import Any

import numpy as np

from opfarm_ops.arguments import Tensor, tensors_in
from opfarm_ops.binding import Formula
from opfarm_ops.budgets import SAME_VALUE
from opfarm_ops.declaration import Op
from opfarm_ops.dtypes import COMPLEX, FLOATS, HALVES, INTEGERS
from opfarm_ops.quirks import old_ir, rules
from opfarm_ops.quirks.rules import Quirk, RuntimeTable, WritingForms, quirk, refused
from opfarm_ops.vocabulary import DType

_refused_before_3 = partial(refused, on="paddle<3")
_before_3_1 = partial(quirk, on="paddle<3.1")


def _since(release: str, ops: str, what: str, when: Formula | None = None) -> Quirk:
    return refused(ops, f"{what} came with Paddle {release}", when, on=f"paddle<{release}")


def _rank_limit(ops: str, most: int, on: str = "") -> Quirk:
    return refused(ops, f"the limit is {most} dimensions", lambda x: x.ndim > most, on=on)


def _may_refuse_empty_input(op: Op) -> bool:
    """Elementwise ops, creation ops and `reshape` always took it, except these that copy."""
    copies = "assign diag diag_embed diagflat fill_diagonal fill_diagonal_tensor tril triu"
    always_took_it = op.elementwise or op.family == "creation" or op.name == "reshape"
    return op.name in copies.split() or not always_took_it


def _is_complex(fill_value: Any) -> bool:
    return isinstance(fill_value, complex)


def _is_unpromoted(number: Any, dtype: DType) -> bool:
    return type(number) is int and dtype is not DType.INT64


def _bounds_cross(min: Any, max: Any) -> bool:
    return all(isinstance(each, int | float) for each in (min, max)) and bool(min > max)


def _leaves_nothing(x: Tensor, num_or_sections: Any, axis: Any) -> bool:
    sizes, at = num_or_sections, axis.values.parameters[0] if isinstance(axis, Tensor) else axis
    return isinstance(sizes, list) and -1 in sizes and sum(sizes) + 1 == x.shape[at]


def _norm_as_vector_norm(axis: Any) -> str | None:
    call = "paddle.linalg.norm(x, axis=axis, keepdim=keepdim, p=p)"
    return call if axis is None or isinstance(axis, int) else None


_QUANTILES, _MEDIANS = "quantile nanquantile", "median nanmedian"
_REFUSALS = [
    _rank_limit("amax amin logsumexp", 4),
    _rank_limit("argmax argmin", 6),
    refused("lerp", "Paddle's kernel states a limit of 6 axes", lambda x: x.ndim > 6),
    refused("lerp", "Paddle documents a float weight", lambda weight: type(weight) is int),
    refused("fill", "the value may not be NaN", lambda fill_value: np.isnan(fill_value)),
    refused("fill", "the value is real", _is_complex),
    refused("full_like", "the value is real", _is_complex, on="paddle:static paddle:prim"),
    refused(
        "rsqrt",
        "the old operator has no kernel for integers, though its decomposition runs",
        lambda dtype: dtype in INTEGERS,
        on="paddle:legacy-prim",
    ),
    refused("nonzero", "the input needs an axis", lambda x: not x.ndim),
    refused("split", "a section of -1 may not be empty", _leaves_nothing),
    refused("strided_slice", "axes may not be negative", lambda axes: min(axes) < 0),
    refused(_MEDIANS, "it wants at least one axis", lambda axis: axis == []),
    refused(_QUANTILES, "several axes come as a list", lambda axis: isinstance(axis, tuple)),
    refused(
        f"cumprod {_QUANTILES}",
        "the documented range of axes is empty for a 0-D tensor",
        lambda x, axis: not x.ndim and axis is not None,
    ),
    refused(
        "sgn multigammaln",
        "Paddle adds an axis on the way, and has at most 8",
        lambda x: x.ndim > 7,
    ),
    refused(
        "isclose gammainc gammaincc",
        "Paddle documents no broadcasting",
        lambda x, y: x.shape != y.shape,
    ),
    refused(
        "nan_to_num", "Paddle documents float32 and float64 only", lambda dtype: dtype in HALVES
    ),
    refused(
        "where",
        "Paddle makes a Python int an int64 tensor, which it does not promote",
        lambda x, y, dtype: any(_is_unpromoted(each, dtype) for each in (x, y)),
    ),
    refused("clip", "the kernel wants min <= max", _bounds_cross),
    refused(
        "clip",
        "a bound is a number or a 0-D tensor, and has no gradient",
        lambda min, max, wrt: {"min", "max"} & {*wrt} or np.ndim(min) or np.ndim(max),
    ),
    refused(
        "divide",
        "a rounded quotient has no gradient",
        lambda rounding_mode, wrt: rounding_mode and wrt,
    ),
    refused("pow", "the exponent is a float, an int or a tensor", lambda y: _is_complex(y)),
    refused(
        "bitwise_and bitwise_or bitwise_xor", "y is a tensor", lambda y: not isinstance(y, Tensor)
    ),
    refused(
        "copysign",
        "a number takes the dtype of x",
        lambda x, y: x.dtype in INTEGERS and not isinstance(y, Tensor),
    ),
    refused(
        "pinv",
        "the docstring wants a complex matrix to be Hermitian",
        lambda dtype, hermitian: dtype in COMPLEX and not hermitian,
    ),
    refused(
        "layer_norm rms_norm",
        "Paddle refuses an epsilon above 0.001, and a tensor with no batch axis",
        lambda x, last, epsilon: epsilon > 0.001 or x.ndim == last,
    ),
    refused(
        "group_norm",
        "Paddle decomposes it only for three axes or more",
        lambda x: x.ndim == 2,
        on="paddle:prim",
    ),
]
_OTHER_ANSWERS = [
    quirk("neg", "Paddle computes -1 * x + 0, so zero stays positive", budget=SAME_VALUE),
    quirk("atan2", "integers give float64", lambda dtype: dtype in INTEGERS, result=DType.FLOAT64),
    quirk(
        "ldexp",
        "Paddle documents a float32 or float64 result",
        lambda dtype: dtype in HALVES,
        result=DType.FLOAT32,
    ),
    quirk(
        "nll_loss",
        "Paddle's mean of no rows is zero too",
        lambda input: not input.size,
        also=lambda out: np.zeros_like(out),
    ),
    quirk(
        "searchsorted",
        "the docstring puts an infinity at the end",
        also=lambda sequence, x, out: np.where(x == np.inf, sequence.shape[-1], out),
    ),
]
_THIS_FORM = "the function with these parameters"
_ADDITIONS = [
    _since("3.0", "copysign gammainc gammaincc gammaln signbit sinc", "the function"),
    _since(
        "3.0", "bitwise_left_shift bitwise_right_shift isneginf isposinf isreal", "the function"
    ),
    _since("3.0", "baddbmm cholesky_inverse lu_solve matrix_exp ormqr pdist", "the function"),
    _since("3.0", "svdvals tensor_split vecdot", "the function"),
    _since("3.0", "blha_get_max_len flash_attention flash_attn fused_bias_act", _THIS_FORM),
    _since("3.0", "fused_linear_activation fused_rotary_position_embedding", _THIS_FORM),
    _since("3.0", "weight_dequantize weight_only_linear weight_quantize", _THIS_FORM),
    _since("3.0", "matrix_rank", "atol or rtol", lambda atol, rtol: atol or rtol),
    _since("3.0", "fold", "an output of one row or column", lambda output_sizes: 1 in output_sizes),
    _since("3.0", "group_norm", "the function group_norm"),
    _since("3.0", "kl_div", "log_target", lambda log_target: log_target),
    _since("3.0", "round", "decimals", lambda decimals: decimals),
    _since("3.0", "solve", "left", lambda left: not left),
    _since("3.0", "sort argsort", "stable", lambda stable: stable),
    _since("3.0", "swiglu", "swiglu"),
    _since("3.0", "thresholded_relu", "value", lambda value: value),
    _since("3.0", _MEDIANS, "mode", lambda mode: mode != "avg"),
    _since("3.0", _QUANTILES, "interpolation", lambda interpolation: interpolation != "linear"),
    _since("3.0", _QUANTILES, "a tensor for q", lambda q: isinstance(q, Tensor)),
    _since(
        "3.0",
        "embedding",
        "max_norm or scale_grad_by_freq",
        lambda max_norm, scale_grad_by_freq: max_norm or scale_grad_by_freq,
    ),
    _since(
        "3.0",
        "histogram",
        "weight, density or a fractional bound",
        lambda weight, density, low: weight or density or low % 1,
    ),
    _since(
        "3.0",
        "norm",
        "every matrix norm but Frobenius's",
        lambda axis, p: p not in (None, "fro") and np.shape(axis) == (2,),
    ),
    _since("3.2", "add subtract", "alpha", lambda alpha: alpha != 1),
    _since("3.2", "divide", "rounding_mode", lambda rounding_mode: rounding_mode),
    _since(
        "3.2", "flash_attention", "softmax_scale", lambda softmax_scale: softmax_scale is not None
    ),
    _since("3.2", "narrow", "the function"),
    _since("3.2", "smooth_l1_loss", "is_huber", lambda is_huber: not is_huber),
    _since(
        "3.2",
        "interpolate",
        "recompute_scale_factor",
        lambda recompute_scale_factor: recompute_scale_factor,
    ),
    _since("3.3", "cumprod", "leaving out dim", lambda axis: axis is None),
    _since("3.3", "index_add", "alpha", lambda alpha: alpha != 1),
    _since("3.3", "interpolate", "antialias", lambda antialias: antialias),
    _since("3.3", "meshgrid", "indexing", lambda indexing: indexing != "ij"),
    _since("3.3", "repeat_interleave", "output_size", lambda output_size: output_size),
    _since("3.3", "rms_norm", "rms_norm"),
    _since("3.3", "scaled_dot_product_attention", _THIS_FORM),
    _since("3.3", "searchsorted", "side or sorter", lambda side, sorter: side or sorter),
    _since("3.3", "var", "correction", lambda correction: correction != 1),
]
_OLDER_RELEASES = [
    quirk(
        "mean norm vector_norm",
        "older releases have no dtype argument",
        lambda to: to,
        on="paddle<3.3",
        may_raise=True,
    ),
    _before_3_1("matrix_rank", "older releases give int32", result=DType.INT32),
    _rank_limit("squeeze take_along_axis", 6, on="paddle<3"),
    _rank_limit(_MEDIANS, 6, on="paddle<3.1"),
    rules.only_for("logsumexp", FLOATS, on="paddle<3.1"),
    rules.no_negative_indices("gather gather_nd index_select take_along_axis", on="paddle<3"),
    rules.no_negative_indices("scatter scatter_nd_add index_add put_along_axis", on="paddle<3"),
    rules.zero_copies_the_extent(on="paddle<3"),
    _refused_before_3("unsqueeze", "the rank was at most 6", lambda x: x.ndim >= 6),
    _refused_before_3(
        "eye", "a size could not be a 0-D tensor", lambda num_rows: isinstance(num_rows, Tensor)
    ),
    _refused_before_3(
        "pad",
        "every axis needed its widths, from the first on",
        lambda x, pad, pad_from_left_axis: len(pad) != 2 * x.ndim or not pad_from_left_axis,
    ),
    _refused_before_3(
        "pad3d",
        "data_format did not follow the rank",
        lambda x, data_format: data_format is None and x.ndim != 4,
    ),
    _refused_before_3(
        _QUANTILES, "the result was always float64", lambda dtype: dtype is not DType.FLOAT64
    ),
    quirk(
        "einsum",
        "only an ellipsis could broadcast",
        lambda equation, operands: "..." not in equation and any(1 in x.shape for x in operands),
        on="paddle<3",
        may_raise=True,
    ),
    _before_3_1(
        _may_refuse_empty_input,
        "older releases refuse most 0-size tensors",
        lambda **arguments: any(not tensor.size for _, tensor in tensors_in(arguments)),
        may_raise=True,
    ),
    _before_3_1("cumsum", "older releases keep the dtype", result=lambda dtype, to: to or dtype),
    _before_3_1(
        "floor ceil",
        "older releases document that integers give float32",
        lambda dtype: dtype in INTEGERS,
        result=DType.FLOAT32,
    ),
    _before_3_1(
        "round",
        "ties went away from zero",
        lambda dtype, decimals: dtype in FLOATS and not decimals,
        also=lambda x: np.where(np.abs(x % 1) == 0.5, x + np.copysign(0.5, x), np.round(x)),
    ),
    _before_3_1(
        "nonzero",
        "the tuple held columns",
        lambda as_tuple: as_tuple,
        reference=lambda x: tuple(each[:, None].astype(np.int64) for each in np.nonzero(x)),
    ),
]
_WRITING_FORMS = WritingForms(
    takes_inplace=lambda function: function == "silu",
    methods=("sigmoid",),
    lacks_form=r"^AttributeError: .* no attribute '\w+_'|^TypeError: "
    "|_ only support alpha >= 0|The out argument must be a tuple",
    changes_dtype=True,
    out_is_memory=False,
    differentiates_out=True,
)
TABLE = RuntimeTable(
    "paddle",
    [*_REFUSALS, *_OTHER_ANSWERS, *_ADDITIONS, *_OLDER_RELEASES, *old_ir.QUIRKS],
    uses_own_defaults=True,
    writing_forms=_WRITING_FORMS,
    newer_calls={name: (old_ir.WITHOUT_API, call) for name, call in old_ir.OPERATORS.items()},
    older_calls={
        "swiglu": ("paddle<3.3", "paddle.incubate.nn.functional.swiglu(x, y=y)"),
        "vector_norm": ("paddle<3", _norm_as_vector_norm),
    },
)
