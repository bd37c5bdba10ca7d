from typing import Annotated

from fastapi import APIRouter, Path, Request
from fastapi.responses import FileResponse

from opfarm_api.http.access import BUILDERS, READERS, FarmDep, PathId
from opfarm_models.messages.base import Sha256
from opfarm_models.messages.builds import BuildView
from opfarm_models.queries import builds
from opfarm_models.queries.lookup import NotFoundError

router = APIRouter(tags=["builds"])

Hash = Annotated[Sha256, Path()]
_BYTES = {"content": {"application/octet-stream": {"schema": {"type": "string"}}}}


@router.get("/builds/{build_id}", dependencies=[READERS])
def get_build(farm: FarmDep, build_id: PathId) -> BuildView:
    with farm.reading() as session:
        return builds.view(session, build_id)


@router.put(
    "/artifacts/{sha256}",
    dependencies=[BUILDERS],
    status_code=204,
    openapi_extra={"requestBody": _BYTES},
)
async def upload_artifact(farm: FarmDep, sha256: Hash, request: Request) -> None:
    """The body is the file, and must have this hash."""
    await farm.artifacts.store(sha256, request.stream())


@router.get(
    "/artifacts/{sha256}",
    dependencies=[BUILDERS],
    response_class=FileResponse,
    responses={200: _BYTES},
)
def download_artifact(farm: FarmDep, sha256: Hash) -> FileResponse:
    if path := farm.artifacts.find(sha256):
        return FileResponse(path, media_type="application/octet-stream")
    raise NotFoundError(f"there is no artifact {sha256}")
