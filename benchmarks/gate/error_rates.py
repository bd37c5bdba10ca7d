"""The chance that a race blocks a job, simulated with the gate's own decision."""

from functools import cache
from itertools import islice

import numpy as np

from opfarm_api.gate.changes import BaselineCode, Evidence, Request, Rounds, decide
from opfarm_models.messages.jobs import Change
from opfarm_models.messages.reports import PASSED, Symptom
from opfarm_ops.vocabulary import Verdict

_OLD_RATES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)
_NEW_RATES = (0.005, 0.01, 0.02, 0.1, 0.5)
_TRIALS = 200_000
_FAULT = Symptom(verdict=Verdict.FAIL, cause="wrong values")

# The size of each round so far, and the faults in all of them.
_Tally = tuple[tuple[int, ...], int]


def print_error_rates() -> None:
    rng = np.random.default_rng(0)
    print(f"{'job':>8}{'baseline':>10}{f'of {_TRIALS:,}':>12}{'blocked':>10}")
    plan = [*((rate, rate) for rate in _OLD_RATES), *((rate, 0) for rate in _NEW_RATES)]
    for ours, theirs in plan:
        blocked = sum(_blocks(rng, ours, theirs) for _ in range(_TRIALS))
        print(f"{ours:>8.1%}{theirs:>10.1%}{blocked:>12,}{blocked / _TRIALS:>10.4%}", flush=True)


def _blocks(rng: np.random.Generator, ours: float, theirs: float) -> bool:
    retests: _Tally = ((), 0)
    controls: _Tally = ((), 0)
    while isinstance(decision := _decide(retests, controls), Request):
        retests = _after_round(rng, retests, ours, decision.retests)
        controls = _after_round(rng, controls, theirs, decision.controls)
    return decision in (Change.NEW, Change.UNKNOWN)


def _after_round(rng: np.random.Generator, tally: _Tally, rate: float, times: int) -> _Tally:
    sizes, faults = tally
    return ((*sizes, times), faults + int(rng.binomial(times, rate))) if times else tally


@cache  # The gate counts faults, and does not look at their order.
def _decide(retests: _Tally, controls: _Tally) -> Change | Request | None:
    """For a case that has failed once in the job, and had passed in the baseline's one run."""
    rounds = _rounds(retests), _rounds(controls)
    code = BaselineCode.OTHER_BUILD
    return decide(Evidence(_FAULT, PASSED, code, retests=rounds[0], controls=rounds[1]))


def _rounds(tally: _Tally) -> Rounds:
    sizes, faults = tally
    runs = iter([_FAULT] * faults + [PASSED] * (sum(sizes) - faults))
    return [list(islice(runs, size)) for size in sizes]
