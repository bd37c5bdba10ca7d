"""Where a farm keeps its files and its messages. Both sides read these settings."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, SecretStr

FILESYSTEM = "filesystem://"


def default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "opfarm"


def folder_url(folder: Path) -> str:
    """The broker URL of a folder, for a farm with no Redis."""
    return f"{FILESYSTEM}{folder.resolve()}"


def _known_transport(url: SecretStr) -> SecretStr:
    if not url.get_secret_value().startswith(("redis://", "rediss://", FILESYSTEM)):
        raise ValueError(f"must start with redis://, rediss:// or {FILESYSTEM}")
    if not url.get_secret_value().startswith(FILESYSTEM):
        _require_whole_password(url.get_secret_value())
    return url


def _require_whole_password(url: str) -> None:
    """A parser would take the rest of a cut password for the host or port, and print it."""
    login, _, _ = url.partition("://")[2].rpartition("@")
    if set(login) & set("/?#[]"):
        raise ValueError("percent-encode any of / ? # [ ] in its password, as %2F for /")


BrokerUrl = Annotated[SecretStr, AfterValidator(_known_transport)]
