"""Adding the dashboard to the server."""

from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles

from opfarm_api.http import errors
from opfarm_dashboard import rendering
from opfarm_dashboard.pages import (
    account,
    badges,
    bisections,
    cell_history,
    cells,
    compare,
    devices,
    failures,
    jobs,
    known_failures,
    matrix,
    submit,
    timings,
    traces,
)
from opfarm_dashboard.sessions import limit_reads, require_reader

_PAGES = (
    matrix,
    cells,
    cell_history,
    timings,
    traces,
    bisections,
    jobs,
    compare,
    failures,
    known_failures,
    devices,
    submit,
    badges,
)
_FOR_PROGRAMS = ("/api/", "/healthz", "/metrics")


def add_dashboard(app: FastAPI) -> None:
    router = APIRouter(include_in_schema=False, dependencies=[Depends(limit_reads)])
    router.include_router(account.router)
    for page in _PAGES:
        router.include_router(page.router, dependencies=[Depends(require_reader)])
    app.include_router(router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for kind in errors.HANDLED:
        app.add_exception_handler(kind, _explain)


async def _explain(request: Request, error: Exception) -> Response:
    if request.url.path.startswith(_FOR_PROGRAMS):
        return await errors.respond(request, error)
    status, problem = errors.explain(error)
    if status is HTTPStatus.UNAUTHORIZED:
        back = rendering.here(request) if request.method == "GET" else "/"
        return rendering.redirect(f"/sign-in?{urlencode({'next': back})}")
    if any(name in request.path_params for name in (e.field for e in problem.errors)):
        status = HTTPStatus.NOT_FOUND  # Such as /jobs/abc.
    page = rendering.render(request, "problem.html", status, problem=problem, status=status)
    page.headers.update(errors.headers_for(error, status))
    return page
