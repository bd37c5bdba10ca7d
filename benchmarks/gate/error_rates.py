"""The chance that a race blocks a job, simulated with the gate's own decision."""

import random
from dataclasses import replace

from opfarm_api.gate.changes import BaselineCode, Evidence, Request, decide
from opfarm_models.messages.jobs import Change
from opfarm_models.messages.reports import PASSED, Symptom
from opfarm_ops.vocabulary import Verdict

_OLD_RATES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
_NEW_RATES = (0.005, 0.01, 0.02, 0.1, 0.5)
_OLD_TRIALS = 20_000
_NEW_TRIALS = 2_000
_FAULT = Symptom(verdict=Verdict.FAIL, cause="wrong values")


def print_error_rates() -> None:
    rng = random.Random(0)
    print(f"{'job':>8}{'baseline':>10}{'blocked':>9}{'of':>8}{'chance':>10}")
    plan = [
        *((rate, rate, _OLD_TRIALS) for rate in _OLD_RATES),
        *((rate, 0, _NEW_TRIALS) for rate in _NEW_RATES),
    ]
    for ours, theirs, trials in plan:
        blocked = sum(_blocks(rng, ours, theirs) for _ in range(trials))
        print(f"{ours:>8.1%}{theirs:>10.1%}{blocked:>9}{trials:>8}{blocked / trials:>10.3%}")


def _blocks(rng: random.Random, ours: float, theirs: float) -> bool:
    """For a case that has failed once in the job, and had passed in the baseline's one run."""
    case = Evidence(first=_FAULT, before=PASSED, code=BaselineCode.OTHER_BUILD)
    while isinstance(decision := decide(case), Request):
        case = replace(
            case,
            retests=[*case.retests, *_round(rng, ours, decision.retests)],
            controls=[*case.controls, *_round(rng, theirs, decision.controls)],
        )
    return decision in (Change.NEW, Change.UNKNOWN)


def _round(rng: random.Random, rate: float, times: int) -> list[list[Symptom]]:
    return [rng.choices([_FAULT, PASSED], [rate, 1 - rate], k=times)] if times else []
