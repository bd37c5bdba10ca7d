"""References of the shape families that torch cannot check, and the budget for scattered sums."""

import ml_dtypes
import numpy as np
import pytest

from opfarm_ops.cases import cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.judge import judge
from opfarm_ops.planning import cells_of
from opfarm_ops.vocabulary import Check, DType, Level
from tests.ops.sampling import EAGER, trial_of

CATALOG = load_catalog()
# Worked out from the rules in Paddle's docstrings, with no code of ours.
WORKED_EXAMPLES = {
    "shard_index:int64(x=given(16,1)[2,1],index_num=20,nshards=2,shard_id=0)": [[-1], [1]],
    "shard_index:int64(x=given(6,2,3)[3,1],index_num=7,nshards=3,shard_id=1)": [[-1], [-1], [0]],
    "sequence_mask:int64(x=given(3,1,0)[3],maxlen=4)": [[1, 1, 1, 0], [1, 0, 0, 0], [0, 0, 0, 0]],
    "increment:int64(x=const(9007199254740992)[1])": [9007199254740993],
    "diag:int64(x=given(1,2)[2],offset=1,padding_value=6)": [[6, 1, 6], [6, 6, 2], [6, 6, 6]],
    "fill_diagonal:int64(x=const(0)[2,3],value=7,offset=1)": [[0, 7, 0], [0, 0, 7]],
    "strided_slice:int64(x=given(1,2,3,4)[4],axes=[0],starts=[3],ends=[0],strides=[-2])": [4, 2],
    "embedding:float32(x=given(1,0)[2].int64,weight=given(5,6)[2,1],padding_idx=-1)": [[0], [5]],
}


@pytest.mark.parametrize("case_id", WORKED_EXAMPLES)
def test_the_reference_gives_the_worked_example(case_id):
    assert trial_of(case_id).answer.tolist() == WORKED_EXAMPLES[case_id]


def test_a_scatter_may_add_in_the_outputs_dtype_but_may_not_lose_updates():
    trial = trial_of(
        "index_add:bfloat16(x=const(0)[9],index=index(9)[90],axis=0,value=positive[90])"
    )
    index, value = trial.inputs["index"], trial.inputs["value"]
    in_place, racing = np.zeros((2, 9), ml_dtypes.bfloat16)
    for at, update in zip(index, value, strict=True):
        in_place[at] += update
    racing[index] += value
    assert judge(trial, [in_place]).ok
    assert not judge(trial, [racing]).ok


def test_no_case_writes_twice_to_one_place():
    with pytest.raises(ValueError, match="race"):
        _ = trial_of(
            "scatter:float32(x=normal[3],index=const(1)[2].int64,updates=normal[2])"
        ).answer


def test_every_dtype_gets_all_of_a_copying_ops_calls_at_thorough():
    op = CATALOG.ops["concat"]
    cells = {c.dtype: c for c in cells_of(op, "paddle", ["eager"]) if c.check is Check.FORWARD}

    def calls(dtype, level):
        cases = cases_of(op, cells[dtype], EAGER, level)
        return {case.id.partition("(")[2] for case in cases if case.is_plain(EAGER)}

    assert calls(DType.FLOAT16, Level.STANDARD) < calls(DType.FLOAT32, Level.STANDARD)
    assert calls(DType.FLOAT32, Level.STANDARD) <= calls(DType.FLOAT16, Level.THOROUGH)
