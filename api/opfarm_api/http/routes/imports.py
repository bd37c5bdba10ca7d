import tempfile
from pathlib import Path
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response

from opfarm_api.http.access import FarmDep, Submitter
from opfarm_api.jobs import imports, status
from opfarm_models.messages.jobs import JobView
from opfarm_models.messages.suites import ImportSpec

router = APIRouter(tags=["imports"])

_XML = {"required": True, "content": {"application/xml": {"schema": {"type": "string"}}}}


@router.post(
    "/imports",
    status_code=201,
    responses={200: {"model": JobView, "description": "It had been imported before"}},
    openapi_extra={"requestBody": _XML},
)
async def import_junit(
    farm: FarmDep,
    token: Submitter,
    spec: Annotated[ImportSpec, Query()],
    request: Request,
    response: Response,
) -> JobView:
    """The body is a JUnit file. Its tests become the results of a job, which is then done."""
    imports.admit(token, spec)
    data_dir = farm.settings.data_dir
    with tempfile.TemporaryDirectory(dir=data_dir, prefix=imports.UPLOAD_PREFIX) as folder:
        path = Path(folder) / "junit.xml"
        with path.open("wb") as file:
            async for chunk in request.stream():
                await to_thread.run_sync(file.write, chunk)
        imported = await to_thread.run_sync(imports.take, farm, token, spec, path)
    response.status_code = 201 if imported.is_new else 200
    return await to_thread.run_sync(status.read, farm, imported.job_id)
