"""Choosing the farm that a command works with."""

import itertools
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from opfarm_cli import local_farms
from opfarm_cli.client import LOOPBACK, Client
from opfarm_cli.exits import CommandError, Exit
from opfarm_models.paths import default_data_dir


class ClientSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="OPFARM_", env_ignore_empty=True, str_strip_whitespace=True
    )

    url: str | None = None
    token: str | None = None
    data_dir: Path = Field(default_factory=default_data_dir)


@contextmanager
def connect(
    worker_flags: Sequence[str] | None = None, *, may_start: bool = True
) -> Iterator[Client]:
    """OPFARM_URL, else a farm that runs here, else one started for this command.

    That one has a worker only if `worker_flags` are given.
    """
    settings = ClientSettings()
    if settings.token and not re.fullmatch(r"[!-~]+", settings.token):
        raise CommandError("OPFARM_TOKEN may have no spaces, and only ASCII", Exit.USAGE)
    folder = settings.data_dir.expanduser().absolute()
    local = local_farms.running(folder)
    if settings.url:
        url = _parsed(settings.url)
        same = (f for f in local if url.host in LOOPBACK and httpx.URL(f.url).port == url.port)
        yield Client(str(url), settings.token or next((farm.token for farm in same), None))
    elif local or may_start:
        with ExitStack() as stack:
            yield _find_or_start(folder, settings.token, worker_flags, stack)
    else:
        problem = "this needs a farm that keeps running: start `opfarm up`, or set OPFARM_URL"
        raise CommandError(problem, Exit.USAGE)


def _find_or_start(
    folder: Path, token: str | None, worker_flags: Sequence[str] | None, stack: ExitStack
) -> Client:
    """Whoever has the folder is a command that will end, or an `opfarm up` that will show."""
    tries = itertools.count()
    while not (local := local_farms.running(folder)):
        from opfarm_cli.embedded import FolderInUseError, embedded_farm

        try:
            farm = stack.enter_context(embedded_farm(folder, worker_flags=worker_flags))
            return Client(farm.url, farm.token, farm.check_worker)
        except FolderInUseError:
            if next(tries) == 0:
                print(f"Waiting for the other command that is using {folder}", file=sys.stderr)
            time.sleep(0.2)
    return Client(local[0].url, token or local[0].token)


def _parsed(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text if "://" in text else f"http://{text}")
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise CommandError("OPFARM_URL must look like http://farm:8700", Exit.USAGE)
    return url
