"""Telling another system, with a signature, that a job has ended."""

import hmac
import logging
import time
from collections import defaultdict

import httpx
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from opfarm_api.ci.outbound import http_client, locks, retries
from opfarm_api.ci.outbound.http_client import CallError
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.jobs import status
from opfarm_models.messages.forges import SecretName
from opfarm_models.queries import jobs, projects
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.outbound import Callback

log = logging.getLogger(__name__)


def promise(farm: Farm, session: Session, job: Job) -> None:
    """Refuse a new job whose callback could not be sent."""
    if job.spec.callback:
        _secret_for(farm, session, job.project, job.spec.callback)
        session.add(Callback(job_id=job.id))


def require_allowed(farm: Farm, url: str, field: str = "callback") -> None:
    host = _host(url)
    if host not in map(_without_usual_port, farm.settings.callback_hosts):
        raise InvalidRequestError(f"{host} is not in the server's OPFARM_CALLBACK_HOSTS", field)


def _host(url: str) -> str:
    return _without_usual_port(httpx.URL(url).netloc.decode())


def _without_usual_port(host: str) -> str:
    return host.removesuffix(":443").removesuffix(":80")


def _secret_for(farm: Farm, session: Session, project: str, url: str) -> str:
    require_allowed(farm, url)
    if secret := projects.secret(session, project, SecretName.CALLBACK):
        return secret
    advice = f"an admin can set one with `opfarm project secret {project} callback`"
    raise InvalidRequestError(f"the project has no secret to sign it with; {advice}", "callback")


def send_due(farm: Farm) -> None:
    with farm.reading() as session:
        hosts = list(_due_by_host(session))
    for host in hosts:
        with locks.taking(farm, f"callbacks to {host}") as turn:
            if turn:
                _send_all(farm, turn, host)


def _due_by_host(session: Session) -> dict[str, list[int]]:
    query = select(Job).join(Callback).where(~jobs.IS_ACTIVE, Callback.not_before <= now())
    due = defaultdict(list)
    for job in session.scalars(query.order_by(Job.id)):
        due[_host(job.spec.callback or "")].append(job.id)
    return due


def _send_all(farm: Farm, turn: locks.HeldTurn, host: str) -> None:
    with farm.reading() as session:  # Again: another replica may just have had the turn.
        due = _due_by_host(session).get(host, [])
    for job_id in due:
        try:
            _send(farm, job_id)
        except CallError as error:
            log.warning("job=%d callback: %s", job_id, error)
            with turn.writing() as session:
                _postpone(session, job_id, error)
            if pause := error.pause_for_all:
                turn.rest(pause)
                return
        else:
            with turn.writing() as session:
                session.execute(delete(Callback).filter_by(job_id=job_id))


def _send(farm: Farm, job_id: int) -> None:
    with farm.reading() as session:
        job = status.of(session, job_id)
        url = job.spec.callback or ""
        try:
            secret = _secret_for(farm, session, job.project, url)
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
        job.notes = [*job.notes, "its callback could not be delivered; the server's log says why"]
