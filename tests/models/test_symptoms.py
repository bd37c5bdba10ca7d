"""The order of causes, by which the gate tells that a failing case got worse."""

import pytest

from opfarm_models.messages.kernels import LEAKS_MEMORY, MISDECLARED, STRAY_WRITES
from opfarm_models.messages.reports import Symptom
from opfarm_models.symptoms import has_wrong_values, is_worse
from opfarm_ops.vocabulary import Verdict


def failing(cause):
    return Symptom(verdict=Verdict.FAIL, cause=cause)


@pytest.mark.parametrize("cause", STRAY_WRITES)
def test_a_stray_write_is_worse_than_any_wrong_answer(cause):
    assert is_worse(failing(cause), failing("NaN where a number is right"))


@pytest.mark.parametrize("before", [LEAKS_MEMORY, MISDECLARED])
@pytest.mark.parametrize("after", ["imprecise values", "wrong values"])
def test_a_failure_with_right_values_does_not_hide_values_that_go_wrong(before, after):
    assert is_worse(failing(after), failing(before))
    assert is_worse(failing(before), Symptom(verdict=Verdict.UNSUPPORTED))
    assert not has_wrong_values(failing(before))
