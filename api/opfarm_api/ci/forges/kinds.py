"""The forges that a project may name."""

from enum import StrEnum


class ForgeKind(StrEnum):
    GITHUB = "github"
    GITLAB = "gitlab"
    GITEE = "gitee"
    GITCODE = "gitcode"
