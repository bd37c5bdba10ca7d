import httpx
import pytest

from opfarm_models.http_clients import client_for


@pytest.mark.parametrize(
    ("host", "uses_proxy"),
    [("127.0.0.1", False), ("localhost", False), ("[::1]", False), ("farm.invalid", True)],
)
def test_proxy_settings_apply_to_all_but_the_loopback(host, uses_proxy):
    with client_for(f"http://{host}:8700", httpx.Timeout(1)) as client:
        assert client.trust_env is uses_proxy


@pytest.mark.parametrize(("token", "header"), [("secret", "Bearer secret"), (None, None)])
def test_a_token_is_sent_only_if_there_is_one(token, header):
    with client_for("https://farm.invalid", httpx.Timeout(1), token) as client:
        assert client.build_request("GET", "/").headers.get("Authorization") == header
