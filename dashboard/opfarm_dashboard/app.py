"""Adding the dashboard to the server."""

from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI
from fastapi.staticfiles import StaticFiles

from opfarm_api.http import errors
from opfarm_dashboard import refusals
from opfarm_dashboard.pages import (
    account,
    badges,
    bisections,
    builds,
    causes,
    cell_history,
    cells,
    compare,
    devices,
    failures,
    job_actions,
    jobs,
    kernels,
    known_failures,
    matrix,
    submit,
    timings,
    traces,
)
from opfarm_dashboard.sessions import limit_reads, require_reader

_PAGES = (
    matrix,
    causes,
    kernels,
    cells,
    cell_history,
    timings,
    traces,
    bisections,
    jobs,
    job_actions,
    builds,
    compare,
    failures,
    known_failures,
    devices,
    submit,
    badges,
)


def add_dashboard(app: FastAPI) -> None:
    router = APIRouter(include_in_schema=False, dependencies=[Depends(limit_reads)])
    router.include_router(account.router)
    for page in _PAGES:
        router.include_router(page.router, dependencies=[Depends(require_reader)])
    app.include_router(router)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for kind in errors.HANDLED:
        app.add_exception_handler(kind, refusals.explain)
