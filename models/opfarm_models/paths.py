"""Where a farm keeps its files and its messages. Both sides read these settings."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import parse_qsl, urlencode

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    DirectoryPath,
    FilePath,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
)

FILESYSTEM = "filesystem://"


def default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "opfarm"


def folder_url(folder: Path) -> str:
    """The broker URL of a folder, for a farm with no Redis."""
    return f"{FILESYSTEM}{folder.resolve()}"


class RedisTuning(BaseModel):
    """The options of a URL that kombu takes only as transport options, and not in the URL."""

    model_config = ConfigDict(allow_inf_nan=False)

    socket_timeout: PositiveFloat = 5
    socket_connect_timeout: PositiveFloat = 2
    socket_keepalive: bool = True
    retry_on_timeout: bool | None = None
    health_check_interval: NonNegativeInt | None = None
    max_connections: PositiveInt | None = None
    visibility_timeout: PositiveInt | None = None
    client_name: str | None = None
    global_keyprefix: str | None = None


class _RedisOptions(RedisTuning):
    """All the options of a URL. Those added here stay in it, for kombu to read."""

    model_config = ConfigDict(extra="forbid")

    # Without these two, kombu would accept any certificate.
    ssl_cert_reqs: Literal[
        "required", "optional", "none", "CERT_REQUIRED", "CERT_OPTIONAL", "CERT_NONE"
    ] = "required"
    ssl_check_hostname: bool = True
    ssl_ca_certs: FilePath | None = None
    ssl_ca_path: DirectoryPath | None = None
    ssl_ca_data: str | None = None
    ssl_certfile: FilePath | None = None
    ssl_keyfile: FilePath | None = None
    ssl_password: str | None = None
    ssl_ciphers: str | None = None
    credential_provider: str | None = None
    connect_timeout: PositiveFloat | None = None
    heartbeat: NonNegativeFloat | None = None


def split_redis_url(url: str) -> tuple[str, RedisTuning]:
    """The URL to give kombu, and the options that were taken out of it.

    It may list several servers, with `;` between them. The first one's tuning serves all.
    """
    servers = [_split_one(server) for server in re.split(r";(?=rediss?://)", url)]
    return ";".join(address for address, _ in servers), servers[0][1]


def _split_one(url: str) -> tuple[str, RedisTuning]:
    # A parser would take the rest of a cut password for the host or port, and print it.
    if set(url.partition("://")[2].rpartition("@")[0]) & set("/?#[];"):
        raise ValueError("percent-encode any of / ? # [ ] ; in its password, as %2F for /")
    address, _, query = url.partition("?")
    if not re.fullmatch(r"rediss?://(.*@)?(\[.*]|[^:/@;]*)(:\d{0,5})?(/\d*)?", address):
        raise ValueError("must have the form redis://:PASSWORD@HOST:PORT/NUMBER")
    given = dict(parse_qsl(query))
    try:
        options = _RedisOptions.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        problem = "there is no such option" if first["type"] == "extra_forbidden" else first["msg"]
        raise ValueError(f"?{first['loc'][0]}=: {problem}") from None
    has_tls = address.startswith("rediss:") or any(name.startswith("ssl_") for name in given)
    tuning = set(RedisTuning.model_fields)
    kept = options.model_dump(exclude=tuning, exclude_none=True, exclude_unset=not has_tls)
    address = f"{address}?{urlencode(kept)}" if kept else address
    return address, RedisTuning(**options.model_dump(include=tuning))


def _usable(url: SecretStr) -> SecretStr:
    text = url.get_secret_value()
    if text.startswith(("redis://", "rediss://")):
        split_redis_url(text)
    elif not text.startswith(FILESYSTEM):
        raise ValueError(f"must start with redis://, rediss:// or {FILESYSTEM}")
    return url


BrokerUrl = Annotated[SecretStr, AfterValidator(_usable)]
