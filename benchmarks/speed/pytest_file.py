"""What the farm is compared with: a job's cases as one parametrized test."""

import pytest

from benchmarks.speed.in_process import cases_of_job, check
from opfarm_ops.cases import Case
from opfarm_ops.targets import Target


@pytest.mark.parametrize(("case", "target"), list(cases_of_job()))
def test_case(case: Case, target: Target) -> None:
    if (judgement := check(case, target)) is None:
        pytest.skip("the op has no such form")
    assert judgement.ok, f"{case.id}: {judgement.summary}"
