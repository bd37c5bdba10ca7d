"""Telling another system, with a signature, that a job has ended."""

import hmac
import logging
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from opfarm_api.ci.outbound import http_client, retries
from opfarm_api.ci.outbound.http_client import CallError
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.core.isolation import for_each
from opfarm_api.jobs import status
from opfarm_api.jobs.callbacks import host_of, secret_for
from opfarm_models.database import OUTAGES, Session
from opfarm_models.queries import callbacks, jobs
from opfarm_models.tables.base import now
from opfarm_models.tables.outbound import Callback

log = logging.getLogger(__name__)


def send_due(farm: Farm) -> None:
    for_each(farm, "host", _due_by_host(farm), partial(_send_if_free, farm))


def _send_if_free(farm: Farm, host: str) -> None:
    with farm.database.try_lock(f"callbacks to {host}") as renew:
        if renew:
            _send_all(farm, renew, host)


def _due_by_host(farm: Farm) -> dict[str, list[int]]:
    due, paused = defaultdict(list), set()
    with farm.reading() as session:
        for callback, spec in callbacks.of_ended_jobs(session):
            host = host_of(spec.callback or "")
            if callback.paused_until and callback.paused_until > now():
                paused.add(host)
            elif callback.not_before <= now():
                due[host].append(callback.job_id)
    return {host: job_ids for host, job_ids in due.items() if host not in paused}


def _send_all(farm: Farm, renew_lock: Callable[[], object], host: str) -> None:
    for job_id in _due_by_host(farm).get(host, []):  # Another replica may just have had the lock.
        renew_lock()
        try:
            _send(farm, job_id)
        except CallError as error:
            log.warning("job=%d callback: %s", job_id, error)
            with farm.writing() as session:
                renew_lock()
                _postpone(session, job_id, error)
            if error.pause_for_all:
                return
        except OUTAGES:
            raise
        except Exception:  # One bad job must not hold up all those behind it.
            log.exception("job=%d callback failed", job_id)
            with farm.writing() as session:
                _postpone(session, job_id, CallError("an unexpected error", is_refusal=True))
        else:
            with farm.writing() as session:
                renew_lock()
                session.delete(session.get_one(Callback, job_id))


def _send(farm: Farm, job_id: int) -> None:
    with farm.reading() as session:
        job = status.of(session, job_id)
        url = job.spec.callback or ""
        try:
            secret = secret_for(farm, session, job.project, url)
        except InvalidRequestError as error:
            raise CallError(error.message, is_refusal=True) from None
    body, timestamp = job.model_dump_json().encode(), str(int(time.time()))
    signature = hmac.digest(secret.encode(), f"{timestamp}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "X-Opfarm-Timestamp": timestamp,
        "X-Opfarm-Signature-256": f"sha256={signature.hex()}",
    }
    with http_client.client_for(url, headers) as client:
        http_client.send(client, client.build_request("POST", url, content=body), secret)


def _postpone(session: Session, job_id: int, error: CallError) -> None:
    job = jobs.locked(session, job_id)
    callback = session.get_one(Callback, job_id)
    if not retries.postpone(callback, error):
        session.delete(callback)
        # Not the reply's text: whoever can read the job may have no business with that host.
        job.add_note("its callback could not be delivered; the server's log says why")
