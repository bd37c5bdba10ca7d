"""What is at hand while one project's triggers are processed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from opfarm_api.ci.forges.repository import Repository
from opfarm_api.core.farm import Farm
from opfarm_models.database import Session
from opfarm_models.messages.projects import ProjectSettings


@dataclass(frozen=True)
class TriggerContext:
    farm: Farm
    renew_lock: Callable[[], object]
    settings: ProjectSettings
    # None for a project that has only nightly runs.
    repository: Repository | None

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """A transaction that commits only if this replica still has the project's lock."""
        with self.farm.scheduling() as session:
            yield session
            self.renew_lock()
