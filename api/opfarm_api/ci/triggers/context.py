"""What is at hand while one project's triggers are attended to."""

from dataclasses import dataclass

from opfarm_api.ci.forges.repository import Repository
from opfarm_api.ci.outbound.locks import HeldTurn
from opfarm_api.core.farm import Farm
from opfarm_models.messages.projects import ProjectSettings


@dataclass(frozen=True)
class TriggerContext:
    farm: Farm
    turn: HeldTurn
    settings: ProjectSettings
    # None for a project that has only nightly runs.
    repository: Repository | None
