"""The tables. Importing this package registers them all."""

from opfarm_models.tables import (
    builds,
    devices,
    imports,
    jobs,
    outbound,
    overviews,
    projects,
    queues,
    results,
    timings,
    tokens,
    triggers,
)

__all__ = [
    "builds",
    "devices",
    "imports",
    "jobs",
    "outbound",
    "overviews",
    "projects",
    "queues",
    "results",
    "timings",
    "tokens",
    "triggers",
]
