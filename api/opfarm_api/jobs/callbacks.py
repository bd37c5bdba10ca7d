"""Accepting a job's callback. `ci.callbacks` delivers it."""

import httpx

from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_models.database import Session
from opfarm_models.messages.forges import SecretName
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.outbound import Callback


def register(farm: Farm, session: Session, job: Job) -> None:
    """Refuse a new job whose callback could not be sent."""
    if job.spec.callback:
        secret_for(farm, session, job.project, job.spec.callback)
        session.add(Callback(job_id=job.id))


def require_allowed(farm: Farm, url: str, field: str = "callback") -> None:
    host = host_of(url)
    if host not in map(_without_usual_port, farm.settings.callback_hosts):
        raise InvalidRequestError(f"{host} is not in the server's OPFARM_CALLBACK_HOSTS", field)


def host_of(url: str) -> str:
    return _without_usual_port(httpx.URL(url).netloc.decode())


def _without_usual_port(host: str) -> str:
    return host.removesuffix(":443").removesuffix(":80")


def secret_for(farm: Farm, session: Session, project: str, url: str) -> str:
    require_allowed(farm, url)
    if secret := farm.secrets.get(session, project, SecretName.CALLBACK):
        return secret
    advice = f"an admin can set one with `opfarm project secret {project} callback`"
    raise InvalidRequestError(f"the project has no secret to sign it with; {advice}", "callback")
