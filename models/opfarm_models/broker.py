"""The Celery settings that server and workers must agree on."""

import hashlib
import logging
import os
import re
from pathlib import Path
from typing import Any

from celery import Celery

from opfarm_models.paths import FILESYSTEM, split_redis_url

CLAIM_TASK = "opfarm.claim"
_FOLDER_TRANSPORT = "opfarm_models.folder_transport:FolderTransport"

log = logging.getLogger(__name__)


def queue_for(device_model: str) -> str:
    """One queue for each model. The hash keeps apart names that differ only in odd characters."""
    readable = re.sub(r"[^a-z0-9]+", "-", device_model.lower()).strip("-")[:40]
    return f"opfarm-{readable}-{hashlib.sha256(device_model.encode()).hexdigest()[:8]}"


def celery_app(broker_url: str) -> Celery:
    """An app on `redis://...`, or on `filesystem://FOLDER` for the embedded farm."""
    _drop_celery_variables()
    app = Celery("opfarm", set_as_current=False, fixups=[])
    app.conf.update(
        **(_on_folder if broker_url.startswith(FILESYSTEM) else _on_redis)(broker_url),
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        # A task only wakes a worker. The sweeper sends it again, so losing one costs nothing.
        task_acks_late=False,
        task_publish_retry=False,
        task_ignore_result=True,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
    )
    return app


def _drop_celery_variables() -> None:
    """They belong to some other program. Celery reads them at each use, before our settings."""
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        os.environ.pop(name, None)
        log.warning("%s is ignored; opfarm's only broker setting is OPFARM_BROKER_URL", name)


def _on_redis(broker_url: str) -> dict[str, Any]:
    url, tuning = split_redis_url(broker_url)
    return {"broker_url": url, "broker_transport_options": tuning.model_dump(exclude_none=True)}


def _on_folder(broker_url: str) -> dict[str, Any]:
    folder = Path(broker_url.removeprefix(FILESYSTEM))
    messages = folder / "messages"
    messages.mkdir(parents=True, exist_ok=True)
    return {
        "broker_url": "localhost",
        "broker_transport": _FOLDER_TRANSPORT,
        "broker_transport_options": {
            "data_folder_in": str(messages),
            "data_folder_out": str(messages),
            "control_folder": str(folder / "control"),
            "polling_interval": 0.02,
        },
    }
