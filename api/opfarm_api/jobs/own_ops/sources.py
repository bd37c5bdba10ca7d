"""Where a job's own ops are declared, if it needs any."""

from opfarm_api.core import op_names
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_models.database import Session
from opfarm_models.messages.builds import Checkout
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.own_ops import OpsSource
from opfarm_models.queries import projects


def source_for(farm: Farm, session: Session, spec: JobSpec) -> OpsSource | None:
    """The job's files take the place of its commit's."""
    if spec.ops_files:
        _check_files(farm, spec)
        return OpsSource(files=spec.ops_files)
    settings = projects.settings_of(session, spec.project)
    commit = (spec.build and spec.build.commit) or spec.commit
    if spec.suite or spec.timing or not (settings.ops and settings.repository and commit):
        return None
    ids = [*spec.cases, *(call.case for trace in spec.traces for call in trace.calls)]
    if not op_names.own_patterns(farm.catalog, [*spec.ops, *map(op_names.of_case, ids)]):
        return None
    checkout = Checkout(repository=settings.repository, commit=commit)
    return OpsSource(checkout=checkout, path=settings.ops)


def _check_files(farm: Farm, spec: JobSpec) -> None:
    if spec.suite:
        raise InvalidRequestError("a suite has tests, and declares no ops", "ops_files")
    names = [file.name for file in spec.ops_files]
    for file in spec.ops_files:
        if names.count(file.name) > 1:
            raise InvalidRequestError(f"two files are named {file.name}", "ops_files")
        farm.artifacts.require(file, "ops_files")
