"""A kernel that corrupts the heap kills other cases in each run, though it has not changed."""

from dataclasses import replace

import pytest

from opfarm_api.gate.changes import BaselineCode, Evidence, Request, decide
from opfarm_models.messages.jobs import Change
from opfarm_models.messages.reports import PASSED, Symptom
from opfarm_ops.vocabulary import Verdict

CRASH = Symptom(verdict=Verdict.CRASH, cause="kills its process")
SAME_CODE = [BaselineCode.SAME_BUILD, BaselineCode.SAME_VERSIONS]


def decided(code, crashes, crashes_before, control=lambda times: [PASSED] * times):
    """For a case that passed in the baseline, and now crashes in every fresh runner."""
    case = Evidence(CRASH, PASSED, code, crashes=crashes, crashes_before=crashes_before)
    while isinstance(decision := decide(case), Request):
        controls = [control(decision.controls)] if decision.controls else []
        case = replace(
            case, retests=[*case.retests, [CRASH] * 3], controls=[*case.controls, *controls]
        )
    return decision


@pytest.mark.parametrize("code", SAME_CODE)
def test_one_more_crash_of_the_same_code_in_a_crashing_cell_is_old(code):
    assert decided(code, crashes=16, crashes_before=15) is Change.STILL


@pytest.mark.parametrize("code", SAME_CODE)
@pytest.mark.parametrize(("crashes", "crashes_before"), [(1, 0), (20, 2)])
def test_a_cells_first_crash_or_ten_times_as_many_are_new(code, crashes, crashes_before):
    assert decided(code, crashes, crashes_before) is Change.NEW


def test_a_crash_that_the_baselines_build_shows_only_after_many_calls_is_old():
    def control(times):
        return [PASSED] * times if times < 2000 else [*[PASSED] * 200, CRASH]

    assert decided(BaselineCode.OTHER_BUILD, 16, 15, control) is Change.STILL


def test_a_crash_that_the_baselines_build_never_shows_is_new_in_a_crashing_cell_too():
    assert decided(BaselineCode.OTHER_BUILD, 16, 15) is Change.NEW
