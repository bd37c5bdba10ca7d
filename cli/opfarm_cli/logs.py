"""The server's log."""

import logging


def log_to_stderr(level: int) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("opfarm_api").setLevel(level)
