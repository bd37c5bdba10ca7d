"""Failures of an `rsqrt` that is declared in other ways, from the runner to the script."""

import threading
from dataclasses import replace

import pytest

from opfarm_ops.authoring import Budget, Convention
from opfarm_ops.cases import case_from_id
from opfarm_ops.catalog import load_catalog
from opfarm_ops.vocabulary import Verdict
from opfarm_workers.execution.case_groups import CaseGroup
from opfarm_workers.execution.case_runs import CaseRun
from opfarm_workers.execution.cpu_control import CpuControl
from opfarm_workers.execution.failure_reports import failure_of
from opfarm_workers.execution.replay import Replayer
from opfarm_workers.execution.sessions import RunnerSession
from opfarm_workers.execution.shrinking import shrink

CASE_17 = "rsqrt:float32(x=positive[17])"


def run(device, case_id, **changes):
    case, backend = case_from_id(case_id, load_catalog()), device.backend()
    case = replace(case, op=replace(case.op, **changes))
    with RunnerSession(backend, threading.Event()) as session:
        return session.run_one(CaseRun(case, backend.target("eager")))


def shrunk(device, result):
    group = CaseGroup.of([result])
    group.confirmed = True
    shrink([group], Replayer(device.backend(), threading.Event()))
    return failure_of(group, device.backend())


def test_a_bias_is_shrunk_and_its_script_fails_until_it_is_mended(toy):
    toy.plant("rsqrt a_percent_off")
    loose = Budget(half_ulps=24, reason="many steps")
    failure = shrunk(toy, run(toy, "rsqrt:float16(x=positive[5000])", budget=loose))
    assert (failure.cause, failure.severity) == ("biased values", "major")
    assert 4 < case_from_id(failure.case_id, load_catalog()).size < 500
    assert "too large on average" in failure.summary
    assert "STILL WRONG: off by +" in toy.run_script(failure.script).stderr
    toy.plant()
    assert toy.run_script(failure.script).stdout == "right\n"


@pytest.mark.parametrize(
    ("bug", "complaint"), [("crashes_on_17", "Segmentation"), ("overwrites_input", "x was changed")]
)
def test_the_script_of_an_undefined_call_takes_any_result_or_exception(toy, bug, complaint):
    toy.plant(f"rsqrt {bug}")
    failure = shrunk(toy, run(toy, f"{CASE_17}.undefined"))
    assert failure.case_id == f"{CASE_17}.undefined"
    assert complaint in toy.run_script(failure.script).stderr
    for harmless in ("widens", "raises_with_quotes"):
        toy.plant(f"rsqrt {harmless}")
        assert toy.run_script(failure.script).returncode == 0


@pytest.mark.parametrize(("on_chip", "blame"), [("garbage", None), ("widens", "device")])
def test_a_quirk_of_the_cpu_is_not_granted_to_a_device_nor_blamed_on_it(
    toy, toy_chip, on_chip, blame
):
    quirk = [Convention("it is 12345", "paddle@cpu", also=lambda x: x * 0 + 12345)]
    toy.plant("rsqrt garbage")
    toy_chip.plant(f"rsqrt {on_chip}")
    assert run(toy, CASE_17, conventions=quirk).conventions == ("it is 12345",)
    failure = run(toy_chip, CASE_17, conventions=quirk)
    assert failure.verdict is Verdict.FAIL
    with CpuControl(toy_chip.backend(), threading.Event()) as control:
        assert control.blame(failure) == blame


CONVENTIONS = [
    Convention("loose", budget=Budget(ulps=1000, reason="loose")),
    Convention("free at the start", unspecified=lambda x: x == x[0]),
    Convention("may be 12345", also=lambda x: x * 0 + 12345),
]


@pytest.mark.parametrize(
    ("bugs", "needed"),
    [
        ([], ()),
        (["slightly_off"], ("loose",)),
        (["garbage"], ("may be 12345",)),
        (["slightly_off", "first_is_off"], ("loose", "free at the start")),
    ],
)
def test_a_pass_names_the_conventions_that_it_needed(toy, bugs, needed):
    toy.plant(*(f"rsqrt {bug}" for bug in bugs))
    result = run(toy, CASE_17, conventions=CONVENTIONS)
    assert (result.verdict, result.conventions) == (Verdict.PASS, needed)
