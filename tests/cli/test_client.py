import httpx
import pytest

from opfarm_cli import client
from opfarm_cli.exits import CommandError

DOWN = httpx.ConnectError("refused")


@pytest.fixture
def farm(monkeypatch):
    """Gives a client whose requests get these statuses or errors, and the bodies that it sent."""

    def answering(*answers):
        bodies = []

        def answer(request):
            bodies.append(request.read())
            if (status := answers[len(bodies) - 1]) is DOWN:
                raise DOWN
            return httpx.Response(status)

        http = httpx.Client(base_url="http://farm.invalid", transport=httpx.MockTransport(answer))
        monkeypatch.setattr(client, "client_for", lambda *_: http)
        return client.Client("http://farm.invalid", None), bodies

    return answering


def test_an_upload_outlasts_a_restart_and_is_sent_whole_each_time(farm, tmp_path):
    api, bodies = farm(503, DOWN, 204)
    (tmp_path / "a.whl").write_bytes(b"wheel")
    assert api.upload(tmp_path / "a.whl").name == "a.whl"
    assert bodies == [b"wheel"] * 3


@pytest.mark.parametrize(
    ("method", "answer", "complaint"), [("GET", DOWN, "can't reach"), ("POST", 503, "answered 503")]
)
def test_a_farm_that_never_answered_and_a_post_with_no_key_get_one_try(
    farm, method, answer, complaint
):
    api, bodies = farm(answer, 204)
    with pytest.raises(CommandError, match=complaint):
        api.request(method, "/jobs")
    assert len(bodies) == 1
