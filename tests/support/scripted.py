"""The real server in this process, with devices that report what a test tells them to.

No kernel runs. This is for the server's own rules; tests/acceptance has real workers.
"""

from contextlib import contextmanager
from datetime import timedelta

from fastapi.testclient import TestClient
from sqlalchemy import update

from opfarm_api.app import create_app
from opfarm_api.core import tokens
from opfarm_api.core.farm import Farm
from opfarm_api.core.settings import Settings
from opfarm_api.scheduler.sweeper import Sweeper
from opfarm_dashboard.app import add_dashboard
from opfarm_models.messages.tokens import Role
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Purpose, Shard
from opfarm_ops.catalog import load_catalog
from tests.support.api import ADMIN_TOKEN, WORKER_TOKEN, Api

CASES = ["a", "b", "c"]
# With these, a job of one op has one cell.
ONE_CELL = {"dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"]}


class ScriptedFarm(Api):
    """Nothing runs in the background: `sweep` does it on demand."""

    def __init__(self, farm, app):
        self.farm = app.state.farm = farm
        self.app = app
        self.behaviour = {}
        super().__init__(TestClient(self.app))

    def device(self, device_id="host1:chip0", **fields):
        return ScriptedDevice(self, device_id, **fields)

    def let_leases_lapse(self):
        with self.farm.writing() as session:
            session.execute(update(Shard).values(lease_until=now() - timedelta(seconds=1)))

    def sweep(self):
        sweeper = Sweeper(self.farm, watching_since=float("-inf"))
        sweeper.expire_leases()
        sweeper.advance_jobs()


@contextmanager
def scripted_farm(folder, database_url=None, **settings):
    # Scripted devices send no heartbeats, and must not go offline in a test that is slow.
    patient = {"lease_seconds": 3600} | settings
    farm = Farm(Settings(data_dir=folder, database_url=database_url, **patient))
    with farm.writing() as session:
        tokens.preset(session, "admin", Role.ADMIN, ADMIN_TOKEN)
        tokens.preset(session, "worker", Role.WORKER, WORKER_TOKEN)
    # Building the routes takes far longer than most tests, so plain farms hand theirs on.
    app = _spare_apps.pop() if _spare_apps and not settings else _new_app(farm)
    try:
        yield ScriptedFarm(farm, app)
    finally:
        farm.database.close()
        if not settings:
            _spare_apps.append(app)


_spare_apps = []


def _new_app(farm):
    app = create_app(farm)
    add_dashboard(app)
    return app


def cell_report(cell, verdicts=None, *, cases=CASES, confirmed=True, **fields):
    """`verdicts` names the cases that did not pass. Each kernel fault is a group of its own."""
    verdicts = verdicts or {}
    faults = {c: v for c, v in verdicts.items() if v in ("fail", "crash", "timeout", "flaky")}
    failures = [
        {
            "verdict": verdict,
            "cause": f"cause of {case}",
            "summary": f"{case} is wrong",
            "case_id": case,
            "case_ids": [case],
            "confirmed": confirmed,
            "attempts": [{"device": "", "how": "alone", "verdict": verdict}]
            * (3 if confirmed else 1),
            "script": f"raise SystemExit('{case}')",
        }
        for case, verdict in faults.items()
    ]
    classes = ["ordinary"] if faults else []
    outcome = {"not_passed": verdicts, "failures": failures, "failing_classes": classes}
    return {**cell, "case_ids": cases, **outcome, **fields}


def runs_of(verdict, times):
    return ["fail", "pass"] * (times // 2) if verdict == "flaky" else [verdict] * times


class ScriptedDevice:
    def __init__(self, api, device_id, *, runtime="paddle", environment="default", **fields):
        self.id = device_id
        self.installed = []
        self.versions = {runtime: "1.0"}
        # What each build did when it last ran a cell, which it does again in a control.
        self._behaviour = api.behaviour
        self._api = api
        offer = {"runtime": runtime, "environment": environment, "modes": ["eager", "static"]}
        offer["starts_slowly"] = fields.pop("starts_slowly", False)
        offer["switches"] = fields.pop("switches", {})
        self.registration = {
            "id": device_id,
            "kind": "scripted",
            "model": "Scripted1",
            "host": device_id.partition(":")[0],
            "catalog": load_catalog().fingerprint,
            "allows_builds": True,
            "offers": [{**offer, "versions": self.versions, "kernels": fields.pop("kernels", [])}],
            **fields,
        }
        self.post("/register", self.registration)

    def post(self, path, body):
        return self._api.post(f"/worker{path}", body, token=WORKER_TOKEN) or None

    def heartbeat(self, lease=None, health="healthy", **fields):
        beat = {"device": self.id, "health": health, "lease": lease and lease["token"], **fields}
        return self.post("/heartbeat", beat)

    def claim(self):
        return self.post("/claim", {"device": self.id, "installed": self.installed})

    def claim_build(self):
        host = {"host": self.registration["host"], "platform": "linux-x86_64"}
        return self.post("/builds/claim", {**host, "installed": self.installed})

    def report_build(self, task, ok=True, **fields):
        """A build that is `ok` is installed from then on."""
        self.post(f"/builds/{task['id']}/report", {"ok": ok, **fields})
        if ok:
            self.installed.append({"key": task["key"], "environment": task["environment"]})

    def report(self, lease, verdicts=None, fields_of=lambda cell: {}, **fields):
        """`verdicts` may be a function of the cell. Returns the response."""
        cells = [
            self._run_cell(lease, cell, verdicts, fields | fields_of(cell))
            for cell in lease["work"]["cells"]
        ]
        body = {"token": lease["token"], "cells": cells, "versions": self.versions}
        body["flags"] = lease["flags"]
        path = f"/worker/shards/{lease['shard']}/report"
        return self._api.call("POST", path, body, token=WORKER_TOKEN)

    def _run_cell(self, lease, cell, verdicts, fields):
        work, key = lease["work"], (lease["build"], *cell.values())
        found = (verdicts(cell) if callable(verdicts) else verdicts) or {}
        if not work["repeat"]:
            self._behaviour[key] = found
            return cell_report(cell, found, **fields)
        if self._is_control(lease):
            found = self._behaviour.get(key, {})
        repeats = {case: runs_of(found.get(case, "pass"), work["times"]) for case in work["repeat"]}
        return cell_report(cell, found, **{"repeats": repeats, **fields})

    def _is_control(self, lease):
        with self._api.farm.reading() as session:
            return session.get_one(Shard, lease["shard"]).purpose is Purpose.CONTROL

    def hand_back(self, lease, cause, reason=""):
        body = {"token": lease["token"], "cause": cause, "reason": reason}
        self.post(f"/shards/{lease['shard']}/return", body)

    def work(self, verdicts=None, **fields):
        """Report on shards until none is left."""
        while lease := self.claim():
            response = self.report(lease, verdicts, **fields)
            assert response.status_code == 204, response.text

    def run(self, verdicts=None, *, ops=("rsqrt",), report=None, **spec):
        """Submit a job of one cell for each op, and do it. Returns the job."""
        job_id = self._api.submit(*ops, **(ONE_CELL | spec))
        self.work(verdicts, **(report or {}))
        return self._api.job(job_id)


def work_on_suite(device, lease, files, seconds=None, **fields):
    """`files` gives the verdict of each test of each file. An empty name is the file's own."""
    if file := lease["work"].get("file"):
        shared = {"confirmed": True, "seconds": (seconds or {}).get(file, 1), **fields}
        found = {"tests": [{"name": n, "verdict": v, **shared} for n, v in files[file].items()]}
    else:
        found = {"files": list(files)}
    body = {"token": lease["token"], "versions": device.versions, "flags": lease["flags"], **found}
    device.post(f"/shards/{lease['shard']}/report", body)
