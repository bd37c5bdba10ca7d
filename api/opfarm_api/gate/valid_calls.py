"""Trying cases on their ops' references, before a project keeps them.

A kept case that is no valid call would make every later job an `error`. An id may ask a reference
for any amount of work, so they are tried in a process of their own, with limits.
"""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Sequence

from opfarm_api.core.errors import InvalidRequestError
from opfarm_ops.cases import Case, case_from_id
from opfarm_ops.catalog import load_catalog
from opfarm_ops.expectations import expectations
from opfarm_ops.modes import modes_of
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target

# Larger cases, and those that the time does not reach, are left to the workers.
MOST_ELEMENTS = 2**20
_STARTING_SECONDS = 20
_MOST_SECONDS = 60
_MOST_BYTES = 2**32


def require_valid(cases: Sequence[Case]) -> None:
    if not (ids := [case.id for case in cases if case.size <= MOST_ELEMENTS]):
        return
    try:
        tried = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=json.dumps(ids),
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # Each thread reserves memory.
            stdout=subprocess.PIPE,
            text=True,
            timeout=_MOST_SECONDS,
            check=True,
        )
    except subprocess.TimeoutExpired:
        problem = f"the reference of one of them did not end in {_MOST_SECONDS} s"
        raise InvalidRequestError(problem, "cases") from None
    except subprocess.CalledProcessError as error:  # BLAS exits when it is refused memory.
        problem = f"the process that tried their references ended with status {error.returncode}"
        raise InvalidRequestError(problem, "cases") from None
    if refusal := json.loads(tried.stdout.splitlines()[-1]):
        raise InvalidRequestError(refusal, "cases")


def _first_refusal(ids: Sequence[str]) -> str | None:
    deadline = time.monotonic() + _STARTING_SECONDS
    for case_id in ids:
        if time.monotonic() > deadline:
            break
        if trouble := _trouble_with(case_from_id(case_id, load_catalog())):
            return f"{case_id[:200]} is no valid call: {trouble[:300]}"
    return None


def _trouble_with(case: Case) -> str | None:
    """None if it is a valid call on any runtime."""
    troubles = []
    for runtime in case.op.runtimes:
        for target in (Target(runtime, mode) for mode in modes_of(runtime) or ["eager"]):
            try:
                if not case.exists_on(target):
                    continue
                prepared = PreparedCase(case, target)
                if case.has_answer(target):
                    expectations(prepared)
            except Exception as error:  # A reference raises in whatever way numpy does.
                troubles.append(str(error) or type(error).__name__)
                break
            return None
    return next(iter(troubles), "no runtime has such a call")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (_MOST_BYTES, _MOST_BYTES))
    print(json.dumps(_first_refusal(json.load(sys.stdin))))
