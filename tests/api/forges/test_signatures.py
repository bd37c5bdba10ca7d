import hmac
import time
from base64 import b64encode
from urllib.parse import quote

import pytest

from opfarm_api.ci.forges.signatures import is_signed
from tests.support import webhooks
from tests.support.webhooks import SECRET


def lowered(headers):
    return {name.lower(): value for name, value in headers.items()}


def test_githubs_documented_example_is_signed():
    digest = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    headers = {"x-hub-signature-256": f"sha256={digest}"}
    assert is_signed("github", headers, b"Hello, World!", "It's a Secret to Everybody")
    assert not is_signed("github", headers, b"Hello, World! ", "It's a Secret to Everybody")


@pytest.mark.parametrize("forge", webhooks.FORGES)
def test_another_secret_no_header_or_a_garbled_one_is_not_a_signature(forge):
    hook = webhooks.push(forge, "refs/heads/main", "a" * 40)
    headers = lowered(hook.headers())
    assert is_signed(forge, headers, hook.body, SECRET)
    assert not is_signed(forge, headers, hook.body, f"{SECRET}!")
    assert not is_signed(forge, {}, hook.body, SECRET)
    for garbage in ("", "ÿ²", "9" * 5000):
        assert not is_signed(forge, dict.fromkeys(headers, garbage), hook.body, SECRET)


@pytest.mark.parametrize(("age", "signed"), [(60, True), (4000, False), (-4000, False)])
def test_gitees_signature_lasts_an_hour_url_encoded_or_not(age, signed):
    sent = str(int((time.time() - age) * 1000))
    token = webhooks.gitee_token(sent, SECRET)
    for given in (token, quote(token, safe="")):
        headers = {"x-gitee-timestamp": sent, "x-gitee-token": given}
        assert is_signed("gitee", headers, b"", SECRET) is signed


@pytest.mark.parametrize("forge", ["gitee", "gitcode"])
def test_a_plain_password_is_accepted(forge):
    assert is_signed(forge, {f"x-{forge}-token": SECRET}, b"", SECRET)


def test_gitcodes_signature_may_be_base64_and_covers_the_body():
    digest = b64encode(hmac.digest(SECRET.encode(), b"{}", "sha256")).decode()
    headers = {"x-gitcode-signature-256": f"sha256={digest}"}
    assert is_signed("gitcode", headers, b"{}", SECRET)
    assert not is_signed("gitcode", headers, b"[]", SECRET)


@pytest.mark.parametrize(
    ("age", "body", "signed"), [(0, b"{}", True), (0, b"[]", False), (900, b"{}", False)]
)
def test_gitlabs_signing_token_covers_the_time_and_the_body(age, body, signed):
    key, sent = bytes(range(32)), str(int(time.time()) - age)
    digest = b64encode(hmac.digest(key, f"id1.{sent}.{{}}".encode(), "sha256")).decode()
    headers = {
        "webhook-id": "id1",
        "webhook-timestamp": sent,
        "webhook-signature": f"v1,old v1,{digest}",
    }
    assert is_signed("gitlab", headers, body, f"whsec_{b64encode(key).decode()}") is signed
