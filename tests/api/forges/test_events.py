import codecs
from dataclasses import replace

import pytest

from opfarm_api.ci.forges import events
from opfarm_api.core.errors import InvalidRequestError
from tests.support import webhooks

COMMIT = "c0ffee" + "0" * 34
PUSH = webhooks.push("github", "refs/heads/main", COMMIT)


def read(hook):
    headers = {name.lower(): value for name, value in hook.headers().items()}
    return events.read(hook.forge, headers, hook.body)


@pytest.mark.parametrize("forge", webhooks.FORGES)
def test_each_forges_events_are_read_alike_as_json_or_as_a_form(forge):
    for hook, facts in [
        (webhooks.push(forge, "refs/heads/修复/a+b", COMMIT), ("push", "修复/a+b", COMMIT)),
        (webhooks.push(forge, "refs/heads/gone", None), ("push", "gone", None)),
        (webhooks.pull_request(forge, 7, COMMIT, "update"), ("pull_request", "7", COMMIT)),
        (webhooks.pull_request(forge, 7, COMMIT, "close"), ("pull_request", "7", None)),
    ]:
        event = read(hook)
        assert (event.kind, event.subject, event.commit) == facts
        assert read(hook.as_form()) == event
    assert read(webhooks.pull_request(forge, 7, COMMIT, "approved")) is None
    assert read(webhooks.webhook(forge, "Note Hook", {})) is None


@pytest.mark.parametrize(
    "body",
    [
        codecs.BOM_UTF8 + PUSH.body,
        PUSH.body.decode().encode("gbk"),
        PUSH.body.replace(b"100%", rb"\ud83d \u0000"),
        b"other=1&" + PUSH.as_form().body + b"&more=2",
    ],
    ids=["BOM", "GBK", "half an emoji", "more fields"],
)
def test_an_odd_encoding_loses_no_event(body):
    assert read(replace(PUSH, body=body)) == read(PUSH)


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (b"", "body: must be JSON"),
        (PUSH.body[:-5], "body: must be JSON"),
        (b"[" * 100_000, "body: must be JSON"),
        (b"[]", "body: Input should be"),
        (PUSH.body.replace(COMMIT.encode(), b"--upload-pack=x"), "after: "),
        (PUSH.body.replace(b'"ref"', b'"fer"'), "ref: Field required"),
    ],
    ids=["empty", "cut short", "nested", "a list", "no commit", "no ref"],
)
def test_a_broken_body_is_refused_with_the_cause(body, complaint):
    with pytest.raises(InvalidRequestError, match=complaint):
        read(replace(PUSH, body=body))
