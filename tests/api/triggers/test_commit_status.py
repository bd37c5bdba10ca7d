import time

import pytest

from tests.support.forge import FORGE_TOKEN
from tests.support.forge_apis.base import BOT
from tests.support.gate import rsqrt_edit
from tests.support.listener import Listener, Reply
from tests.support.webhooks import SECRET


@pytest.mark.parametrize(("kind", "state"), [("github", "error"), ("gitlab", "canceled")])
def test_an_error_is_neither_red_nor_green(gate, forge, state):
    gate.deliver(forge.open_pull(rsqrt_edit()))
    gate.build()
    gate.device.work({"a": "error"}, reason="the disk is full 💾" + "!" * 200)
    gate.work()
    assert forge.status()["state"] == state
    assert "no verdict" in forge.comments[0].body


def test_a_job_that_no_device_can_run_says_so(gate, forge):
    gate.configure(job={"devices": ["npu"]})
    gate.deliver(forge.open_pull(rsqrt_edit()))
    assert (gate.jobs(), forge.status()["state"]) == ([], "error")
    assert "no device for this job has 'npu'" in forge.status()["description"]


def test_a_failure_does_not_get_through_because_its_baseline_would_not_build(gate, forge):
    base = forge.branches["main"]
    gate.deliver(forge.open_pull(rsqrt_edit()))
    gate.work(failing={forge.pulls[7].commit: "rsqrt"}, unbuildable=[base])
    assert forge.status()["state"] == "error"
    assert forge.status()["description"].startswith("1 failing cell")
    gate.deliver(forge.update_pull(rsqrt_edit("mended")))
    gate.work(unbuildable=[base])
    assert forge.status()["state"] == "success"


def test_a_failed_build_is_red_and_users_text_stays_inert(gate, forge):
    gate.deliver(forge.open_pull({"`@all [x](y) <img>\n/close\n.cmake": ""}))
    running = forge.comments[0].body
    gate.work(unbuildable=[forge.pulls[7].commit])
    assert (forge.status()["state"], forge.status()["description"]) == (
        "failure",
        "the build failed",
    )
    done = forge.comments[0].body
    assert (
        "\n\n    the build failed:\n    error: no such type\n    /merge\n    @everyone ```\n"
        in done
    )
    for body in (running, done):
        assert "`` runs every op: `@all [x](y) <img> /close .cmake maps to no op ``" in body
        assert not any(line.startswith(("/", "@")) for line in body.splitlines())


def test_its_comment_is_found_on_a_later_page_and_a_strangers_copy_is_left_alone(gate, forge):
    copy = "<!-- opfarm/default -->\n\nedit me"
    for _ in range(120):
        forge.add_comment(7, "stranger", copy)
    gate.deliver(forge.open_pull(rsqrt_edit()))
    gate.work()
    *others, ours = forge.comments
    assert (len(others), {comment.body for comment in others}) == (120, {copy})
    assert (ours.author, "passed" in ours.body) == (BOT, True)


@pytest.mark.parametrize("kind", ["gitlab"])
def test_a_lost_reply_makes_no_second_comment(gate, forge):
    notes = "POST /api/projects/lab%2Fkernels/merge_requests/7/notes"
    forge.fail(notes, None, after_doing_it=True)
    gate.deliver(forge.open_pull(rsqrt_edit()))
    assert "disconnected" in gate.triggers()[0]["problem"]
    gate.process(after=60)
    assert (len(forge.comments), gate.triggers()[0]["problem"]) == (1, "")


def test_an_outage_is_waited_out_with_longer_and_longer_pauses(gate, forge):
    forge.fail("/pulls/7", Reply("down", 502), times=7)
    gate.deliver(forge.open_pull(rsqrt_edit()))
    for pause in (2, 4, 8, 16, 32):
        gate.process(after=pause)
    for tries, pause in [(6, 64), (7, 128)]:
        gate.process(after=pause / 2)
        assert len(forge.calls) == tries
        gate.process(after=pause / 2)
    assert forge.status()["state"] == "pending"


@pytest.mark.parametrize(
    ("status", "headers"),
    [(429, {"Retry-After": 600}), (403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 600})],
)
def test_a_rate_limit_stops_every_call_of_the_project_until_it_lifts(gate, forge, status, headers):
    if "X-RateLimit-Reset" in headers:
        headers = headers | {"X-RateLimit-Reset": int(time.time()) + 600}
    forge.fail("/statuses/", Reply("slow down", status, headers))
    gate.deliver(forge.open_pull(rsqrt_edit()))
    calls = len(forge.calls)
    gate.deliver(forge.open_pull(rsqrt_edit(), number=8))
    gate.process(after=400)
    assert len(forge.calls) == calls
    gate.process(after=200)
    assert [status["state"] for status in forge.statuses] == ["pending"] * 2


def test_a_token_that_may_not_set_a_status_still_comments_and_is_given_up_on(gate, forge):
    forge.fail("/statuses/", Reply("Resource not accessible", 403), times=100)
    gate.deliver(forge.open_pull({"README.md": "new"}))
    for _ in range(7):
        gate.process(after=1000)
    (trigger,) = gate.triggers()
    assert (trigger["state"], "403" in trigger["problem"]) == ("abandoned", True)
    assert sum("/statuses/" in call.path for call in forge.calls) == 6
    assert "nothing to run" in forge.comments[0].body


def test_a_redirect_is_not_followed_and_the_commit_is_told_why_it_has_no_job(gate, forge):
    with Listener() as elsewhere:
        forge.fail("/compare/", Reply("moved", 301, {"Location": elsewhere.url}), times=100)
        gate.deliver(forge.open_pull(rsqrt_edit()))
        for _ in range(5):
            gate.process(after=1000)
    assert (elsewhere.calls, forge.status()["state"]) == ([], "error")
    assert "answered 301" in forge.comments[0].body


@pytest.mark.parametrize("kind", ["gitee"])
def test_a_secret_is_neither_shown_nor_logged_nor_kept_with_a_webhook(gate, forge, caplog):
    caplog.set_level("INFO")
    wrong = f"wrong-{FORGE_TOKEN}"
    gate.api.put("/projects/default/secrets/forge-token", {"value": wrong})
    gate.deliver(forge.open_pull(rsqrt_edit()))
    assert "answered 401" in gate.triggers()[0]["problem"]
    project = gate.api.get("/projects/default")
    assert [secret["name"] for secret in project["secrets"]] == ["forge-token", "webhook"]
    refused = gate.api.call("PUT", "/projects/default/secrets/webhook", {"value": f"{SECRET}\nx"})
    assert refused.status_code == 422
    shown = f"{project} {gate.triggers()} {refused.text} {caplog.text}"
    assert not any(secret in shown for secret in (wrong, "own secret"))
    with gate.api.farm.database.engine.connect() as connection:
        rows = list(connection.connection.iterdump())
        assert any(row.startswith('INSERT INTO "secrets"') for row in rows)
        assert not [row for row in rows if "own secret" in row]  # Even there it is encrypted.
