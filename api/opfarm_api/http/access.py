"""The dependencies that name who may call a route."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Generic, TypeVar

from fastapi import Depends, Path, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi.security.utils import get_authorization_scheme_param

from opfarm_api.core import tokens
from opfarm_api.core.errors import UnauthorizedError
from opfarm_api.core.farm import Farm
from opfarm_models.messages.base import MAX_ID
from opfarm_models.messages.jobs import ProjectName
from opfarm_models.messages.tokens import Right, Role
from opfarm_models.tables.tokens import Token

T = TypeVar("T")

# Only so that the OpenAPI document shows which routes take a token.
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


class Guard(Generic[T]):
    """A dependency that judges a request by its headers alone, once.

    FastAPI parses a body before it runs any dependency, so `BodyLimit` runs these earlier.
    """

    def __init__(self, check: Callable[[Request], T]) -> None:
        self._check = check

    async def __call__(self, request: Request, _: _Bearer = None) -> T:
        passed: dict[Guard[T], T] = request.scope.setdefault("opfarm.guards", {})
        if self not in passed:
            passed[self] = await run_in_threadpool(self._check, request)
        return passed[self]


def farm_of(request: Request) -> Farm:
    farm: Farm = request.app.state.farm
    return farm


async def _farm(request: Request) -> Farm:
    return farm_of(request)


FarmDep = Annotated[Farm, Depends(_farm)]
PathId = Annotated[int, Path(ge=1, le=MAX_ID)]
PathProject = Annotated[ProjectName, Path()]


def token_of(request: Request) -> Token:
    if not (token := getattr(request.state, "token", None)):
        scheme, secret = get_authorization_scheme_param(request.headers.get("authorization"))
        with farm_of(request).reading() as session:
            token = tokens.authenticate(session, secret if scheme.lower() == "bearer" else None)
        request.state.token = token
    return token


def _holder_of(*roles: Role, right: Right | None = None) -> Guard[Token]:
    def holder(request: Request) -> Token:
        token = token_of(request)
        tokens.require_role(token, *roles)
        if right and token.role is not Role.WORKER:  # Its role is all that a worker has.
            tokens.require_right(token, right)
        return token

    return Guard(holder)


def _reader(request: Request) -> None:
    if farm_of(request).settings.private:
        tokens.require_role(token_of(request), Role.SUBMITTER)


def count_read(request: Request, token: Token | None) -> None:
    farm_of(request).reads.count(request.client.host if request.client else "", token)


async def _limit_reads(request: Request) -> None:
    if request.method != "GET":
        return
    token = None
    if "authorization" in request.headers:
        with suppress(UnauthorizedError):  # A made-up token must not bring a limit of its own.
            token = await run_in_threadpool(token_of, request)
    count_read(request, token)


LIMITED_READS = Depends(_limit_reads)
# An admin passes every one of these.
ADMINS = Depends(_holder_of())
WORKERS = Depends(_holder_of(Role.WORKER))
BUILDERS = Depends(_holder_of(Role.SUBMITTER, Role.WORKER, right=Right.BUILDS))
READERS = Depends(Guard(_reader))
Submitter = Annotated[Token, Depends(_holder_of(Role.SUBMITTER))]
# May change what a project's gate runs, and what it lets through.
Editor = Annotated[Token, Depends(_holder_of(Role.SUBMITTER, right=Right.BRANCHES))]
