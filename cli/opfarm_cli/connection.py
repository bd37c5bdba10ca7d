"""Choosing the farm that a command works with."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict
from tenacity import RetryCallState, retry, retry_if_exception_type, wait_fixed

from opfarm_cli import local_farms
from opfarm_cli.client import Client
from opfarm_cli.exits import CommandError, Exit, FolderInUseError
from opfarm_models.http_clients import LOOPBACK
from opfarm_models.paths import default_data_dir


class ClientSettings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="OPFARM_", env_ignore_empty=True, str_strip_whitespace=True
    )

    url: str | None = Field(default=None, description="The farm. Default: one on this machine")
    token: str | None = Field(default=None, description="A token of that farm")
    data_dir: Path = Field(
        default_factory=default_data_dir,
        description="Picks among the farms on this machine. Default: `~/.local/share/opfarm`",
    )


def has_farm() -> bool:
    """Whether `connect` would find one, and start none."""
    settings = ClientSettings()
    return bool(settings.url or local_farms.running(settings.data_dir.expanduser().absolute()))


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


def _announce_wait(state: RetryCallState) -> None:
    if state.attempt_number == 1:
        print(f"Waiting for the other command that is using {state.args[0]}", file=sys.stderr)


@retry(
    retry=retry_if_exception_type(FolderInUseError),
    wait=wait_fixed(0.2),
    before_sleep=_announce_wait,
)
def _find_or_start(
    folder: Path, token: str | None, worker_flags: Sequence[str] | None, stack: ExitStack
) -> Client:
    """Whoever has the folder is a command that will end, or an `opfarm up` that will show."""
    if local := local_farms.running(folder):
        return Client(local[0].url, token or local[0].token)
    from opfarm_cli.embedded import embedded_farm

    return stack.enter_context(embedded_farm(folder, worker_flags=worker_flags)).client()


def _parsed(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text if "://" in text else f"http://{text}")
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise CommandError("OPFARM_URL must look like http://farm:8700", Exit.USAGE)
    return url
