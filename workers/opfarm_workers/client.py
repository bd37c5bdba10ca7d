"""The server's worker routes, as methods."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

import httpx
import tenacity
from pydantic import BaseModel, ValidationError

from opfarm_models.http_clients import TRANSIENT_STATUSES, client_for
from opfarm_models.messages.builds import Artifact, BuildClaim, BuildReport, BuildTask
from opfarm_models.messages.workers import (
    WORKER_API,
    ClaimRequest,
    Heartbeat,
    HeartbeatReply,
    Lease,
    Registration,
    ShardReport,
    ShardReturn,
)
from opfarm_workers.errors import TokenRefusedError

_ARTIFACTS = "/api/v1/artifacts"
_LONGEST_PAUSE = 2.0
_SERVER_ERROR_TRIES = 5
BACK_OFF = tenacity.wait_exponential(multiplier=0.05, max=_LONGEST_PAUSE)

T = TypeVar("T")
Reply = TypeVar("Reply", bound=BaseModel)


class FarmError(Exception):
    """A request did not get the answer that it should."""


class UnreachableError(FarmError):
    """The server is down, starting or overloaded. The same request may work later."""


class RefusedError(FarmError):
    def __init__(self, status: int, detail: str) -> None:
        super().__init__(f"the server answered {status}: {detail}")
        self.status = status


class FarmClient:
    def __init__(self, url: str, token: str) -> None:
        self._http = client_for(url, httpx.Timeout(30, connect=3), token)
        self._http.event_hooks = {"response": [_check]}

    def register(self, registration: Registration) -> None:
        self._post("register", registration)

    def heartbeat(self, heartbeat: Heartbeat) -> HeartbeatReply:
        return _read(self._post("heartbeat", heartbeat), HeartbeatReply)

    def claim(self, claim: ClaimRequest) -> Lease | None:
        response = self._post("claim", claim)
        return _read(response, Lease) if response.content else None

    def report(self, shard: int, report: ShardReport) -> None:
        """A framework's list of kernels is larger than most reports, so it goes only if asked."""
        try:
            self._post(f"shards/{shard}/report", report.without_kernels())
        except RefusedError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            self._post(f"shards/{shard}/report", report)

    def hand_back(self, shard: int, why: ShardReturn) -> None:
        self._post(f"shards/{shard}/return", why)

    def goodbye(self, device: str) -> None:
        self._post("goodbye", ClaimRequest(device=device))

    def claim_build(self, claim: BuildClaim) -> BuildTask | None:
        response = self._post("builds/claim", claim)
        return _read(response, BuildTask) if response.content else None

    def report_build(self, build: int, report: BuildReport) -> None:
        self._post(f"builds/{build}/report", report)

    def upload(self, path: Path) -> Artifact:
        artifact = Artifact.of(path)
        with path.open("rb") as file, _as_unreachable():
            self._http.put(f"{_ARTIFACTS}/{artifact.sha256}", content=file)
        return artifact

    def download(self, artifact: Artifact, folder: Path) -> None:
        path = folder / artifact.name
        with (
            _as_unreachable(),
            self._http.stream("GET", f"{_ARTIFACTS}/{artifact.sha256}") as response,
            path.open("wb") as file,
        ):
            file.writelines(response.iter_bytes())
        if type(artifact).of(path) != artifact:
            raise FarmError(f"{artifact.name} arrived damaged: its hash is not {artifact.sha256}")

    def _post(self, route: str, message: BaseModel) -> httpx.Response:
        with _as_unreachable():
            return self._http.post(
                f"{WORKER_API}/{route}",
                content=message.model_dump_json(),
                headers={"Content-Type": "application/json"},
            )


def retry(request: Callable[[], T], stop: threading.Event) -> T:
    """Repeat a request while the server is away, until `stop`. It is made at least once."""
    while_away = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(UnreachableError),
        wait=BACK_OFF,
        stop=tenacity.stop_when_event_set(stop),
        sleep=tenacity.sleep_using_event(stop),
        reraise=True,
    )
    # A 500 may be a database that is restarting, or a request that will never work.
    a_few_times = while_away.copy(
        retry=tenacity.retry_if_exception(
            lambda e: isinstance(e, RefusedError) and e.status >= 500
        ),
        wait=tenacity.wait_fixed(_LONGEST_PAUSE),
        stop=tenacity.stop_when_event_set(stop) | tenacity.stop_after_attempt(_SERVER_ERROR_TRIES),
    )
    return a_few_times(lambda: while_away(request))


@contextmanager
def _as_unreachable() -> Iterator[None]:
    try:
        yield
    except httpx.RequestError as error:
        raise UnreachableError(f"can't reach {error.request.url}: {error!r}") from None


def _check(response: httpx.Response) -> None:
    if response.is_success:
        return
    response.read()
    status, detail = response.status_code, response.text[:500]
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        raise TokenRefusedError(
            f"the server refused OPFARM_TOKEN ({detail}); "
            "make one with `opfarm token create NAME --role worker`"
        )
    if status in TRANSIENT_STATUSES:
        raise UnreachableError(f"the server answered {status}: {detail}")
    raise RefusedError(status, detail)


def _read(response: httpx.Response, kind: type[Reply]) -> Reply:
    try:
        return kind.model_validate_json(response.content)
    except ValidationError as error:
        problem = error.errors()[0]["msg"]
        raise FarmError(
            f"{response.url} did not answer with a {kind.__name__} ({problem}); "
            "check OPFARM_URL, and that server and worker are the same release"
        ) from None
