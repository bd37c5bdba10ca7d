"""The tables. Importing this package registers them all."""

from opfarm_models.tables import (
    builds,
    devices,
    jobs,
    outbound,
    overviews,
    projects,
    queues,
    results,
    tokens,
    triggers,
)

__all__ = [
    "builds",
    "devices",
    "jobs",
    "outbound",
    "overviews",
    "projects",
    "queues",
    "results",
    "tokens",
    "triggers",
]
