import hmac
from concurrent.futures import ThreadPoolExecutor

import pytest

from opfarm_api.ci import callbacks
from opfarm_api.core.settings import Settings
from tests.support.gate import let_pass
from tests.support.listener import Listener, Reply

SECRET = "a secret for callbacks"


@pytest.fixture
def receiver():
    with Listener() as listener:
        yield listener


@pytest.fixture
def api(sqlite_api, receiver):
    allowed = Settings(callback_hosts=f"CI.example, {receiver.host}").callback_hosts
    sqlite_api.farm.settings.callback_hosts = allowed
    sqlite_api.put("/projects/default/secrets/callback", {"value": SECRET})
    return sqlite_api


def send(api, after=0):
    let_pass(api, after)
    callbacks.send_due(api.farm)


def test_a_job_is_sent_once_when_it_ends_with_a_signature(api, receiver):
    device = api.device()
    job = api.submit("rsqrt", callback=f"{receiver.url}/done?run=5")
    send(api)
    assert receiver.calls == []
    device.work({"a": "fail"})
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(callbacks.send_due, [api.farm] * 4))
    send(api, after=1000)
    (call,) = receiver.calls
    assert (call.path, call.query, call.json) == ("/done", {"run": ["5"]}, api.job(job))
    signed = f"{call.headers['x-opfarm-timestamp']}.".encode() + call.body
    expected = hmac.digest(SECRET.encode(), signed, "sha256").hex()
    assert call.headers["x-opfarm-signature-256"] == f"sha256={expected}"


def test_a_cancelled_job_is_sent_again_until_the_receiver_takes_it(api, receiver):
    receiver.fail("POST", Reply("busy", 503, {"Retry-After": 300}))
    api.post(f"/jobs/{api.submit('rsqrt', callback=receiver.url, wait=True)}/cancel")
    for after, calls in [(0, 1), (100, 1), (200, 2), (1000, 2)]:
        send(api, after)
        assert len(receiver.calls) == calls
    assert receiver.calls[-1].json["state"] == "cancelled"


def test_a_redirect_is_not_followed_and_the_job_says_that_it_was_not_delivered(api, receiver):
    receiver.fail("/done", Reply("", 307, {"Location": f"{receiver.url}/elsewhere"}), times=100)
    job = api.device().run(callback=f"{receiver.url}/done")
    for _ in range(8):
        send(api, after=1000)
    assert [call.path for call in receiver.calls] == ["/done"] * 6
    assert "callback could not be delivered" in api.job(job["id"])["notes"][-1]


def test_a_host_that_is_no_longer_allowed_is_not_called(api, receiver):
    api.device().run(callback=receiver.url)
    api.farm.settings.callback_hosts.clear()
    send(api)
    assert receiver.calls == []


def test_a_job_is_refused_unless_its_callback_is_allowed_and_can_be_signed(api):
    """No chore runs here, so none of these is ever called."""
    for fields, complaint in [
        ({"callback": "https://ci.example.test/"}, "ci.example.test is not in"),
        ({"callback": "https://ci.example:8443/"}, "ci.example:8443 is not in"),
        ({"callback": "https://ci.example@other.example/"}, "no user name"),
        ({"callback": "file://ci.example/x"}, "http://"),
        ({"callback": "http://xn--/"}, "callback: "),
        ({"callback": "https://ci.example/", "project": "other"}, "no secret to sign it with"),
    ]:
        response = api.call("POST", "/jobs", {"ops": ["rsqrt"], "wait": True, **fields})
        assert response.status_code == 422
        assert complaint in response.json()["detail"]
    assert api.items("/jobs") == []
    assert api.submit("rsqrt", wait=True, callback="HTTPS://CI.example:443/done")
