"""Refusing a request that is too big, before it is read."""

from collections.abc import Mapping
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from opfarm_api.http import errors

MIB = 2**20
MAX_BODY_BYTES = MIB


class BodyLimit:
    """`larger` gives the paths that may exceed `MAX_BODY_BYTES`, by prefix."""

    def __init__(self, app: ASGIApp, larger: Mapping[str, int]) -> None:
        self._app = app
        self._larger = larger

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        limits = (limit for path, limit in self._larger.items() if scope["path"].startswith(path))
        limit = next(limits, MAX_BODY_BYTES)
        # Only this kind of exception gets through FastAPI's reading of a body.
        too_large = HTTPException(
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"the body may have {limit:,} bytes"
        )
        declared = Headers(scope=scope).get("content-length", "")
        if declared.isdecimal() and int(declared) > limit:
            return await (await errors.respond(Request(scope), too_large))(scope, receive, send)
        received = 0

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise too_large
            return message

        return await self._app(scope, counting, send)
