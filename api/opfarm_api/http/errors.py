"""Every refusal leaves as a `Problem`, which names the field and the cause."""

import logging
import sqlite3
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from opfarm_api.core.errors import InvalidRequestError, RateLimitError
from opfarm_api.core.secret_store import SecretKeyError
from opfarm_models import full_disks
from opfarm_models.database import OUTAGES
from opfarm_models.messages.formatting import field_error
from opfarm_models.messages.pages import FieldError, Problem
from opfarm_models.queries.lookup import NotFoundError

log = logging.getLogger(__name__)

_MAX_ERRORS = 20
_HEADERS = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "1"},
}
# Of the server's own files. An import keeps its tests in a SQLite file while it reads them.
_FILE_FAULTS = (OSError, sqlite3.OperationalError)

HANDLED = (
    InvalidRequestError,
    NotFoundError,
    RequestValidationError,
    HTTPException,
    ClientDisconnect,
    SecretKeyError,
    *_FILE_FAULTS,
    *OUTAGES,
)
DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Problem, "description": "Refused; nothing was stored"},
    503: {"model": Problem, "description": "Starting, full, or the database is down; try again"},
}


def install(app: FastAPI) -> None:
    for kind in HANDLED:
        app.add_exception_handler(kind, respond)


async def respond(request: Request, error: Exception) -> JSONResponse:
    status, problem = explain(error)
    return JSONResponse(problem.model_dump(), status, headers_for(error, status))


def headers_for(error: Exception, status: HTTPStatus) -> Mapping[str, str]:
    if isinstance(error, RateLimitError):
        return {"Retry-After": str(error.retry_after)}
    own = error.headers if isinstance(error, HTTPException) else None
    return own or _HEADERS.get(status, {})


def explain(error: Exception) -> tuple[HTTPStatus, Problem]:
    match error:
        case InvalidRequestError(field=str(field)):
            found = [FieldError(field=field, message=error.message, column=error.column)]
            return error.status, _problem(found)
        case InvalidRequestError():
            return error.status, Problem(detail=error.message)
        case NotFoundError():
            return HTTPStatus.NOT_FOUND, Problem(detail=str(error))
        case RequestValidationError():
            found = [field_error({**e, "loc": e["loc"][1:] or e["loc"]}) for e in error.errors()]
            return HTTPStatus.UNPROCESSABLE_ENTITY, _problem(found[:_MAX_ERRORS])
        case ValidationError():
            return HTTPStatus.UNPROCESSABLE_ENTITY, _problem([*map(field_error, error.errors())])
        case HTTPException():
            return HTTPStatus(error.status_code), Problem(detail=error.detail)
        case ClientDisconnect():
            return HTTPStatus.BAD_REQUEST, Problem(detail="the body was cut short")
    detail = _why_unavailable(error)
    may_be_a_bug = isinstance(error, _FILE_FAULTS) and not full_disks.caused(error)
    cause = str(error).partition("\n")[0]
    log.warning("%s (%s)", detail, cause, exc_info=error if may_be_a_bug else None)
    return HTTPStatus.SERVICE_UNAVAILABLE, Problem(detail=detail)


def _why_unavailable(error: Exception) -> str:
    if isinstance(error, SecretKeyError):
        return str(error)
    is_file = isinstance(error, _FILE_FAULTS)
    if full_disks.caused(error):
        place = "the server's data folder" if is_file else "the database"
        return f"the disk of {place} is full; make room on it"
    if is_file:
        return f"the server can't use its files: {getattr(error, 'strerror', None) or error}"
    return "the database is unavailable; try again"


def _problem(errors: list[FieldError]) -> Problem:
    return Problem(detail="; ".join(f"{e.field}: {e.message}" for e in errors), errors=errors)
