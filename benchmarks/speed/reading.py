"""Pages and routes on PostgreSQL, at ten million results against one million."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial

from benchmarks.speed import large_database
from benchmarks.speed.rows import Row, medians, seconds_of, shown
from opfarm_models.database import Database
from tests.support.api import ADMIN_TOKEN, Api, bearer
from tests.support.farm import Farm
from tests.support.services import Postgres

_SIZES = {"few": 1_000_000, "many": 10_000_000}
# These only speed up the filling. Whatever bears on reading is at its default.
_SETTINGS = (
    *("fsync=off", "full_page_writes=off", "wal_level=minimal", "max_wal_senders=0"),
    "maintenance_work_mem=512MB",
)
_PATHS = {
    "matrix page": "/",
    "cell page": "/cells/{cell}",
    "job page": "/jobs/{job}",
    "matrix route": "/api/v1/matrix",
    "cell route": "/api/v1/cells/{cell}",
    "cell history route": "/api/v1/history?cell={cell}&limit=50",
    "op history route": "/api/v1/history?op={op}&dtype={dtype}&limit=50",
    "job route": "/api/v1/jobs/{job}",
    "job results route": "/api/v1/jobs/{job}/results?limit=100",
}


def reading() -> Iterator[Row]:
    with ExitStack() as held:
        postgres = held.enter_context(Postgres(_SETTINGS))
        apis = {}
        for name, results in _SIZES.items():
            url = postgres.new_database()
            with closing(Database(url)) as database:
                large_database.fill(database, results)
            folder = held.enter_context(tempfile.TemporaryDirectory())
            farm = held.enter_context(Farm(folder, database_url=url))
            farm.server()
            apis[name] = farm.api
        yield from _compare(apis)


def _compare(apis: dict[str, Api]) -> Iterator[Row]:
    subjects = {name: _subjects(api) for name, api in apis.items()}
    for what, path in _PATHS.items():
        readers = {name: partial(_read, api, path, subjects[name]) for name, api in apis.items()}
        took = medians(15, **readers)
        growth = took["many"] / took["few"]
        yield Row(
            f"{what}, 10M results against 1M",
            f"{shown(took['many'])}, {shown(took['few'])}",
            f"{growth:.2f}x",
            "1.5x",
            growth <= 1.5,
        )


def _subjects(api: Api) -> list[dict[str, object]]:
    """For each round, another nightly job and another cell that has always failed."""
    jobs = api.get("/jobs", branch="main", limit=20)["items"]
    cells = api.get("/matrix", verdict="fail")["items"][::10]
    return [{**cell, "job": job["id"]} for job, cell in zip(jobs, cells, strict=False)]


def _read(api: Api, path: str, subjects: list[dict[str, object]], number: int) -> float:
    url = path.format_map(subjects[number])
    return seconds_of(lambda: api.http.get(url, headers=bearer(ADMIN_TOKEN)).raise_for_status())
