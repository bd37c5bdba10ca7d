"""One job with one fault in it, compared with the same job left alone."""

import random
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import psutil

from benchmarks.chaos.hosts import Host, is_alive
from benchmarks.chaos.sites import LEASE_SECONDS, Site
from tests.support.services import eventually
from tests.support.sleepy import CRASHING_OP, RIGHT_OPS, WRONG_OP

_JOB_SECONDS = 120
_VERDICTS = {**dict.fromkeys(RIGHT_OPS[:4], "pass"), WRONG_OP: "fail", CRASHING_OP: "crash"}


@dataclass(frozen=True)
class Record:
    """All that a fault must not change."""

    conclusion: str
    cases: int
    notes: list[str]
    cells: list[tuple[str, str, dict[str, int], list[object]]]
    """Each result's op, verdict, case counts and failures. A list, so that a double shows."""


@dataclass(frozen=True)
class Calm:
    record: Record
    calls: int


@dataclass
class Scene:
    """A job under way, with one runner held inside a kernel call until `release`."""

    site: Site
    chance: random.Random
    jobs: list[int]
    runner: psutil.Process
    host: Host
    doomed: list[psutil.Process] = field(default_factory=list)
    """Processes that must be gone when the jobs have ended."""

    def release(self) -> None:
        self.site.sleepy.release()

    def submit_another(self) -> None:
        self.jobs.append(submit(self.site))

    def wait_for_jobs(self) -> None:
        for job in self.jobs:
            self.site.farm.api.wait(job, _JOB_SECONDS)

    def wait_out_outage(self) -> None:
        """Let the held call return meanwhile. One outage in three outlasts the lease."""
        self.release()
        time.sleep(self.chance.uniform(0, 1.5 * LEASE_SECONDS))

    def losses(self) -> list[str]:
        """Why the server took a shard back, each time that it did."""
        pattern = rf"job=(?:{'|'.join(map(str, self.jobs))}) shard=\d+ left \S+ (.*)"
        return re.findall(pattern, self.site.server_log())


Fault = Callable[[Scene], None]


def submit(site: Site) -> int:
    return site.farm.api.submit(*_VERDICTS, dtypes=["float32"], checks=["forward"], level="smoke")


def record_of(site: Site, job_id: int) -> Record:
    job = site.farm.api.wait(job_id, _JOB_SECONDS)
    cells = [
        (
            result["op"],
            result["verdict"],
            result["counts"],
            [(one["verdict"], one["cause"], one["case_ids"]) for one in result["failures"]],
        )
        for result in sorted(site.farm.api.results(job_id), key=lambda result: result["op"])
    ]
    return Record(job["conclusion"], job["cases"], job["notes"], cells)


def run_calmly(site: Site) -> Calm:
    site.wait_until_whole()
    site.sleepy.reset()
    record = record_of(site, submit(site))
    assert {op: verdict for op, verdict, *_ in record.cells} == _VERDICTS, record
    return Calm(record, len(site.sleepy.callers()))


def try_fault(site: Site, calm: Calm, fault: Fault, chance: random.Random) -> int:
    """How many shards had to run again. Raises `AssertionError` if the fault did any harm."""
    scene = set_scene(site, chance, chance.randint(1, calm.calls))
    time.sleep(chance.uniform(0, 0.2))  # The other devices go on, to wherever that takes them.
    assert site.farm.api.job(scene.jobs[0])["state"] == "running"
    fault(scene)
    scene.release()
    wait_until_gone(scene.doomed)
    site.restart_the_dead()
    site.wait_until_whole()
    for job in scene.jobs:
        record = record_of(site, job)
        assert record == calm.record, f"job {job} gave {record}, not {calm.record}"
    wait_until_gone(_runners(site))
    return len(scene.losses())


def set_scene(site: Site, chance: random.Random, call: int | str) -> Scene:
    site.sleepy.reset()
    site.sleepy.hold(call)
    job = submit(site)
    eventually(lambda: site.sleepy.held() or site.farm.api.job(job)["ended_at"], pause=0.1)
    if not (held := site.sleepy.held()):
        # On a crowded machine a device can miss its lease, and no failure is then repeated on it.
        if isinstance(call, str) or call == 1:
            raise AssertionError("the job ended without calling the kernel")
        return set_scene(site, chance, call // 2)
    return Scene(site, chance, [job], psutil.Process(held[0]), site.host_of(held[0]))


def wait_until_gone(processes: Iterable[psutil.Process]) -> None:
    watched = list(processes)
    try:
        eventually(lambda: not any(map(is_alive, watched)), seconds=60)
    except AssertionError:
        raise AssertionError(f"left running: {list(filter(is_alive, watched))}") from None


def _runners(site: Site) -> list[psutil.Process]:
    callers = set(site.sleepy.callers())
    return [process for process in psutil.process_iter() if process.pid in callers]
