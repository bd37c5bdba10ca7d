from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from pydantic import ValidationError

from opfarm_api.http import errors
from opfarm_api.http.access import FarmDep
from opfarm_api.jobs import submission
from opfarm_dashboard import job_fields
from opfarm_dashboard.drafts import Draft, IdempotencyKey, Sent
from opfarm_dashboard.rendering import Fields, address, redirect, typed
from opfarm_dashboard.sessions import Actor
from opfarm_models.messages.base import Id, storable
from opfarm_models.messages.jobs import DEFAULT_PROJECT, JobSpec
from opfarm_models.queries import devices, projects
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.jobs import Job

router = APIRouter()


def _draft(request: Request, farm: FarmDep, sent: Sent, like: Id | None = None) -> Draft:
    """With `like`, that job fills in the fields that the query does not."""
    with farm.reading() as session:
        copied, left_out = job_fields.fields_of(
            existing(session, Job, like).spec if like else JobSpec()
        )
        pairs = [pair for pair in copied.multi_items() if pair[0] not in sent]
        pairs += [pair for pair in typed(sent).multi_items() if pair[0] != "like"]
        form = job_fields.read(Fields(pairs), devices.registered(session))
        project = str(storable(form.fields.get("project", DEFAULT_PROJECT))).strip()
        required = "; ".join(map(str, projects.settings_of(session, project).require))
    if required:
        form.notes["require"].append(f"The project {project} also requires {required}.")
    for path in left_out:
        advice = "use `opfarm run` for the same job"
        form.notes[""].append(f"The form can't hold the {path} of job {like}; {advice}.")
    values = {"choices": form.choices, "ops": farm.catalog.ops}
    back = address("/submit", sent)
    draft = Draft("submit.html", back, form.fields, job_fields.PATHS, values, form.notes)
    return draft.keep_for(request)


JobDraft = Annotated[Draft, Depends(_draft)]


@router.get("/submit")
def submit_form(request: Request, draft: JobDraft) -> Response:
    """A link can propose a job. What is wrong with it shows before it is sent."""
    try:
        job_fields.spec_of(draft.fields)
    except ValidationError as error:
        return draft.show(request, problem=errors.explain(error)[1])
    return draft.show(request)


@router.post("/submit")
def submit(
    request: Request, farm: FarmDep, draft: JobDraft, actor: Actor, key: IdempotencyKey
) -> Response:
    try:
        spec = job_fields.spec_of(draft.fields)
    except ValidationError as error:
        return draft.show(request, *errors.explain(error))
    return redirect(f"/jobs/{submission.submit(farm, actor.token, spec, idempotency_key=key).id}")
