import re
import secrets
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from pydantic import ValidationError
from starlette.datastructures import ImmutableMultiDict

from opfarm_api.core import tokens
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.http import errors
from opfarm_api.http.access import FarmDep
from opfarm_api.jobs import submission
from opfarm_dashboard.rendering import redirect, render
from opfarm_dashboard.sessions import Actor
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.pages import Problem
from opfarm_models.queries import devices
from opfarm_ops.vocabulary import DType

router = APIRouter()

Fields = ImmutableMultiDict[str, str]

_LISTS = ("runtimes", "devices", "environments", "dtypes", "modes", "checks", "classes")
_SINGLES = ("level", "seed", "priority", "wait", "project", "branch", "commit", "baseline")


async def _fields(request: Request) -> Fields:
    form = await request.form()
    return Fields([(name, value) for name, value in form.multi_items() if isinstance(value, str)])


@router.get("/submit")
def submit_form(request: Request, farm: FarmDep) -> Response:
    """The query fills the form in, so that a link can propose a job."""
    return _form(request, farm, request.query_params)


@router.post("/submit")
def submit(
    request: Request, farm: FarmDep, actor: Actor, fields: Annotated[Fields, Depends(_fields)]
) -> Response:
    # Pressing the button twice makes one job; changing the form after going back makes another.
    key = tokens.digest_of(repr(fields.multi_items()))
    try:
        job = submission.submit(farm, actor.token, _spec(fields), idempotency_key=key)
    except (InvalidRequestError, ValidationError) as error:
        return _form(request, farm, fields, *errors.explain(error))
    return redirect(f"/jobs/{job.id}")


def _spec(fields: Fields) -> JobSpec:
    requirements = [line for line in fields.get("requirements", "").splitlines() if line.strip()]
    return JobSpec.model_validate(
        {
            "ops": re.findall(r"[^\s,，、]+", fields.get("ops", "")),
            **{name: fields.getlist(name) for name in _LISTS},
            **{name: fields[name] for name in _SINGLES if fields.get(name, "").strip()},
            "build": {"requirements": requirements} if requirements else None,
        }
    )


def _form(
    request: Request,
    farm: Farm,
    fields: Fields,
    status: HTTPStatus = HTTPStatus.OK,
    problem: Problem | None = None,
) -> Response:
    with farm.reading() as session:
        registered = devices.registered(session)
    offers = [offer for device in registered for offer in device.offers]
    choices = {
        "devices": sorted({device.model for device in registered}),
        "runtimes": sorted({offer.runtime for offer in offers}),
        "environments": sorted({offer.environment for offer in offers}),
        "modes": sorted({mode for offer in offers for mode in offer.modes}),
        "dtypes": list(DType),
    }
    values = {"fields": fields, "choices": choices, "problem": problem, "ops": farm.catalog.ops}
    return render(request, "submit.html", status, **values, nonce=secrets.token_hex(8))
