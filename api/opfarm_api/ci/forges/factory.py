"""Opening a project's repository on its forge."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from opfarm_api.ci.forges.gitee import GitCode, Gitee
from opfarm_api.ci.forges.github import GitHub
from opfarm_api.ci.forges.gitlab import GitLab
from opfarm_api.ci.forges.kinds import ForgeKind
from opfarm_api.ci.forges.repository import Repository
from opfarm_api.ci.forges.rest import Rest
from opfarm_models.messages.forges import ForgeSettings

_REPOSITORIES: dict[ForgeKind, type[Repository]] = {
    ForgeKind.GITHUB: GitHub,
    ForgeKind.GITLAB: GitLab,
    ForgeKind.GITEE: Gitee,
    ForgeKind.GITCODE: GitCode,
}


@contextmanager
def connect(
    forge: ForgeSettings, token: str, before_call: Callable[[], object]
) -> Iterator[Repository]:
    kind = _REPOSITORIES[ForgeKind(forge.kind)]
    with closing(Rest(forge.api_url or kind.PUBLIC_API, token, before_call)) as rest:
        yield kind(rest, forge.path)
