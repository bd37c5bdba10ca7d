"""Telling whether a webhook's sender has the secret. Nothing here decodes the body."""

import binascii
import hmac
import time
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from urllib.parse import unquote

from opfarm_api.ci.forges.kinds import ForgeKind

Headers = Mapping[str, str]

_GITEE_SKEW_SECONDS = 3600
_GITLAB_SKEW_SECONDS = 300


def is_signed(kind: ForgeKind, headers: Headers, body: bytes, secret: str) -> bool:
    """`headers` are looked up in lower case."""
    return _CHECKS[kind](headers, body, secret.encode())


def _github(headers: Headers, body: bytes, secret: bytes) -> bool:
    expected = f"sha256={_digest(secret, body).hex()}"
    return _same(headers.get("x-hub-signature-256", ""), expected.encode())


def _gitlab(headers: Headers, body: bytes, secret: bytes) -> bool:
    is_password = _same(headers.get("x-gitlab-token", ""), secret)
    return is_password or _standard_webhook(headers, body, secret)


def _standard_webhook(headers: Headers, body: bytes, secret: bytes) -> bool:
    timestamp = headers.get("webhook-timestamp", "")
    try:
        key = b64decode(secret.removeprefix(b"whsec_"), validate=True)
    except binascii.Error:
        return False
    if not _is_recent(timestamp, _GITLAB_SKEW_SECONDS):
        return False
    signed = f"{headers.get('webhook-id', '')}.{timestamp}.".encode() + body
    expected = b"v1," + b64encode(_digest(key, signed))
    return any(_same(given, expected) for given in headers.get("webhook-signature", "").split())


def _gitee(headers: Headers, body: bytes, secret: bytes) -> bool:
    """Its signature does not cover the body."""
    token, timestamp = headers.get("x-gitee-token", ""), headers.get("x-gitee-timestamp", "")
    if _same(token, secret):
        return True
    expected = b64encode(_digest(secret, f"{timestamp}\n".encode() + secret))
    seconds = timestamp[:-3]
    return _is_recent(seconds, _GITEE_SKEW_SECONDS) and _same(unquote(token), expected)


def _gitcode(headers: Headers, body: bytes, secret: bytes) -> bool:
    if _same(headers.get("x-gitcode-token", ""), secret):
        return True
    given = headers.get("x-gitcode-signature-256", "").removeprefix("sha256=")
    digest = _digest(secret, body)
    # Its documentation does not name the encoding.
    return _same(given, digest.hex().encode()) or _same(given, b64encode(digest))


def _digest(key: bytes, message: bytes) -> bytes:
    return hmac.digest(key, message, "sha256")


def _same(given: str, expected: bytes) -> bool:
    return hmac.compare_digest(given.encode(), expected)


def _is_recent(seconds: str, skew: int) -> bool:
    return seconds.isdecimal() and len(seconds) < 12 and abs(time.time() - int(seconds)) <= skew


_CHECKS: dict[ForgeKind, Callable[[Headers, bytes, bytes], bool]] = {
    ForgeKind.GITHUB: _github,
    ForgeKind.GITLAB: _gitlab,
    ForgeKind.GITEE: _gitee,
    ForgeKind.GITCODE: _gitcode,
}
