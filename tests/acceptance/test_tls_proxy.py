"""A real server behind a real nginx that ends TLS."""

import re
import ssl
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from opfarm_dashboard.sessions import COOKIE
from tests.support.api import ADMIN_TOKEN, Api, bearer
from tests.support.browser import browser_page
from tests.support.farm import Farm
from tests.support.services import Certificate, Nginx, free_port

EXAMPLE = (Path(__file__).parents[2] / "examples" / "nginx.conf").read_text()
# What nginx does by default: the server learns nothing of the address that the browser used.
BARE = re.sub(r" *proxy_set_header .*\n", "", EXAMPLE)
READS = 200


class Site:
    def __init__(self, farm, certificate, port):
        self.farm, self.certificate = farm, certificate
        self.url = f"https://localhost:{port}"

    def client(self, address="127.0.0.1"):
        trust = ssl.create_default_context(cafile=self.certificate.ca)
        transport = httpx.HTTPTransport(verify=trust, local_address=address)
        return httpx.Client(base_url=self.url, transport=transport, timeout=120, trust_env=False)


@contextmanager
def behind_nginx(folder, server, *, has_public_url):
    certificate, port = Certificate(folder / "tls"), free_port()
    with Farm(folder) as farm:
        site = Site(farm, certificate, port)
        for example, ours in {
            "listen 443": f"listen 127.0.0.1:{port}",
            "/etc/opfarm": str(certificate.file.parent),
            "http://127.0.0.1:8700": farm.url,
        }.items():
            server = server.replace(example, ours)
        settings = {"OPFARM_PRIVATE": "true", "OPFARM_MAX_READS_PER_MINUTE": str(READS)}
        farm.server(env=settings | {"OPFARM_PUBLIC_URL": site.url if has_public_url else ""})
        with Nginx(folder / "nginx", port, server):
            yield site


@pytest.fixture(scope="module")
def with_headers(tmp_path_factory):
    with behind_nginx(tmp_path_factory.mktemp("farm"), EXAMPLE, has_public_url=False) as site:
        yield site


@pytest.fixture(scope="module")
def with_public_url(tmp_path_factory):
    with behind_nginx(tmp_path_factory.mktemp("farm"), BARE, has_public_url=True) as site:
        yield site


@pytest.fixture(params=["with_headers", "with_public_url"])
def site(request):
    """Either is enough to tell the server its address."""
    return request.getfixturevalue(request.param)


def test_a_browser_signs_in_sends_a_form_and_signs_out(site):
    with browser_page(site.url, ignore_https_errors=True) as (page, errors):
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto("/jobs/?state=done")
        page.get_by_label("Token").fill(ADMIN_TOKEN)
        page.keyboard.press("Enter")
        page.wait_for_url(f"{site.url}/jobs?state=done")
        [cookie] = page.context.cookies()
        assert (cookie["secure"], cookie["httpOnly"], cookie["sameSite"]) == (True, True, "Lax")

        page.goto("/")
        assert f"export OPFARM_URL={site.url}\n" in page.inner_text("main")
        page.get_by_role("button", name="Sign out").click()
        page.get_by_label("Token").wait_for()
        assert page.context.cookies() == []
    assert [url for url in asked if not url.startswith(f"{site.url}/")] == []
    assert errors == []


@pytest.mark.parametrize(
    ("origin", "status"),
    [("{url}", 303), ("https://other.invalid", 403), ("https://localhost:1", 403), ("null", 403)],
)
def test_an_older_browsers_form_is_judged_by_its_origin(site, origin, status):
    """Safari before 16.4 sends no Sec-Fetch-Site."""
    with site.client() as client:
        headers = {"Origin": origin.format(url=site.url)}
        response = client.post("/sign-in", data={"token": ADMIN_TOKEN}, headers=headers)
    assert (response.status_code, COOKIE in response.cookies) == (status, status == 303)


def test_the_apis_links_and_redirects_stay_on_tls(site):
    with site.client() as client:
        api = Api(client)
        api.new_token()
        assert api.get("/tokens", limit=1)["next"].startswith(f"{site.url}/api/v1/tokens?")
        moved = api.call("GET", "/tokens/", limit=1)
        assert moved.next_request.url == f"{site.url}/api/v1/tokens?limit=1"


def test_the_command_line_and_a_large_upload_pass_with_a_private_ca(with_headers):
    site = with_headers
    with site.client() as client:
        wheel = Api(client).upload(bytes(3 * 2**20))
    assert site.farm.api.call("GET", f"/artifacts/{wheel['sha256']}").content == bytes(3 * 2**20)
    refused = site.farm.cli("token", "list", env={"OPFARM_URL": site.url})
    assert "CERTIFICATE_VERIFY_FAILED" in refused.stderr
    trusting = {"OPFARM_URL": site.url, "SSL_CERT_FILE": str(site.certificate.ca)}
    assert site.farm.cli("token", "list", env=trusting).returncode == 0


def test_each_client_has_a_limit_of_its_own_whatever_it_says_its_address_is(with_headers):
    def read(client, claimed):
        headers = {**bearer(ADMIN_TOKEN), "X-Forwarded-For": claimed}
        return client.get("/api/v1/devices", headers=headers).status_code

    with with_headers.client("127.0.0.2") as busy, with_headers.client("127.0.0.3") as other:
        assert 429 in (read(busy, f"127.1.{n // 250}.{n % 250}") for n in range(3 * READS))
        assert read(other, "127.0.0.2") == 200
