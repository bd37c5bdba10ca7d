"""The one import for op authors. docs/how-to/add-an-op.md shows its use.

It imports no family, because a family's fingerprint covers every module that it imports.
"""

from opfarm_ops.arguments import Shape, Tensor, Values, map_tensors, values
from opfarm_ops.binding import Formula, Scope, as_list
from opfarm_ops.blocks import LEAST_CUT, in_blocks
from opfarm_ops.budgets import (
    DERIVATIVE,
    EXACT,
    SAME_VALUE,
    SCATTERED_SUMS,
    SUMS,
    Budget,
    accumulator,
    single_precision,
)
from opfarm_ops.builders.copies import INT32_MAX, copying, eager_only, float_attributes
from opfarm_ops.builders.copy_samples import (
    BROAD_SHAPES,
    CORE_SHAPES,
    any_tensors,
    fill_values,
    large_samples,
    whole_range,
)
from opfarm_ops.builders.elementwise import binary, chained, elementwise, math_op, unary
from opfarm_ops.builders.elementwise_samples import Confine, odd_attributes
from opfarm_ops.builders.odd_arguments import odd_arguments
from opfarm_ops.builders.regular_calls import NO_CALL, with_calls
from opfarm_ops.builders.tolerances import (
    COMPOSITE,
    SLOPE_FROM_RESULT,
    SQUARES_LARGE_X,
    absolute_tolerance,
    backward_step,
    cancellation_budget,
    near_a_whole_number,
    slope_cancellation_budget,
    squares_in_backward,
)
from opfarm_ops.declaration import (
    Claim,
    Convention,
    Gradient,
    Op,
    Statistic,
    Trial,
    refused,
    require,
)
from opfarm_ops.domains import (
    TIES,
    among,
    at_least,
    const,
    distinct,
    edge_numbers,
    edges,
    every_finite,
    every_pattern,
    given,
    index,
    integers,
    literal,
    magnitudes,
    mask,
    nonzero,
    normal,
    planted,
    positive,
    specials,
    sprinkled,
    steps,
    uniform,
    wide,
)
from opfarm_ops.dtypes import (
    ALL,
    BOOL,
    COMMON_NUMBERS,
    COMMON_REALS,
    COMPLEX,
    FLOATS,
    FLOATS_AND_COMPLEX64,
    FORMATS,
    HALVES,
    INDICES,
    INEXACT,
    INTEGERS,
    LIMITS,
    NUMBERS,
    NUMPY,
    REALS,
    WIDE_FLOATS,
    Array,
    largest_of,
    real_of,
    round_to,
    ulp,
    widen,
)
from opfarm_ops.gradients import gathered, linear, unbroadcast
from opfarm_ops.modes import mode_named
from opfarm_ops.rng import Draw
from opfarm_ops.samples import (
    OMITTED,
    Sample,
    Samples,
    Tier,
    broad,
    core,
    invalid,
    pairwise,
    smoke,
    thorough,
    undefined,
)
from opfarm_ops.shapes import (
    BROADCASTS,
    EMPTY,
    EMPTY_BROADCASTS,
    HIGH_RANK,
    LENGTHS,
    LONG,
    MILLION,
    SIZES,
    TILE_MULTIPLES,
)
from opfarm_ops.targets import Target, selects
from opfarm_ops.vocabulary import CaseClass, DType
