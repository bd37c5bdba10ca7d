"""An import is stored in steps. Others write between them, and its server may die in any."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from types import SimpleNamespace

import pytest
from sqlalchemy import exc, func, select, update

from opfarm_api.admin import retention
from opfarm_api.core import long_writes, tokens
from opfarm_api.jobs import imports
from opfarm_api.jobs.imports import recording, spool
from opfarm_models.messages.suites import ImportSpec
from opfarm_models.tables.base import now
from opfarm_models.tables.imports import ImportBatch, PendingImport
from tests.api.suites.test_imports import send, suite_of
from tests.api.test_retention import age_everything
from tests.support.api import ADMIN_TOKEN
from tests.support.scripted import ONE_CELL

FILE = suite_of(
    *(f"<testcase name='{name}'/>" for name in "abcd"), "<testcase name='z'><failure/></testcase>"
)
WHOLE = ("done", "failure", {"fail": 1, "pass": 4})


class Death(BaseException):
    """Nothing handles it, as nothing runs in a process that is killed."""


@pytest.fixture(autouse=True)
def three_batches(monkeypatch):
    monkeypatch.setattr(spool, "_BATCH", 2)


def fail_once(monkeypatch, name, error, after=0):
    real, calls = getattr(recording, name), iter(range(after))

    def failing(*arguments):
        if next(calls, None) is None:
            monkeypatch.setattr(recording, name, real)
            raise error
        return real(*arguments)

    monkeypatch.setattr(recording, name, failing)


def take(api, tmp_path):
    (path := tmp_path / "junit.xml").write_text(FILE)
    with api.farm.writing() as session:
        token = tokens.authenticate(session, ADMIN_TOKEN)
    return imports.take(api.farm, token, ImportSpec(runtime="paddle", device="NPU"), path)


def standing(api):
    job = api.job(1)
    return job["state"], job["conclusion"], job["counts"]


def wait(api, **time):
    """An import is resumed once it has been left for longer than a lease."""
    api.farm.settings.lease_seconds = 30
    with api.farm.writing() as session:
        session.execute(update(PendingImport).values(served_at=now() - timedelta(**time)))


def rows_left(api):
    with api.farm.reading() as session:
        return [session.scalar(select(func.count(t.job_id))) for t in (PendingImport, ImportBatch)]


@pytest.mark.parametrize(("step", "after"), [("_record", 0), ("_record", 2), ("_findings", 0)])
def test_an_import_whose_server_died_is_running_until_another_has_finished_it(
    api, tmp_path, monkeypatch, step, after
):
    fail_once(monkeypatch, step, Death(), after)
    with pytest.raises(Death):
        take(api, tmp_path)
    api.sweep()
    imports.resume_imports(api.farm)
    assert standing(api)[:2] == ("running", None)
    assert re.search("<error|<failure", api.get("/jobs/1/report.xml"))
    verdicts = {entry["verdict"] for entry in api.items("/matrix")}
    assert "fail" in verdicts or not verdicts

    wait(api, minutes=10)
    imports.resume_imports(api.farm)
    assert (standing(api), len(api.items("/matrix")), rows_left(api)) == (WHOLE, 5, [0, 0])


def test_sending_the_file_again_finishes_it_at_once(api, tmp_path, monkeypatch):
    fail_once(monkeypatch, "_record", Death(), after=1)
    with pytest.raises(Death):
        take(api, tmp_path)
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: send(api, FILE), range(3)))
    assert {(r.status_code, r.json()["state"]) for r in replies} == {(200, "done")}
    assert standing(api) == WHOLE


def test_an_import_that_cannot_be_stored_is_an_error_and_may_be_sent_again(api, monkeypatch):
    fail_once(monkeypatch, "_record", ZeroDivisionError(), after=1)
    with pytest.raises(ZeroDivisionError):
        send(api, FILE)
    assert (standing(api), rows_left(api)) == (("done", "error", {"fail": 1}), [0, 0])
    assert send(api, FILE).status_code == 201


def test_an_outage_is_waited_out_but_not_for_ever(sqlite_api, monkeypatch):
    def outage(*_):
        raise exc.OperationalError("", None, OSError())

    monkeypatch.setattr(recording, "_record", outage)
    assert send(sqlite_api, FILE).status_code == 503
    for minutes, expected in [(10, ("running", None)), (61, ("done", "error"))]:
        wait(sqlite_api, minutes=minutes)
        with pytest.raises(exc.OperationalError):
            imports.resume_imports(sqlite_api.farm)
        assert standing(sqlite_api)[:2] == expected


def test_others_write_between_its_steps_and_may_cancel_it(sqlite_api, monkeypatch):
    sqlite_api.device()
    writes = [
        lambda: sqlite_api.submit("add", **ONE_CELL),
        lambda: sqlite_api.post("/jobs/1/cancel"),
    ]
    monkeypatch.setattr(long_writes, "time", SimpleNamespace(sleep=lambda _: writes.pop(0)()))
    reply = send(sqlite_api, FILE)
    assert (reply.status_code, "cancelled by admin" in reply.text) == (409, True)
    assert standing(sqlite_api) == ("cancelled", None, {"fail": 1, "pass": 2})
    assert (sqlite_api.job(2)["state"], rows_left(sqlite_api)) == ("queued", [0, 0])
    monkeypatch.undo()
    assert send(sqlite_api, FILE).status_code == 201


def test_the_upload_of_a_server_that_died_is_removed(sqlite_api):
    names = (f"{imports.UPLOAD_PREFIX}a", f"{imports.UPLOAD_PREFIX}b", "import-2024")
    old, new, operators = (sqlite_api.farm.settings.data_dir / name for name in names)
    for folder in (old, new, operators):
        folder.mkdir()
        (folder / "junit.xml").touch()
    for folder in (old, operators):
        os.utime(folder, (0, 0))
    imports.remove_lost_uploads(sqlite_api.farm)
    assert (old.exists(), new.exists(), operators.exists()) == (False, True, True)


def test_a_large_job_is_pruned_in_steps_too(api, monkeypatch):
    failures = suite_of(*(f"<testcase name='{n}'><error>a log</error></testcase>" for n in "abc"))
    kept, _ = (send(api, failures, **query).json() for query in ({}, {"pull_request": 1}))
    age_everything(api)
    api.farm.settings.retention_days = 30
    monkeypatch.setattr("opfarm_models.queries.retention._ROWS_AT_A_TIME", 2)
    seen = []

    def look(_):
        results = api.items("/history")
        logs = [api.get(f"/failures/{each['failures'][0]['id']}")["output"] for each in results]
        seen.append((len(results), logs.count("a log")))

    monkeypatch.setattr(long_writes, "time", SimpleNamespace(sleep=look))
    retention.prune(api.farm)
    look(0)
    assert seen == [(6, 4), (4, 1), (3, 0)]
    assert [job["id"] for job in api.items("/jobs")] == [kept["id"]]


def test_its_progress_is_the_share_that_is_stored(api, tmp_path, monkeypatch):
    fail_once(monkeypatch, "_record", Death, after=1)
    with pytest.raises(Death):
        take(api, tmp_path)
    assert api.job(1)["progress"] == 1 / 3
    send(api, FILE)
    job = api.job(1)
    assert (job["progress"], job["reason"]) == (1, "1 failing cell: z (paddle forward) on npu")
