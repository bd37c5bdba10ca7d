import numpy as np
import pytest

from opfarm_cli.tracing import tallies
from opfarm_cli.tracing.operands import view_of
from opfarm_cli.tracing.readings import NotExpressedError
from opfarm_cli.tracing.validity import check_reference
from opfarm_ops.catalog import load_catalog
from opfarm_ops.named_cases import named_case
from opfarm_ops.targets import Target
from opfarm_runner.tracing import call_log
from opfarm_runner.tracing.records import Call, Function, TensorInfo


def logged(folder, lengths):
    log = call_log.CallLog(str(folder), "paddle", "3.3.1")
    for length in lengths:
        x = TensorInfo((length,), "float32")
        log.count(Function(("paddle.sin",)), Call([x], {}, [x]), None, lambda n=length: n)


def trace_in(folder):
    (trace,) = tallies.traces_of(call_log.recordings_in(folder), load_catalog())
    return trace


def test_calls_past_the_limits_are_still_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(call_log, "MAX_DISTINCT_CALLS", 5)
    monkeypatch.setattr(tallies, "MAX_TRACED_CALLS", 2)
    logged(tmp_path, [*range(1, 10), 4, 4])
    trace = trace_in(tmp_path)
    assert [each.count for each in trace.calls] == [3, 1]
    assert [each.count for each in trace.unexpressed] == [4, 3]


def test_an_entry_that_was_cut_short_loses_no_earlier_one(tmp_path):
    logged(tmp_path, [1, 2, 3])
    (path,) = tmp_path.glob("*.calls")
    path.write_bytes(path.read_bytes()[:-20])
    assert trace_in(tmp_path).total == 2


def test_paddles_linear_under_amp_is_a_half_product_and_a_float32_sum(tmp_path):
    """Paddle has no AMP on the CPU. This is what the recorder logs on a plug-in device."""
    x, weight, bias, y = (TensorInfo(each, "float32") for each in ((2, 4), (4, 5), (5,), (2, 5)))
    log = call_log.CallLog(str(tmp_path), "paddle", "3.3.1")
    log.count(
        Function(("paddle._C_ops.linear",)), Call([x, weight, bias], {}, [y], "float16"), None, int
    )
    cases = [each.case for each in trace_in(tmp_path).calls]
    assert [each.partition("(")[0] for each in cases[:2]] == ["cast:float32:float16"] * 2
    assert cases[2:] == [
        "matmul:float16(x=normal[2,4],y=normal[4,5])",
        "add:float32(x=normal[2,5].float16,y=normal[5])",
    ]


def test_a_large_call_that_the_reference_refuses_is_not_expressed():
    operands = ",".join(f"{name}=normal[8,512,8,64]" for name in ("query", "key", "value"))
    text = f"scaled_dot_product_attention:float32({operands},dropout_p=0.1)"
    with pytest.raises(NotExpressedError, match="no dropout"):
        check_reference(named_case(text, load_catalog()), Target("paddle", "eager"), 0)


@pytest.mark.parametrize(
    ("strides", "view"),
    [
        ((1, 2, 6), "transposed"),
        ((12, 1, 3), "channels_last"),
        ((18, 6, 1), "padded(2)"),
        ((4, 0, 1), "expanded(1)"),
        ((0, 0, 2), "strides((0,0,2))"),
        ((4, 8, 1), "strides((4,8,1))"),
    ],
)
def test_a_layout_has_the_tensors_strides(strides, view):
    assert view_of(TensorInfo((2, 3, 4), "float32", strides)).text == view
    case = named_case(f"sin:float32(x=normal[2,3,4].{view})", load_catalog())
    assert case.tensors["x"].view.strides((2, 3, 4)) == strides
    assert len(np.unique(case.inputs()["x"])) == np.prod(np.where(strides, (2, 3, 4), 1))


def test_strides_under_which_elements_meet_are_not_expressed():
    with pytest.raises(NotExpressedError, match="no layout"):
        view_of(TensorInfo((3, 4), "float32", (2, 1)))
