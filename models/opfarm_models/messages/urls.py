"""Addresses that the server itself will call."""

from typing import Annotated

import httpx
from pydantic import AfterValidator

from opfarm_models.messages.base import Line


def _on_the_web(text: str) -> str:
    # Parsed by the client that will send to it, so that both see the same host.
    try:
        url = httpx.URL(text)
        usable = url.scheme in ("http", "https") and url.host and 0 < (url.port or 80) < 2**16
    except (httpx.InvalidURL, UnicodeError):
        usable = False
    if not usable:
        raise ValueError("must be an http:// or https:// URL")
    if url.userinfo:
        raise ValueError("must hold no user name or password, since others can read it")
    return text


WebUrl = Annotated[Line, AfterValidator(_on_the_web)]
