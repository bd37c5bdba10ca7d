import os
from datetime import timedelta

import pytest
from sqlalchemy import update

from opfarm_api.admin import backups, retention
from opfarm_api.core.settings import Settings
from opfarm_models.db_copy import CopyError
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job
from tests.support.scripted import scripted_farm

FAILURE = {"verdict": "fail", "cause": "c", "summary": "错", "case_id": "a", "case_ids": ["a"]}
LOGGED = {"failures": [{**FAILURE, "output": "a log", "script": "a script"}]}


def age_everything(api):
    then = now() - timedelta(days=31)
    with api.farm.writing() as session:
        session.execute(update(Job).where(Job.ended_at.is_not(None)).values(ended_at=then))
    for file in api.farm.artifacts.folder.glob("*"):
        os.utime(file, (then.timestamp(), then.timestamp()))


def test_retention_is_off_until_set_and_then_keeps_every_verdict_of_a_branch(api):
    device = api.device()
    kept = device.run({"a": "fail"}, branch="main", report=LOGGED)
    device.run({"a": "fail"}, pull_request=1, report=LOGGED)
    age_everything(api)
    recent = device.run({"a": "fail"}, pull_request=2, report=LOGGED)
    retention.prune(api.farm)
    assert len(api.items("/history")) == 3

    api.farm.settings.retention_days = 30
    retention.prune(api.farm)
    assert [result["job"] for result in api.items("/history")] == [recent["id"], kept["id"]]
    assert api.job(kept["id"])["counts"] == {"fail": 1}
    old, new = api.get("/failures/1"), api.get("/failures/3")
    assert (old["output"], old["script"], new["output"]) == ("", "a script", "a log")


def test_retention_removes_only_wheels_that_no_recent_job_needs(api):
    api.device()
    jobs = [api.submit("add", build={"wheels": [api.upload(name)]}) for name in (b"old", b"queued")]
    api.post(f"/jobs/{jobs[0]}/cancel")
    age_everything(api)
    api.upload(b"fresh")
    api.farm.settings.retention_days = 30
    retention.prune(api.farm)
    assert {f.read_bytes() for f in api.farm.artifacts.folder.iterdir()} == {b"queued", b"fresh"}


def everything(api):
    paths = ("/jobs", "/history", "/matrix", "/known-failures", "/tokens")
    return [api.items(path) for path in paths], api.get("/failures/1"), api.get("/projects/default")


@pytest.mark.parametrize("into", ["sqlite", "postgresql"])
def test_a_backup_restores_whole_and_the_farm_goes_on(api, tmp_path, postgres, into):
    api.device().run({"a": "fail"}, branch="主干", report=LOGGED)
    api.post("/known-failures", {"pattern": "add", "reason": "why"})
    api.put("/projects/default", {"default_branch": "主干"})
    wheel = api.upload(b"wheel")
    backups.back_up(api.farm.settings, tmp_path / "backup")

    url = postgres.new_database() if into == "postgresql" else None
    backups.restore(Settings(data_dir=tmp_path / "new", database_url=url), tmp_path / "backup")
    with scripted_farm(tmp_path / "new", url) as restored:
        assert everything(restored) == everything(api)
        assert restored.get(f"/artifacts/{wheel['sha256']}") == "wheel"
        job = restored.device().run({"a": "fail"}, baseline="主干")
        assert (job["id"], job["changes"]) == (2, {"still": 1})


def test_neither_a_backup_nor_a_restore_overwrites_anything(sqlite_api, tmp_path):
    settings = sqlite_api.farm.settings
    backups.back_up(settings, tmp_path / "backup")
    with pytest.raises(CopyError, match="exists"):
        backups.back_up(settings, tmp_path / "backup")
    with pytest.raises(CopyError, match="not empty"):
        backups.restore(settings, tmp_path / "backup")
    with pytest.raises(CopyError, match="no farm"):
        backups.back_up(Settings(data_dir=tmp_path / "typo"), tmp_path / "other")
