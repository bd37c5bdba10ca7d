"""Pages and routes on PostgreSQL, at ten million results against one million.

Each database has its own server. A day has a nightly run of 19,401 cells, 11% of them failing, and
20 pull requests. A size is that of the uncompressed page, without its style sheet and script.

A server keeps its view of a branch, and reads again what has changed. So the pages of a branch are
timed twice: as kept, and as the first read after a job of one op.
"""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial

from sqlalchemy import insert, literal, select

from benchmarks.speed import large_database, recorded_day
from benchmarks.speed.rows import Row, medians, seconds_of, shown
from opfarm_api.jobs.overviews import code_hash
from opfarm_models.database import Database
from opfarm_models.queries import overviews
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.overviews import OverviewPart
from tests.support.api import ADMIN_TOKEN, Api, bearer
from tests.support.farm import Farm
from tests.support.services import Postgres, eventually

_SIZES = {"few": 1_000_000, "many": 10_000_000}
# These only speed up the filling. Whatever bears on reading is at its default.
_SETTINGS = ("fsync=off", "maintenance_work_mem=256MB")
_ROUNDS, _SLOW_ROUNDS = 9, 3
_MOST_SECONDS, _MOST_BYTES, _MOST_GROWTH = 0.1, 150_000, 1.5
_PAGES = {
    "matrix page": "/",
    "job page": "/jobs/{job}",
    "causes page": "/causes",
    "kernels page": "/kernels",
    "cell page": "/cells/{cell}",
    "jobs page": "/jobs",
    "flaky page": "/flaky",
    "badge": "/badge.svg?device=npu",
}
_OF_A_BRANCH = ("matrix page", "causes page", "kernels page")
_ROUTES = {
    "matrix route": "/api/v1/matrix",
    "cell route": "/api/v1/cells/{cell}",
    "cell history route": "/api/v1/history?cell={cell}&limit=50",
    "op history route": "/api/v1/history?op={op}&dtype={dtype}&limit=50",
    "job route": "/api/v1/jobs/{job}",
    "job results route": "/api/v1/jobs/{job}/results?limit=100",
    "job causes route": "/api/v1/jobs/{job}/causes",
    "job kernels route": "/api/v1/jobs/{job}/kernels",
    "metrics": "/metrics",
}
# These read every failure of a job for each request.
_SLOW_PAGES = {
    "job page, no overview": "/jobs/{older_job}",
    "compare page": "/compare?job={job}&baseline={older_job}",
}


@dataclass
class _Reader:
    api: Api
    database: Database
    # For each round, other nightly jobs and another cell that has always failed.
    subjects: list[dict[str, object]]
    last_bytes: int = 0

    def seconds_for(self, path: str, number: int) -> float:
        def read() -> None:
            url = path.format_map(self.subjects[number])
            response = self.api.http.get(url, headers=bearer(ADMIN_TOKEN)).raise_for_status()
            self.last_bytes = len(response.content)

        return seconds_of(read)

    def seconds_after_a_change(self, path: str, number: int) -> float:
        with self.database.writing() as session:
            recorded_day.record_one_op(session, number)
        return self.seconds_for(path, number)


def reading() -> Iterator[Row]:
    with ExitStack() as held:
        postgres = held.enter_context(Postgres(_SETTINGS))
        one_day = postgres.new_database()
        with closing(Database(one_day)) as database:
            database.migrate()
            with database.writing() as session:
                recorded_day.record(session)
        readers = {}
        for name, results in _SIZES.items():
            url = postgres.new_database(copy_of=one_day)
            database = held.enter_context(closing(Database(url)))
            large_database.extend(database, results)
            _empty_the_backlog(database)
            folder = held.enter_context(tempfile.TemporaryDirectory())
            farm = held.enter_context(Farm(folder, database_url=url))
            farm.server()
            readers[name] = _Reader(farm.api, database, _subjects(farm.api, database))
        eventually(lambda: all(map(_has_its_overviews, readers.values())), seconds=900, pause=1)
        for what, path in _PAGES.items():
            yield from _rows(readers, what, path, _ROUNDS, has_budget=True)
        for paths, rounds in ((_ROUTES, _ROUNDS), (_SLOW_PAGES, _SLOW_ROUNDS)):
            for what, path in paths.items():
                yield from _rows(readers, what, path, rounds)
        for page in _OF_A_BRANCH:
            what, timer = f"{page} after a change", _Reader.seconds_after_a_change
            yield from _rows(readers, what, _PAGES[page], _ROUNDS, timer, has_budget=True)


def _rows(
    readers: dict[str, _Reader],
    what: str,
    path: str,
    rounds: int,
    timer: Callable[[_Reader, str, int], float] = _Reader.seconds_for,
    *,
    has_budget: bool = False,
) -> Iterator[Row]:
    took = medians(rounds, **{name: partial(timer, r, path) for name, r in readers.items()})
    seconds, size = took["many"], readers["many"].last_bytes
    if has_budget:
        yield Row(
            f"{what} at 10M results",
            f"{shown(seconds)}, {size / 1000:.0f} KB",
            "",
            f"{shown(_MOST_SECONDS)}, {_MOST_BYTES // 1000} KB ",
            seconds <= _MOST_SECONDS and size <= _MOST_BYTES,
        )
    growth = seconds / took["few"]
    yield Row(
        f"{what}, 10M results against 1M",
        f"{shown(seconds)}, {shown(took['few'])}",
        f"{growth:.2f}x",
        f"{_MOST_GROWTH}x",
        growth <= _MOST_GROWTH,
    )


def _empty_the_backlog(database: Database) -> None:
    """Or the server would spend hours on the copied jobs' overviews. No page reads this part."""
    columns = ["job_id", "name", "code", "relabelings", "json"]
    unread = select(Job.id, *map(literal, ("unread", code_hash(), 0, "")))
    with database.writing() as session:
        session.execute(insert(OverviewPart).from_select(columns, unread))


def _subjects(api: Api, database: Database) -> list[dict[str, object]]:
    """A copied job has no overview. The newest ask for theirs, as a job does when it ends."""
    count = _ROUNDS + 1
    jobs = [job["id"] for job in api.get("/jobs", branch="main", limit=2 * count)["items"]]
    with database.writing() as session:
        for job_id in jobs[:count]:
            overviews.request(session, session.get_one(Job, job_id))
    cells = api.get("/matrix", verdict="fail")["items"][::50]
    return [{**cells[n], "job": jobs[n], "older_job": jobs[count + n]} for n in range(count)]


def _has_its_overviews(reader: _Reader) -> bool:
    with reader.database.reading() as session:
        return overviews.newest_request(session) is None
