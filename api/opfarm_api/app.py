"""Putting the server together."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from opfarm_api import background
from opfarm_api.admin import retention
from opfarm_api.background import PeriodicTask
from opfarm_api.ci import callbacks
from opfarm_api.ci.forges.events import MAX_WEBHOOK_BYTES
from opfarm_api.ci.triggers import nightly, processor
from opfarm_api.core.farm import Farm
from opfarm_api.http import errors
from opfarm_api.http.access import LIMITED_READS
from opfarm_api.http.limits import MIB, BodyLimit
from opfarm_api.http.routes import (
    bisections,
    builds,
    health,
    imports,
    inventory,
    jobs,
    known_failures,
    projects,
    results,
    timings,
    tokens,
    webhooks,
    workers,
)
from opfarm_api.jobs import overviews
from opfarm_api.jobs.imports import remove_lost_uploads, resume_imports
from opfarm_api.scheduler import build_tasks
from opfarm_api.scheduler.dispatch import Dispatcher
from opfarm_api.scheduler.sweeper import Sweeper
from opfarm_models.messages.workers import WORKER_API

API = "/api/v1"
_ROUTERS = (
    jobs.router,
    imports.router,
    results.router,
    bisections.router,
    timings.router,
    inventory.router,
    known_failures.router,
    projects.router,
    webhooks.router,
    builds.router,
    tokens.router,
    workers.router,
)


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Only the server knows which forges there are, so the message can't list them."""
        document = super().openapi()
        forge = document["components"]["schemas"]["ForgeSettings"]
        forge["properties"]["kind"] = {"$ref": "#/components/schemas/ForgeKind"}
        return document


def create_app(farm: Farm) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with background.running(_periodic_tasks(farm)):
            yield

    app = _App(
        title="opfarm",
        version=version("opfarm"),
        lifespan=lifespan,
        responses=errors.DOCUMENTED,
        generate_unique_id_function=lambda route: route.name,
        # Both pages would load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
    )
    app.state.farm = farm
    errors.install(app)
    app.add_middleware(BodyLimit, larger=_larger_bodies(farm))
    app.include_router(health.router)
    for router in _ROUTERS:
        app.include_router(router, prefix=API, dependencies=[LIMITED_READS])
    return app


def _larger_bodies(farm: Farm) -> dict[str, int]:
    return {
        f"{WORKER_API}/": 64 * MIB,
        f"{API}/webhooks/": MAX_WEBHOOK_BYTES,
        f"{API}/imports": farm.settings.max_import_bytes,
        f"{API}/artifacts/": farm.settings.max_artifact_bytes,
    }


def _periodic_tasks(farm: Farm) -> list[PeriodicTask]:
    beat = farm.settings.heartbeat_seconds
    sweeper = Sweeper(farm, time.monotonic())
    return [
        PeriodicTask("dispatcher", beat, Dispatcher(farm).wake_workers, due=farm.work_queued),
        PeriodicTask("leases", min(beat, 1), sweeper.expire_leases),
        PeriodicTask("sweeper", min(beat, 1), sweeper.advance_jobs),
        PeriodicTask("builds", beat, partial(build_tasks.give_up_lost_builds, farm)),
        PeriodicTask("overviews", 1, partial(overviews.make_next, farm)),
        # Seldom, so that years of old jobs leave the server time for its requests.
        PeriodicTask("old overviews", 30, overviews.Backlog(farm).make_next),
        PeriodicTask("retention", 3600, partial(retention.prune, farm)),
        PeriodicTask("imports", beat, partial(resume_imports, farm)),
        PeriodicTask("uploads", 3600, partial(remove_lost_uploads, farm)),
        PeriodicTask("triggers", 1, partial(processor.process_due, farm)),
        PeriodicTask("nightly", 10, partial(nightly.run_due, farm)),
        PeriodicTask("callbacks", 1, partial(callbacks.send_due, farm)),
    ]
