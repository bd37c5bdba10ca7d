"""Submitting pull requests to a real farm, and reading what its gate made of them."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.gate import planting
from benchmarks.gate.pull_requests import MAIN_BUILD, OPS, Bug, PullRequest
from tests.support.farm import Farm
from tests.support.wheels import write_wheel

_CELLS = {"runtimes": ["paddle"], "dtypes": ["float32"], "modes": ["eager"]}
# So that one's build is installed while the other runs.
_OPEN_AT_ONCE = 2
# A corrupt heap can hang a runner, and the one slot would wait out the usual 20 s each time.
_LIMITS = {"OPFARM_KERNEL_TIMEOUT": "3"}


@dataclass(frozen=True)
class Trial:
    pull_request: PullRequest
    job_id: int
    conclusion: str
    reason: str
    has_blocking_cell: bool

    @property
    def is_right(self) -> bool:
        """A build that fails to install is red too, but then no bug was caught."""
        if self.pull_request.bug:
            return self.conclusion == "failure" and self.has_blocking_cell
        return self.conclusion == "success"


def try_all(folder: Path, pull_requests: Iterable[PullRequest]) -> Iterator[Trial]:
    with Farm(folder, env=_LIMITS) as farm:
        farm.up("--workers", 1, "--runtime", "paddle")
        for build in (MAIN_BUILD, None):
            fields = {"branch": _branch(build), "commit": "a" * 40, "build": _upload(farm, build)}
            job = farm.api.run(*OPS, **_CELLS, **fields)
            if job["conclusion"] == "error" or not job["cases"]:
                raise RuntimeError(f"the baseline did not run: {job['reason']}")
        submitted: deque[tuple[PullRequest, int]] = deque()
        for number, each in enumerate(pull_requests, 1):
            submitted.append((each, _submit(farm, each, number)))
            if len(submitted) == _OPEN_AT_ONCE:
                yield _finish(farm, *submitted.popleft())
        yield from (_finish(farm, *each) for each in submitted)


def _branch(build: Bug | int | None) -> str:
    return "main-with-no-build" if build is None else "main"


def _submit(farm: Farm, pull_request: PullRequest, number: int) -> int:
    # With only its own op, nothing else can turn a pull request with a bug red.
    ops = [pull_request.bug.op] if pull_request.bug else OPS
    job_id: int = farm.api.submit(
        *ops,
        **_CELLS,
        seed=pull_request.seed,
        build=_upload(farm, pull_request.build),
        baseline=_branch(pull_request.build),
        pull_request=number,
        priority=-number,
        commit=f"{number:040x}",
    )
    return job_id


def _finish(farm: Farm, pull_request: PullRequest, job_id: int) -> Trial:
    job = farm.api.wait(job_id)
    return Trial(pull_request, job_id, job["conclusion"], job["reason"], job["blocking"] > 0)


def _upload(farm: Farm, build: Bug | int | None) -> dict[str, Any] | None:
    if build is None:
        return None
    wheel = _wheel(farm.folder / "wheels", build)
    return {"wheels": [{**farm.api.upload(wheel.read_bytes()), "name": wheel.name}]}


def _wheel(folder: Path, build: Bug | int) -> Path:
    """A zip file holds its time, so a wheel that is written again would be another build."""
    folder /= str(build)
    if written := next(folder.glob("*.whl"), None):
        return written
    if not isinstance(build, Bug):
        return write_wheel(folder, "kernels", f"1.{build}")
    arguments = (build.path, build.effect, build.condition, build.rate)
    code = f"{Path(planting.__file__).read_text()}\nplant{arguments!r}\n"
    return write_wheel(folder, "kernels", "2.0", code, imported_at_start=True)
