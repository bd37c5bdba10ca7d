"""Turning what a job asks for into a build, which is named by its content."""

import hashlib
import json

from packaging.requirements import Requirement

from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_models.database import Session
from opfarm_models.messages.builds import BuildSpec, Checkout, Compilation, CompilerCache
from opfarm_models.messages.projects import ProjectSettings
from opfarm_models.queries import builds, projects
from opfarm_models.tables.base import now
from opfarm_models.tables.builds import Build
from opfarm_models.tables.jobs import Job


def build_for(farm: Farm, session: Session, project: str, spec: BuildSpec) -> Build:
    settings = projects.settings_of(session, project)
    check(farm, project, settings, spec)
    key, compilation = key_of(project, settings, spec), _compilation(project, settings, spec)
    return builds.find_or_add(session, key, project=project, spec=spec, compilation=compilation)


def key_of(project: str, settings: ProjectSettings, spec: BuildSpec) -> str:
    compilation = _compilation(project, settings, spec)
    content = [project, spec.model_dump(), compilation and compilation.model_dump()]
    if not all(map(_is_pinned, spec.requirements)):
        # "The newest" changes, so it is looked up again each day, and is the same all that day.
        content.append(now().date().isoformat())
    return _digest(content)


def compiler_cache_for(job: Job, build: Build) -> CompilerCache | None:
    """A pull request's code may be a stranger's, whoever approved or submitted it."""
    if not build.compilation:
        return None
    # A build runs the code of its other packages too, so it shares only with those that have them.
    packages = build.spec.model_dump(exclude={"commit"})
    scope = _digest([build.project, build.compilation.checkout.repository, packages])
    return CompilerCache(scope=scope, may_write=job.pull_request is None)


def _digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def refuse_if_empty(spec: BuildSpec) -> None:
    if not (spec.requirements or spec.wheels or spec.commit):
        raise InvalidRequestError("name requirements, wheels or a commit, or leave it out", "build")


def check(farm: Farm, project: str, settings: ProjectSettings, spec: BuildSpec) -> None:
    refuse_if_empty(spec)
    for wheel in spec.wheels:
        farm.artifacts.require(wheel, "build.wheels")
    allowed = {index.rstrip("/") for index in settings.indexes}
    if any(index.rstrip("/") not in allowed for index in spec.indexes):
        problem = f"the project {project} does not list this index; an admin can add it"
        raise InvalidRequestError(problem, "build.indexes")


def _compilation(project: str, settings: ProjectSettings, spec: BuildSpec) -> Compilation | None:
    if not spec.commit:
        return None
    if not (settings.repository and settings.build_command):
        problem = f"the project {project} has no build_command; see `opfarm project set`"
        raise InvalidRequestError(problem, "build.commit")
    checkout = Checkout(repository=settings.repository, commit=spec.commit)
    return Compilation(checkout=checkout, command=settings.build_command)


def _is_pinned(requirement: str) -> bool:
    clauses = Requirement(requirement).specifier
    return any(c.operator in ("==", "===") and "*" not in c.version for c in clauses)
