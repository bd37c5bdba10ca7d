from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from opfarm_models.messages.patterns import CellPattern

CELL = SimpleNamespace(
    source="suite",
    op="conv2d",
    variant="test_conv[3,3]",
    dtype="float16",
    runtime="paddle",
    mode="eager",
    check="forward",
    device_kind="npu",
    device_model="Ascend910B3",
    environment="default",
)


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("*", True),
        ("conv2d", True),
        ("conv", False),
        ("Conv?d: HALF ", True),
        ("conv2d:fp32", False),
        ("op=conv*, device=npu", True),
        ("device=ascend910b*", True),
        ("device=cpu", False),
        ("variant=test_conv[3,3],mode=eager", True),
        ("variant=test_conv[3]", False),
    ],
)
def test_patterns_match_as_people_write_them(text, matches):
    assert CellPattern.model_validate(text).matches(CELL) is matches


@pytest.mark.parametrize("text", ["", " ", "opp=add", "add:float17", "op="])
def test_a_pattern_that_could_match_nothing_is_refused(text):
    with pytest.raises(ValidationError):
        CellPattern.model_validate(text)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(["op=", "mode=", ",", ":", "*", "[", "fp16", "a", " ", "\0"])))
def test_a_pattern_reads_back_from_its_text(parts):
    try:
        pattern = CellPattern.model_validate("".join(parts))
    except ValidationError:
        return
    assert CellPattern.model_validate(str(pattern)).matches(CELL) == pattern.matches(CELL)
