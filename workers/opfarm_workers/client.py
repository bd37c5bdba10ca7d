"""The server's worker routes, as methods."""

import hashlib
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path
from typing import TypeVar

import httpx
from pydantic import BaseModel, ValidationError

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

_ARTIFACTS = "/api/v1/artifacts"
_TIMEOUT = httpx.Timeout(30, connect=3)
_PASSING_TROUBLE = {408, 429, 502, 503, 504}
_LONGEST_PAUSE = 2.0
_SERVER_ERROR_TRIES = 5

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


class TokenRefusedError(Exception):
    """No retry can mend this, so it is not a `FarmError`: it ends the worker."""


class FarmClient:
    def __init__(self, url: str, token: str) -> None:
        self._http = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token}"},
            timeout=_TIMEOUT,
            # Loading the certificate store costs each slot time and memory for nothing over HTTP.
            verify=url.startswith("https:"),
            # A lab's proxy can't reach this host's loopback.
            trust_env=httpx.URL(url).host not in {"127.0.0.1", "localhost", "::1"},
        )

    def register(self, registration: Registration) -> None:
        self._post("register", registration)

    def heartbeat(self, heartbeat: Heartbeat) -> HeartbeatReply:
        return _read(self._post("heartbeat", heartbeat), HeartbeatReply)

    def claim(self, claim: ClaimRequest) -> Lease | None:
        response = self._post("claim", claim)
        return _read(response, Lease) if response.content else None

    def report(self, shard: int, report: ShardReport) -> None:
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
        with path.open("rb") as file, _reaching():
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
            file.seek(0)
            _check(self._http.put(f"{_ARTIFACTS}/{sha256}", content=file))
        return Artifact(name=path.name, sha256=sha256)

    def download(self, artifact: Artifact, folder: Path) -> None:
        digest = hashlib.sha256()
        with _reaching(), self._http.stream("GET", f"{_ARTIFACTS}/{artifact.sha256}") as response:
            _check(response)
            with (folder / artifact.name).open("wb") as file:
                for chunk in response.iter_bytes():
                    digest.update(chunk)
                    file.write(chunk)
        if digest.hexdigest() != artifact.sha256:
            raise FarmError(f"{artifact.name} arrived damaged: its hash is not {artifact.sha256}")

    def _post(self, route: str, message: BaseModel) -> httpx.Response:
        with _reaching():
            response = self._http.post(
                f"{WORKER_API}/{route}",
                content=message.model_dump_json(),
                headers={"Content-Type": "application/json"},
            )
        _check(response)
        return response


def insist(request: Callable[[], T], give_up: threading.Event) -> T:
    """Repeat a request while the server is away, until `give_up`. It is made at least once."""
    pause, server_errors = 0.05, 0
    while True:
        try:
            return request()
        except UnreachableError:
            if give_up.wait(pause):
                raise
        except RefusedError as error:
            # A 500 may be a database that is restarting, or a request that will never work.
            server_errors += 1
            passing = error.status >= 500 and server_errors < _SERVER_ERROR_TRIES
            if not passing or give_up.wait(_LONGEST_PAUSE):
                raise
        pause = min(2 * pause, _LONGEST_PAUSE)


@contextmanager
def _reaching() -> Iterator[None]:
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
    if status in _PASSING_TROUBLE:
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
