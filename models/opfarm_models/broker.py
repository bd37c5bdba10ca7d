"""The Celery settings that server and workers must agree on."""

import hashlib
import re
from pathlib import Path
from typing import Any

from celery import Celery

from opfarm_models.paths import FILESYSTEM

CLAIM_TASK = "opfarm.claim"
_FOLDER_TRANSPORT = "opfarm_models.folder_transport:FolderTransport"


def queue_for(device_model: str) -> str:
    """One queue for each model. The hash keeps apart names that differ only in odd characters."""
    readable = re.sub(r"[^a-z0-9]+", "-", device_model.lower()).strip("-")[:40]
    return f"opfarm-{readable}-{hashlib.sha256(device_model.encode()).hexdigest()[:8]}"


def celery_app(broker_url: str) -> Celery:
    """An app on `redis://...`, or on `filesystem://FOLDER` for the embedded farm."""
    embedded = broker_url.startswith(FILESYSTEM)
    app = Celery("opfarm", set_as_current=False)
    app.conf.update(
        broker_url="localhost" if embedded else broker_url,
        broker_transport=_FOLDER_TRANSPORT if embedded else None,
        broker_transport_options=(
            _folder_options(Path(broker_url.removeprefix(FILESYSTEM)))
            if embedded
            else {"socket_timeout": 5, "socket_connect_timeout": 2, "socket_keepalive": True}
        ),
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


def _folder_options(folder: Path) -> dict[str, Any]:
    messages = folder / "messages"
    messages.mkdir(parents=True, exist_ok=True)
    return {
        "data_folder_in": str(messages),
        "data_folder_out": str(messages),
        "control_folder": str(folder / "control"),
        "polling_interval": 0.02,
    }
