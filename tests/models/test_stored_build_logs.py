"""Release 0.1.0 wrote a project's build command into logs that anyone may read."""

from importlib import import_module
from pathlib import Path

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations

from opfarm_models import migrations
from tests.support.scripted import ONE_CELL

[MIGRATION] = Path(migrations.__file__).parent.glob("versions/*_hide_build_commands.py")
COMMAND = "curl https://ci:pw@files/sdk; make KEY='hunter2'"
LOGGED = """$ /bin/sh -ec 'curl https://****@files/sdk; make KEY='"'"'hunter2'"'"''"""
QUOTED = "sh: line 1: `curl https://****@files/sdk; make KEY='hunter2''"


@pytest.mark.parametrize(("start", "before"), [(0, "$ git init\n"), (30, "")])
def test_an_upgrade_takes_the_command_out_and_leaves_the_rest(api, start, before):
    device = api.device()
    api.put("/projects/default", {"repository": "/srv/plugin.git", "build_command": COMMAND})
    job_id = api.submit("rsqrt", build={"commit": "abcdef1"}, **ONE_CELL)
    task = device.post("/builds/claim", {"host": "host1", "platform": "x"})
    log = f"{before}{LOGGED[start:]}\n{QUOTED}\nrsqrt.cc:3: error\n"
    device.post(f"/builds/{task['id']}/report", {"ok": False, "log": log})

    with (
        api.farm.writing() as session,
        Operations.context(MigrationContext.configure(session.connection())),
    ):
        import_module(f"opfarm_models.migrations.versions.{MIGRATION.stem}").upgrade()

    job = api.job(job_id)
    public = f"{before}$ the project's build command\nsh: line 1: ****\nrsqrt.cc:3: error\n"
    assert job["reason"] == f"the build failed:\n{public}"
    assert api.get(f"/builds/{job['build']}")["orders"][0]["log"] == public
