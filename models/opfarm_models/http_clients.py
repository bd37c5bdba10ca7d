"""How the CLI, the workers and the server each make an HTTP client."""

import ssl
from collections.abc import Mapping
from functools import cache

import httpx

LOOPBACK = ("127.0.0.1", "localhost", "::1")
# A farm that answers with one of these is starting or overloaded. The request may work later.
TRANSIENT_STATUSES = (408, 429, 502, 503, 504)


def client_for(
    url: str, timeout: httpx.Timeout, token: str | None = None, headers: Mapping[str, str] = {}
) -> httpx.Client:
    address = httpx.URL(url)
    authorization = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.Client(
        base_url=address,
        headers={"User-Agent": "opfarm", **authorization, **headers},
        timeout=timeout,
        verify=_certificates(needed=address.scheme == "https"),
        trust_env=address.host not in LOOPBACK,  # A proxy can't reach this host's loopback.
    )


@cache
def _certificates(*, needed: bool) -> ssl.SSLContext:
    """Loading the store costs time and memory. A context without it trusts nobody."""
    return httpx.create_ssl_context() if needed else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
