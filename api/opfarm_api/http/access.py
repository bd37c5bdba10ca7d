"""The dependencies that name who may call a route."""

from collections.abc import Callable
from typing import Annotated

from fastapi import Depends, Path, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from opfarm_api.core import tokens
from opfarm_api.core.farm import Farm
from opfarm_models.messages.base import MAX_ID
from opfarm_models.messages.jobs import ProjectName
from opfarm_models.messages.tokens import Right, Role
from opfarm_models.tables.tokens import Token


async def _farm(request: Request) -> Farm:
    farm: Farm = request.app.state.farm
    return farm


FarmDep = Annotated[Farm, Depends(_farm)]
PathId = Annotated[int, Path(ge=1, le=MAX_ID)]
PathProject = Annotated[ProjectName, Path()]
_Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


def _holder_of(*roles: Role) -> Callable[[Farm, HTTPAuthorizationCredentials | None], Token]:
    def holder(farm: FarmDep, bearer: _Bearer) -> Token:
        with farm.reading() as session:
            token = tokens.authenticate(session, bearer.credentials if bearer else None)
        tokens.require_role(token, *roles)
        return token

    return holder


_submitter = _holder_of(Role.SUBMITTER)


def _reader(farm: FarmDep, bearer: _Bearer) -> None:
    if farm.settings.private:
        _submitter(farm, bearer)


# An admin passes every one of these.
ADMINS = Depends(_holder_of())
WORKERS = Depends(_holder_of(Role.WORKER))
READERS = Depends(_reader)
Submitter = Annotated[Token, Depends(_submitter)]


def _editor(token: Submitter) -> Token:
    tokens.require_right(token, Right.BRANCHES)
    return token


# May change what a project's gate runs, and what it lets through.
Editor = Annotated[Token, Depends(_editor)]
AnyHolder = Annotated[Token, Depends(_holder_of(*Role))]
