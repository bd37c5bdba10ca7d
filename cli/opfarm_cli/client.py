"""Talking to a farm's REST API."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError
from tenacity import RetryCallState, Retrying, retry_if_exception, retry_if_result, stop_after_delay

from opfarm_cli.exits import CommandError, Exit, RefusedError
from opfarm_models.http_clients import TRANSIENT_STATUSES, client_for
from opfarm_models.messages.builds import Artifact
from opfarm_models.messages.pages import Page, Problem

AnyArtifact = TypeVar("AnyArtifact", bound=Artifact)
Reply = TypeVar("Reply", bound=BaseModel)

# Once the farm has answered, outlast its restart, so that a CI job is not lost to one.
_RETRY_SECONDS = 120
_LONGEST_PAUSE = 60


def _pause(state: RetryCallState) -> float:
    response = state.outcome.result() if state.outcome and not state.outcome.failed else None
    is_limited = response and response.status_code == httpx.codes.TOO_MANY_REQUESTS
    asked = response.headers.get("retry-after", "") if response and is_limited else ""
    return min(int(asked), _LONGEST_PAUSE) + 0.5 if asked.isdecimal() else 0.5


class Client:
    def __init__(
        self, url: str, token: str | None, watch: Callable[[], None] = lambda: None
    ) -> None:
        """`watch` is called before each request, and raises if the farm is past waiting for."""
        self._watch = watch
        self.url = url.rstrip("/")
        self._has_answered = False
        try:
            self._http = client_for(f"{self.url}/api/v1", httpx.Timeout(120, connect=5), token)
        except (ImportError, ValueError, httpx.InvalidURL):  # Its text may hold a password.
            problem = "can't use the proxy settings: each of HTTP_PROXY, HTTPS_PROXY and ALL_PROXY"
            advice = "must be an http:// URL, or NO_PROXY must be *"
            raise CommandError(f"{problem} {advice}", Exit.USAGE) from None

    def get(self, reply: type[Reply], path: str, **query: Any) -> Reply:
        given = {name: value for name, value in query.items() if value is not None}
        return self._read(reply, self.request("GET", path, params=given))

    def items(self, item: type[Reply], path: str, **query: Any) -> Iterator[Reply]:
        while True:
            page = self.get(Page[item], path, **query)  # type: ignore[valid-type]
            yield from page.items
            if not page.next:
                return
            # Behind a proxy, `next` may name another host. The token must go only to ours.
            query["cursor"] = httpx.URL(page.next).params["cursor"]

    def send(
        self,
        reply: type[Reply],
        method: str,
        path: str,
        body: BaseModel | None = None,
        idempotency_key: str | None = None,
    ) -> Reply:
        data = body and body.model_dump(mode="json", exclude_unset=True)
        headers = {"Idempotency-Key": idempotency_key.encode()} if idempotency_key else {}
        return self._read(reply, self.request(method, path, json=data, headers=headers))

    def upload(self, path: Path) -> Artifact:
        return self.upload_as(Artifact, path)

    def upload_as(self, kind: type[AnyArtifact], path: Path) -> AnyArtifact:
        artifact = kind.of(path)
        self.request("PUT", f"/artifacts/{artifact.sha256}", file=path)
        return artifact

    def request(
        self,
        method: str,
        path: str,
        file: Path | None = None,
        *,
        repeatable: bool = False,
        **options: Any,
    ) -> httpx.Response:
        repeatable |= method != "POST" or "Idempotency-Key" in options.get("headers", {})
        retrying = Retrying(
            retry=retry_if_exception(self._is_outage)
            | retry_if_result(lambda response: response.status_code in TRANSIENT_STATUSES),
            stop=stop_after_delay(_RETRY_SECONDS if repeatable else 0),
            wait=_pause,
            retry_error_callback=lambda last: last.outcome and last.outcome.result(),
        )
        try:
            return self._checked(retrying(self._once, method, path, file, options))
        except httpx.TransportError as error:
            raise CommandError(f"can't reach the farm at {self._where}: {error}") from None

    def _is_outage(self, error: BaseException) -> bool:
        return self._has_answered and isinstance(error, httpx.TransportError)

    def _once(
        self, method: str, path: str, file: Path | None, options: dict[str, Any]
    ) -> httpx.Response:
        self._watch()
        with file.open("rb") if file else nullcontext() as content:
            response = self._http.request(method, path, content=content, **options)
        self._has_answered = True
        return response

    def _checked(self, response: httpx.Response) -> httpx.Response:
        if response.is_success:
            return response
        problem = self._read(Problem, response)
        detail = problem.detail
        if response.status_code == httpx.codes.UNAUTHORIZED:
            detail += " (the CLI reads OPFARM_TOKEN)"
        is_ours = response.is_client_error and response.status_code not in TRANSIENT_STATUSES
        raise RefusedError(detail, problem.errors) if is_ours else CommandError(detail)

    def _read(self, reply: type[Reply], response: httpx.Response) -> Reply:
        try:
            return reply.model_validate_json(response.content)
        except ValidationError:
            answer = f"{response.status_code} {response.reason_phrase}"
            raise CommandError(f"{self._where} answered {answer}, not as a farm would") from None

    @property
    def _where(self) -> str:
        return str(httpx.URL(self.url).copy_with(username=None, password=None))
