"""Release 0.1.0 wrote a project's build command into logs that anyone may read."""

from importlib import import_module

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations

from tests.support.scripted import ONE_CELL

MIGRATION = import_module("opfarm_models.migrations.versions.0011_hide_build_commands")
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
        MIGRATION.upgrade()

    job = api.job(job_id)
    public = f"{before}$ the project's build command\nsh: line 1: ****\nrsqrt.cc:3: error\n"
    assert job["reason"] == f"the build failed:\n{public}"
    assert api.get(f"/builds/{job['build']}")["orders"][0]["log"] == public


def test_a_command_of_several_lines_is_hidden_wherever_the_log_was_cut():
    command = "cd backends/npu\nexport TOKEN=hunter2 (\nmake"
    logged = f"$ /bin/sh -ec '{command}'"
    rest = "\nsh: line 2: `export TOKEN=hunter2 ('\n"
    hidden = {MIGRATION._hidden(logged[cut:] + rest, command) for cut in range(len(logged))}
    assert hidden == {"$ the project's build command\nsh: line 2: ****\n"}
