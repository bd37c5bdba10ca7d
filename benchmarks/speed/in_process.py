"""A job's cases without the farm: made, run and judged in this process, as lean as can be.

As a command, it is the bare loop. It prints its passes and its seconds, less those of imports.
"""

import json
import os
import time
from collections.abc import Iterator
from typing import Any

import paddle

from opfarm_ops.cases import Case, cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.judge import Judgement, judge
from opfarm_ops.planning import cells_of
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import Level
from opfarm_runner.runtimes.paddle.runtime import Paddle
from opfarm_workers.execution.case_results import lacks_form
from opfarm_workers.execution.case_runs import call_of

_RUNTIME = Paddle("cpu", 0)
_CATALOG = load_catalog()


def cases_of_job() -> Iterator[tuple[Case, Target]]:
    """`$JOB` has the body that the farm is sent."""
    job: dict[str, Any] = json.loads(os.environ["JOB"])
    level = Level(job["level"])
    for op in map(_CATALOG.resolve, job["ops"]):
        for cell in cells_of(op, "paddle", job["modes"]):
            if cell.dtype in job["dtypes"]:
                target = Target("paddle", cell.mode, paddle.__version__)
                for case in cases_of(op, cell, target, level, job["seed"], job["classes"]):
                    yield case, target


def check(case: Case, target: Target) -> Judgement | None:
    """None if the op has no such in-place or `out=` form. The farm leaves those cases out too."""
    trial = PreparedCase(case, target)
    call = call_of(trial)
    try:
        outcome = _RUNTIME.execute(call)
    except Exception as error:
        if lacks_form(_RUNTIME.outcome_of_error(error, call), trial):
            return None
        raise
    if outcome.changed:
        return Judgement("changes an input")
    return judge(trial, outcome.outputs)


if __name__ == "__main__":
    began = time.perf_counter()
    judgements = filter(None, (check(case, target) for case, target in cases_of_job()))
    passes = sum(judgement.ok for judgement in judgements)
    print(passes, time.perf_counter() - began)
