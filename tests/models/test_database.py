import time
from contextlib import closing

import pytest
from sqlalchemy import JSON, select, type_coerce, update

from opfarm_models import database as database_module
from opfarm_models.database import OUTAGES, Database
from opfarm_models.tables.jobs import Job


def test_a_replica_that_stalls_loses_its_lock_and_is_told_so(postgres, monkeypatch):
    monkeypatch.setattr(database_module, "_STALLED_SECONDS", 1)
    url = postgres.new_database()

    def is_free():
        with other.try_lock("project") as renew:
            return renew is not None

    def stall_until_taken_over(renew):
        assert not is_free()
        assert any(time.sleep(0.1) or is_free() for _ in range(300))
        renew()

    with (
        closing(Database(url)) as stalled,
        closing(Database(url)) as other,
        pytest.raises(OUTAGES),
        stalled.try_lock("project") as renew,
    ):
        stall_until_taken_over(renew)


def test_stored_json_is_read_without_the_fields_that_a_newer_release_added(api):
    job = api.submit("rsqrt", wait=True, build={"requirements": ["numpy"]})
    before = api.job(job)["spec"]
    with api.farm.writing() as session:
        spec = session.scalar(select(type_coerce(Job.spec, JSON)))
        newer = spec | {"from_the_future": 1, "build": spec["build"] | {"also": [2]}}
        session.execute(update(Job).values(spec=type_coerce(newer, JSON)))
    assert api.job(job)["spec"] == before
    assert api.call("POST", "/jobs", {"ops": ["rsqrt"], "from_the_future": 1}).status_code == 422
