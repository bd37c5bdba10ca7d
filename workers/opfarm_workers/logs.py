"""The worker's log: each line names its device, and none holds a secret."""

import logging
import re
from collections.abc import Iterable

_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")
HIDDEN = "****"


def without_credentials(text: str) -> str:
    return _URL_CREDENTIALS.sub(f"{HIDDEN}@", text)


def without_secrets(text: str, secrets: Iterable[str]) -> str:
    """The longest goes first, since it may hold a shorter one."""
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return text


class Redacting(logging.Formatter):
    def __init__(self, secrets: Iterable[str]) -> None:
        super().__init__("%(asctime)s %(levelname)s %(processName)s %(message)s")
        self._secrets = list(secrets)

    def format(self, record: logging.LogRecord) -> str:
        return without_credentials(without_secrets(super().format(record), self._secrets))


def log_to_stderr(secrets: Iterable[str]) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Redacting(secrets))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("opfarm_workers").setLevel(logging.INFO)
