"""Refusing a request's body before it is read: for who sent it, or for its size."""

import asyncio
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack
from http import HTTPStatus

from fastapi.dependencies.models import Dependant
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from opfarm_api.http import errors
from opfarm_api.http.access import Guard

MIB = 2**20
MAX_BODY_BYTES = MIB
# For a route with no guard, such as signing in: only its body tells who sent it.
MAX_UNGUARDED_BYTES = 16 * 2**10
_TURN_SECONDS = 30


class BodyLimit:
    """No route gets a byte of its body until its guards have passed.

    `larger` gives the paths that have limits of their own, by prefix. Where such a route has no
    guard, as a webhook has none, bodies past `MAX_BODY_BYTES` are read one at a time.
    """

    def __init__(self, app: ASGIApp, larger: Mapping[str, int]) -> None:
        self._app = app
        self._larger = larger
        self._turn = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        limits = (limit for path, limit in self._larger.items() if scope["path"].startswith(path))
        async with AsyncExitStack() as held:
            body = _Body(Request(scope, receive), next(limits, None), self._turn, held)
            return await self._app(scope, body.receive, send)


class _Body:
    """It raises only `HTTPException`: FastAPI would turn any other kind into a 400."""

    def __init__(
        self, request: Request, limit: int | None, turn: asyncio.Lock, held: AsyncExitStack
    ) -> None:
        self._request = request
        self._limit = limit
        self._turn = turn
        self._held = held
        self._is_guarded: bool | None = None
        self._received = 0
        self._deadline: float | None = None

    async def receive(self) -> Message:
        if self._is_guarded is None:  # Only now is the route known.
            self._is_guarded = await _run_guards(self._request)
            declared = self._request.headers.get("content-length", "")
            self._require_at_most(int(declared) if declared.isdecimal() else 0)
        try:
            if self._received > MAX_BODY_BYTES and not (self._is_guarded or self._deadline):
                await self._wait_for_turn()
            async with asyncio.timeout_at(self._deadline):
                message = await self._request.receive()
        except TimeoutError:
            detail = f"a body of this size must arrive within {_TURN_SECONDS} seconds"
            raise HTTPException(HTTPStatus.REQUEST_TIMEOUT, detail) from None
        self._received += len(message.get("body", b""))
        self._require_at_most(self._received)
        return message

    async def _wait_for_turn(self) -> None:
        self._deadline = asyncio.get_running_loop().time() + _TURN_SECONDS
        async with asyncio.timeout_at(self._deadline):
            await self._held.enter_async_context(self._turn)

    def _require_at_most(self, size: int) -> None:
        limit = self._limit or (MAX_BODY_BYTES if self._is_guarded else MAX_UNGUARDED_BYTES)
        if size > limit:
            detail = f"the body may have {limit:,} bytes"
            raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, detail)


async def _run_guards(request: Request) -> bool:
    """False if the route has none."""
    dependant = getattr(request.scope.get("route"), "dependant", None)
    guards = list(_guards_of(dependant)) if dependant else []
    try:
        for guard in guards:
            await guard(request)
    except errors.HANDLED as error:
        status, problem = errors.explain(error)
        raise HTTPException(status, problem.detail) from None
    return bool(guards)


def _guards_of(dependant: Dependant) -> Iterator[Guard[object]]:
    if isinstance(dependant.call, Guard):
        yield dependant.call
    for each in dependant.dependencies:
        yield from _guards_of(each)
