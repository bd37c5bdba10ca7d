"""What is at hand while one project's triggers are attended to."""

from dataclasses import dataclass

from opfarm_api.farm import Farm
from opfarm_api.forges.repository import Repository
from opfarm_api.outbound.turns import HeldTurn
from opfarm_models.messages.projects import ProjectSettings


@dataclass(frozen=True)
class Round:
    farm: Farm
    turn: HeldTurn
    settings: ProjectSettings
    # None for a project that has only nightly runs.
    repository: Repository | None
