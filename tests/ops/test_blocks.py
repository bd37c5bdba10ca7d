"""A large case is worked out in parts, which must give what the whole would."""

import numpy as np
import pytest

from benchmarks.model_sizes import CALLS
from opfarm_ops import blocks, rng
from opfarm_ops.catalog import load_catalog
from opfarm_ops.dtypes import round_to
from opfarm_ops.expectations import expectations
from opfarm_ops.families import windows
from opfarm_ops.families.optimizers import optimizer
from opfarm_ops.families.transformer import scores
from opfarm_ops.judge import judge
from opfarm_ops.named_cases import named_case
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target

ADAM = CALLS["adam-4096"].replace("4096,4096", "70,31")
HEADS = "query=normal[2,40,4,8],key=normal[2,40,2,8],value=normal[2,40,2,8],enable_gqa=True"
FORWARD = {
    "conv2d:float32(x=normal[5,4,19,18],weight=normal[6,2,3,3],padding=1,groups=2)": "x,weight",
    "conv2d_transpose:float32(x=normal[5,4,9,8],weight=normal[4,2,3,3],stride=2)": "x,weight",
    "max_pool2d:float32(x=distinct[5,19,18,3],kernel_size=3,stride=2,data_format='NHWC')": "x",
    "avg_pool2d:float32(x=normal[5,3,19,18],kernel_size=3,stride=2,padding=1)": "x",
    "relu:float32(x=normal[3,2,700])": "x",
    f"scaled_dot_product_attention:float32({HEADS},attn_mask=normal[1,1,40,40])": "query,key,value",
}
CASES = [
    *FORWARD,
    *(f"{case}.grad({wrt})" for case, wrt in FORWARD.items()),
    ADAM,
    ADAM.replace("adam", "lamb"),
]


def prepared(case_id):
    return PreparedCase(named_case(case_id, load_catalog()), Target("paddle", "eager"))


@pytest.mark.parametrize("case_id", CASES, ids=lambda text: text[:12] + text[-12:])
def test_parts_give_the_same_answer_and_budget_and_a_wrong_element_fails(case_id, monkeypatch):
    whole = expectations(prepared(case_id))
    for module, name in (
        (blocks, "BLOCK"),
        (blocks, "LEAST_CUT"),
        (optimizer, "LEAST_CUT"),
        (rng, "_BLOCK"),
        (windows, "_MOST_GATHERED"),
        (scores, "_MOST_SCORES_AT_ONCE"),
    ):
        monkeypatch.setattr(module, name, 100)
    for ours, theirs in zip(expectations(prepared(case_id)), whole, strict=True):
        np.testing.assert_allclose(ours.right, theirs.right, rtol=1e-10, atol=1e-13)
        assert (ours.tolerance is None) == (theirs.tolerance is None)
        if ours.tolerance is not None:
            np.testing.assert_allclose(ours.tolerance, theirs.tolerance, rtol=1e-9)
    outputs = [round_to(each.right, each.dtype).copy() for each in whole]
    assert judge(prepared(case_id), outputs).ok
    outputs[0].flat[-1] += 0.01
    assert np.flatnonzero(judge(prepared(case_id), outputs).mismatch.wrong) == [outputs[0].size - 1]
