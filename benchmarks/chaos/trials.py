"""One job with one fault in it, compared with the same job left alone."""

import random
import re
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import psutil

from benchmarks.chaos.deployments import LEASE_SECONDS, Deployment
from benchmarks.chaos.hosts import Host
from tests.support.services import eventually, is_alive
from tests.support.sleepy import Stage

_JOB_SECONDS = 120
_CATCH_UP_SECONDS = 0.5
_OF_A_JOB = ("conclusion", "cases", "notes", "comparison")
_OF_A_RESULT = ("op", "verdict", "counts", "change", "blocking")
_OF_A_FAILURE = ("verdict", "cause", "case_ids", "blame", "change")


@dataclass(frozen=True)
class JobResults:
    """All that a fault must not change."""

    job: dict[str, Any]
    cells: list[dict[str, Any]]
    """A list, so that a double shows."""


@dataclass(frozen=True)
class ReferenceRun:
    """The job with no fault in it."""

    results: JobResults
    calls: dict[Stage, int]


@dataclass
class Trial:
    """A job under way, with one runner held inside a kernel call until `release`."""

    deployment: Deployment
    rng: random.Random
    jobs: list[int]
    runner: psutil.Process
    host: Host
    must_exit: list[psutil.Process] = field(default_factory=list)
    """Processes that must be gone when the jobs have ended."""

    def release(self) -> None:
        self.deployment.sleepy.release()

    def submit_another(self) -> None:
        self.jobs.append(self.deployment.submit())

    def wait_for_jobs(self) -> None:
        for job in self.jobs:
            self.deployment.farm.api.wait(job, _JOB_SECONDS)

    def wait_out_outage(self) -> None:
        """Let the held call return meanwhile. One outage in three outlasts the lease."""
        self.release()
        time.sleep(self.rng.uniform(0, 1.5 * LEASE_SECONDS))

    def requeue_reasons(self) -> list[str]:
        """Why the server took a shard back, each time that it did."""
        pattern = rf"job=(?:{'|'.join(map(str, self.jobs))}) shard=\d+ left \S+ (.*)"
        return re.findall(pattern, self.deployment.server_log())


Fault = Callable[[Trial], None]


def results_of(deployment: Deployment, job_id: int) -> JobResults:
    job = deployment.farm.api.wait(job_id, _JOB_SECONDS)
    cells = [
        _only(_OF_A_RESULT, result)
        | {"failures": [_only(_OF_A_FAILURE, one) for one in result["failures"]]}
        for result in sorted(deployment.farm.api.results(job_id), key=lambda result: result["op"])
    ]
    return JobResults(_only(_OF_A_JOB, job), cells)


def _only(fields: Iterable[str], record: dict[str, Any]) -> dict[str, Any]:
    return {name: record[name] for name in fields}


def run_without_fault(deployment: Deployment) -> ReferenceRun:
    deployment.wait_until_idle()
    deployment.prepare()
    results = results_of(deployment, deployment.submit())
    assert {cell["op"]: cell["verdict"] for cell in results.cells} == deployment.verdicts, results
    calls = {stage: len(deployment.sleepy.callers(stage)) for stage in deployment.stages}
    assert all(calls.values()), f"the job leaves out a stage: {calls}"
    return ReferenceRun(results, calls)


def try_fault(
    deployment: Deployment, reference: ReferenceRun, fault: Fault, stage: Stage, rng: random.Random
) -> int:
    """How many shards had to run again. Raises `AssertionError` if the fault did any harm."""
    trial = start_trial(deployment, rng, rng.randint(1, reference.calls[stage]), stage)
    time.sleep(rng.uniform(0, 0.2))  # The other devices go on, to wherever that takes them.
    assert deployment.farm.api.job(trial.jobs[0])["state"] == "running"
    fault(trial)
    trial.release()
    wait_until_gone(trial.must_exit)
    deployment.restart_stopped_hosts()
    deployment.wait_until_idle()
    for job in trial.jobs:
        results = results_of(deployment, job)
        assert results == reference.results, f"job {job} gave {results}, not {reference.results}"
    wait_until_gone(_runners_not_kept(deployment))
    return len(trial.requeue_reasons())


def start_trial(
    deployment: Deployment, rng: random.Random, call: int | str, stage: Stage = Stage.FIRST_RUN
) -> Trial:
    deployment.prepare()
    deployment.sleepy.hold(call, stage)
    job = deployment.submit()
    eventually(
        lambda: deployment.sleepy.held() or deployment.farm.api.job(job)["ended_at"], pause=0.1
    )
    if runner := _held_runner(deployment):
        return Trial(deployment, rng, [job], runner, deployment.host_of(runner.pid))
    # On a crowded machine a device can miss its lease, and no failure is then repeated on it.
    if isinstance(call, str) or call == 1:
        raise AssertionError("the job never waited for that call")
    deployment.sleepy.reset()
    deployment.farm.api.wait(job, _JOB_SECONDS)
    return start_trial(deployment, rng, call // 2, stage)


def _held_runner(deployment: Deployment) -> psutil.Process | None:
    """A runner works ahead of its slot, which ends it if the earlier answers were enough."""
    with suppress(IndexError, psutil.NoSuchProcess):
        runner = psutil.Process(deployment.sleepy.held()[0])
        time.sleep(_CATCH_UP_SECONDS)
        return runner if is_alive(runner) else None
    return None


def wait_until_gone(processes: Iterable[psutil.Process]) -> None:
    watched = list(processes)
    try:
        eventually(lambda: not any(map(is_alive, watched)), seconds=60)
    except AssertionError:
        raise AssertionError(f"left running: {list(filter(is_alive, watched))}") from None


def _runners_not_kept(deployment: Deployment) -> list[psutil.Process]:
    runners = deployment.runners()
    for host in deployment.workers:
        own = [process for process in host.processes() if process in runners]
        for kept in sorted(own, key=psutil.Process.create_time)[::-1][: deployment.runners_kept]:
            runners.remove(kept)
    return runners
