"""The bugs, by kind. Each is a `HasBug` in tests/support/wide_plugin/."""

from dataclasses import dataclass

from opfarm_ops.vocabulary import CellSpec, Check, DType


@dataclass(frozen=True)
class Bug:
    """It is looked for in the eager cells of `op`, by default the op that `kernel` is named for."""

    kernel: str
    name: str
    op: str = ""
    dtypes: tuple[DType, ...] = (DType.FLOAT32,)
    is_in_gradient: bool = False

    @property
    def cells(self) -> tuple[CellSpec, ...]:
        is_in_gradient = self.is_in_gradient or self.kernel.endswith("_grad")
        check = Check.GRADIENT if is_in_gradient else Check.FORWARD
        op = self.op or self.kernel.removesuffix("_grad")
        return tuple(CellSpec(op, "", dtype, "eager", check) for dtype in self.dtypes)


_PADDED = "variable_length_memory_efficient_attention"
KINDS = {
    "unaligned offsets": [
        Bug("abs", "aligns_address_down"),
        Bug("subtract", "checks_one_alignment"),
        Bug("matmul", "ignores_offset"),
    ],
    "zero and overlapping strides": [
        Bug("contiguous", "zero_stride_is_one", op="abs"),
        Bug("contiguous", "rows_cannot_overlap", op="abs"),
    ],
    "one tensor as two arguments": [
        Bug("matmul", "square_is_symmetric"),
        Bug("concat", "one_copy_for_each_address"),
    ],
    "in-place and out= forms": [
        Bug("sigmoid", "rereads_input"),
        Bug("strided_copy", "writes_packed_rows", op="scale"),
        Bug("matmul", "adds_to_given_output"),
        Bug("tanh", "saves_slope_too_late", is_in_gradient=True),
    ],
    "reads past an input": [
        Bug("max", "last_load_is_unmasked"),
        Bug("sum", "masks_by_multiplying"),
    ],
    "writes past an output": [
        Bug("relu", "stores_whole_vectors"),
        Bug("softmax_grad", "stores_pairs"),
    ],
    "outputs unwritten or not zeroed": [
        Bug("tril", "zeros_are_unwritten"),
        Bug("matmul", "empty_sum_is_unwritten"),
        Bug("subtract_grad", "adds_without_zeroing"),
    ],
    "optimizers": [
        Bug("adam", "bias_of_next_step"),
        Bug("adam", "epsilon_inside_root"),
        Bug("adam", "powers_stand_still"),
        Bug("adam", "skipped_step_is_counted"),
        Bug("adam", "maximum_is_unused"),
        Bug("adam", "master_is_unwritten", dtypes=(DType.FLOAT16,)),
        Bug("adam", "master_is_rounded", dtypes=(DType.FLOAT16,)),
    ],
    "leaks": [
        Bug("softmax", "leaks_workspace"),
        Bug("mean_grad", "leaks_divisor"),
    ],
    "multiples of tiles and cores": [
        Bug("log", "full_last_tile_is_empty"),
        Bug("mean", "full_last_round_is_idle"),
        Bug("matmul", "full_last_block_is_dropped"),
    ],
    "large sizes and strides": [
        Bug("sqrt", "grid_is_capped"),
        Bug("sum", "few_partial_sums"),
        Bug("softmax", "rows_in_16_bits"),
        Bug("transpose", "pitch_in_16_bits"),
        Bug("contiguous", "strides_in_16_bits", op="abs"),
        Bug("matmul", "split_overwrites"),
    ],
    "stale plans": [
        Bug("softmax", "plan_forgets_axis"),
        Bug("pow", "plan_forgets_exponent"),
        Bug("assign", "plan_forgets_dtype", dtypes=(DType.FLOAT32, DType.FLOAT64)),
        Bug("matmul", "keeps_packed_weights"),
    ],
    "rare races": [
        Bug("maximum", "missing_barrier"),
        Bug("sum", "cores_race"),
    ],
    "short stretches of float32": [
        Bug("exp", "overflows_early"),
        Bug("sigmoid", "one_bad_table_entry"),
        Bug("tanh", "gap_between_pieces"),
    ],
    "large scalar attributes": [
        Bug("scale", "whole_factor_in_int32"),
        Bug("pow", "five_squarings"),
        Bug("tril", "diagonal_in_int8"),
    ],
    "attention": [
        Bug(_PADDED, "causal_sees_one_ahead"),
        Bug(_PADDED, "groups_are_interleaved"),
        Bug(_PADDED, "key_lengths_are_ignored"),
        Bug(_PADDED, "no_max_subtraction"),
        Bug(_PADDED, "tiles_are_not_rescaled"),
        Bug("masked_multihead_attention", "cache_is_not_written"),
        Bug("block_multihead_attention", "blocks_are_consecutive"),
    ],
    "bias in half precision": [
        Bug("matmul", "truncates_result", dtypes=(DType.FLOAT16, DType.FLOAT32)),
        Bug("silu", "drops_low_bits", dtypes=(DType.BFLOAT16,)),
    ],
    "random generators": [
        Bug("uniform", "tiles_repeat"),
        Bug("uniform", "ignores_global_seed"),
        Bug("uniform", "calls_overlap"),
        Bug("uniform", "rounds_up_to_max", dtypes=(DType.FLOAT16,)),
        Bug("gaussian", "guards_log_with_epsilon"),
        Bug("dropout", "tail_is_kept"),
        Bug("dropout_grad", "fresh_mask"),
    ],
}

BUGS = {bug.name: bug for bugs in KINDS.values() for bug in bugs}
