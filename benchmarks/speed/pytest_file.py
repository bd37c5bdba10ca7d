"""The farm's rival: a job's cases as one parametrized test."""

import pytest

from benchmarks.speed.in_process import cases_of_job, check


@pytest.mark.parametrize(("case", "target"), list(cases_of_job()))
def test_case(case, target):
    judgement = check(case, target)
    assert judgement.ok, f"{case.id}: {judgement.summary}"
