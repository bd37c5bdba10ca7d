"""One HTTP call, bounded in time and size. A redirect is never followed."""

import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from email.utils import parsedate_to_datetime
from http import HTTPStatus

import httpx

from opfarm_models import http_clients
from opfarm_models.messages.base import storable

_SILENCE_SECONDS = 15
_TOTAL_SECONDS = 30
_MAX_REPLY_BYTES = 32 * 2**20
_TRANSIENT = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT)
_USUAL_WAIT_SECONDS = 60
_LONGEST_WAIT_SECONDS = 3600


class CallError(Exception):
    """`is_refusal`: asking again is unlikely to help. `wait`: the server asked for this pause."""

    def __init__(
        self, message: str, *, is_refusal: bool = False, wait: timedelta = timedelta()
    ) -> None:
        super().__init__(storable(message))
        self.is_refusal = is_refusal
        self.wait = wait

    @property
    def pause_for_all(self) -> timedelta:
        """How long to leave the server alone, whatever there is to ask."""
        return self.wait


class RemoteNotFoundError(CallError):
    pass


class RemoteUnreachableError(CallError):
    @property
    def pause_for_all(self) -> timedelta:
        """Each call may take its full time to fail, while those to other servers wait."""
        return timedelta(seconds=_TOTAL_SECONDS)


def client_for(url: str, headers: Mapping[str, str]) -> httpx.Client:
    return http_clients.client_for(url, httpx.Timeout(_SILENCE_SECONDS), headers=headers)


def send(client: httpx.Client, request: httpx.Request, secret: str) -> bytes:
    """The body of a successful reply. `secret` is kept out of an error that echoes it."""
    what = f"{request.method} {request.url.copy_with(query=None)}"
    try:
        response = client.send(request, stream=True)
        try:
            body = _read(response, what)
        finally:
            response.close()
    except httpx.HTTPError as error:
        cause = str(error).replace(secret, "***") or type(error).__name__
        raise RemoteUnreachableError(f"{what}: {cause}") from None
    if response.is_success:
        return body
    text = " ".join(body[:5000].decode(errors="replace").replace(secret, "***").split())
    message = f"{what} answered {response.status_code} {text[:300]}".rstrip()
    if response.status_code == HTTPStatus.NOT_FOUND:
        raise RemoteNotFoundError(message, is_refusal=True)
    wait = _wait_asked_for(response, text)
    transient = wait or response.is_server_error or response.status_code in _TRANSIENT
    raise CallError(message, is_refusal=not transient, wait=wait)


def _read(response: httpx.Response, what: str) -> bytes:
    deadline = time.monotonic() + _TOTAL_SECONDS
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > _MAX_REPLY_BYTES:
            raise CallError(f"{what} answered over {_MAX_REPLY_BYTES:,} bytes", is_refusal=True)
        if time.monotonic() > deadline:
            raise RemoteUnreachableError(f"{what} took over {_TOTAL_SECONDS} s")
    return bytes(body)


def _wait_asked_for(response: httpx.Response, text: str) -> timedelta:
    seconds = _seconds_in(response.headers)
    if seconds is None:
        # GitHub and Gitee may tell of a limit only in the words of a 403.
        in_words = response.status_code == HTTPStatus.FORBIDDEN and "rate limit" in text.lower()
        if not in_words and response.status_code != HTTPStatus.TOO_MANY_REQUESTS:
            return timedelta()
        seconds = _USUAL_WAIT_SECONDS
    return timedelta(seconds=min(max(seconds, 1), _LONGEST_WAIT_SECONDS))


def _seconds_in(headers: httpx.Headers) -> float | None:
    with suppress(ValueError, KeyError, OverflowError):
        if after := headers.get("retry-after"):
            if after.isdecimal():
                return int(after)
            return parsedate_to_datetime(after).timestamp() - time.time()
        for prefix in ("x-ratelimit", "ratelimit"):
            if headers.get(f"{prefix}-remaining") == "0":
                return int(headers[f"{prefix}-reset"]) - time.time()
    return None
