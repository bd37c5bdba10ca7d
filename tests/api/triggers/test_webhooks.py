from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from opfarm_api.ci.forges.events import MAX_WEBHOOK_BYTES
from opfarm_api.ci.triggers import processor
from tests.support import webhooks
from tests.support.gate import rsqrt_edit


@pytest.mark.parametrize("kind", ["github", "gitee"], ids=["with an id", "with none"])
def test_a_redelivery_makes_no_second_job(gate, forge):
    opened = forge.open_pull(rsqrt_edit())
    gate.deliver(opened)
    gate.deliver(opened)
    gate.work()
    gate.deliver(opened)
    gate.deliver(replace(opened, delivery="another id"))
    assert [job["state"] for job in gate.jobs()] == ["done", "done"]


def test_only_a_webhook_with_the_projects_secret_and_repository_is_stored(gate, forge):
    pushed = forge.push({})
    assert pushed.send(gate.api, "another secret altogether").status_code == 401
    assert webhooks.push("gitlab", "refs/heads/main", "a" * 40).send(gate.api).status_code == 401
    stray = webhooks.push("github", "refs/heads/main", "a" * 40, repository="lab/other").send(
        gate.api
    )
    assert (stray.status_code, "lab/other" in stray.text) == (200, True)
    assert webhooks.webhook("github", "ping", {}).send(gate.api).status_code == 200
    gate.api.call("DELETE", "/projects/default/secrets/webhook")
    assert pushed.send(gate.api).status_code == pushed.send(gate.api, "").status_code == 401
    assert gate.triggers() == []


def test_a_body_may_have_25_mib(gate, forge):
    pushed = forge.push({})
    largest = replace(pushed, body=pushed.body.ljust(MAX_WEBHOOK_BYTES))
    assert largest.send(gate.api).status_code == 200
    refused = replace(pushed, body=largest.body + b" ").send(gate.api)
    assert (refused.status_code, "26,214,400 bytes" in refused.text) == (413, True)


def test_the_reply_waits_for_no_forge_and_replicas_do_the_rest_once(replicas, forge):
    gate, other = replicas
    opened = forge.open_pull(rsqrt_edit())
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(opened.send, [gate.api, other] * 2))
        assert sum(len(reply.json()["triggers"]) for reply in replies) == 1
        assert forge.calls == []
        list(pool.map(processor.process_due, [gate.api.farm, other.farm] * 2))
    assert (len(gate.jobs()), len(forge.statuses), len(forge.comments)) == (2, 1, 1)

    with other.farm.database.try_lock("triggers of default") as held:
        assert held
        gate.deliver(forge.update_pull(rsqrt_edit("again")))
        assert len(gate.jobs()) == 2
    gate.process()
    gate.work()
    assert forge.status()["state"] == "success"


def test_only_an_admin_sets_secrets_or_sees_and_makes_triggers(gate):
    token = gate.api.new_token(rights=["builds", "branches"])
    for method, path, body in [
        ("PUT", "secrets/webhook", {"value": "x" * 20}),
        ("DELETE", "secrets/webhook", None),
        ("GET", "triggers", None),
        ("POST", "triggers", {"branch": "main"}),
    ]:
        assert (
            gate.api.call(method, f"/projects/default/{path}", body, token=token).status_code == 403
        )


def test_a_mistake_in_the_settings_is_refused_when_they_are_saved(sqlite_api):
    code = {"repository": "file:///srv/kernels.git", "build_command": "make"}
    forge = {"kind": "GitHub", "path": "lab/kernels.git"}
    assert (
        sqlite_api.put("/projects/p", code | {"forge": forge})["settings"]["forge"]["path"]
        == "lab/kernels"
    )
    for settings, complaint in [
        ({"forge": forge, "build_command": None}, "forge needs a build_command"),
        ({"forge": forge | {"path": "https://forge.example/lab/kernels"}}, "OWNER/NAME"),
        ({"forge": forge | {"path": "lab/../user"}}, "OWNER/NAME"),
        ({"forge": forge | {"api_url": "forge.example/api"}}, "http://"),
        ({"forge": forge | {"api_url": "https://me:pw@forge.example"}}, "no user name"),
        ({"forge": forge | {"kind": "gitea"}}, "forge.kind: must be one of github, gitlab"),
        ({"forge": forge | {"token": "x"}}, "forge.token: there is no such field"),
        ({"forge": forge | {"rules": [{"paths": ["a"], "ops": ["rsqt"]}]}}, "did you mean rsqrt"),
        ({"job": {"ops": ["rsqt"]}}, "job.ops: unknown op"),
        ({"job": {"branch": "main"}}, "job.branch: there is no such field"),
        ({"job": {"build": {"commit": "a" * 40}}}, "job.build.commit"),
        ({"job": {"callback": "https://ci.example"}}, "OPFARM_CALLBACK_HOSTS"),
        ({"nightly": {"schedule": "2am"}}, "nightly.schedule"),
        ({"nightly": {"schedule": "0 2 30 2 *"}}, "nightly.schedule"),
        ({"nightly": {"schedule": "* * * * * *"}}, "nightly.schedule"),
        ({"nightly": {"schedule": "0 2 * * *", "timezone": "../Beijing"}}, "nightly.timezone"),
    ]:
        response = sqlite_api.call("PUT", "/projects/p", code | settings)
        assert response.status_code == 422
        assert complaint in response.json()["detail"]
