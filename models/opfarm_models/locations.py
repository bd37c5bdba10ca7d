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
    return url


BrokerUrl = Annotated[SecretStr, AfterValidator(_known_transport)]
