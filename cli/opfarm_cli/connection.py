"""Choosing the farm that a command works with."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import httpx
from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from opfarm_cli import local_farms
from opfarm_cli.client import LOOPBACK, Client
from opfarm_cli.exits import CommandError, Exit
from opfarm_models.locations import default_data_dir


class ClientSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="OPFARM_", env_ignore_empty=True, str_strip_whitespace=True
    )

    url: str | None = None
    token: str | None = None
    data_dir: Path = Field(default_factory=default_data_dir)


@contextmanager
def connect(worker_flags: Sequence[str] | None = None) -> Iterator[Client]:
    """OPFARM_URL, else a farm that runs here, else one started for this command.

    That one has a worker only if `worker_flags` are given.
    """
    settings = ClientSettings()
    if settings.token and not re.fullmatch(r"[!-~]+", settings.token):
        raise CommandError("OPFARM_TOKEN may have no spaces, and only ASCII", Exit.USAGE)
    local = local_farms.running(settings.data_dir.expanduser().absolute())
    if settings.url:
        url = _parsed(settings.url)
        same = (f for f in local if url.host in LOOPBACK and httpx.URL(f.url).port == url.port)
        yield Client(str(url), settings.token or next((farm.token for farm in same), None))
    elif local:
        yield Client(local[0].url, settings.token or local[0].token)
    else:
        from opfarm_cli.embedded import embedded_farm

        with embedded_farm(settings.data_dir, worker_flags=worker_flags) as farm:
            yield Client(farm.url, farm.token)


def _parsed(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text if "://" in text else f"http://{text}")
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise CommandError("OPFARM_URL must look like http://farm:8700", Exit.USAGE)
    return url
