"""The tables. Importing this package registers them all."""

from opfarm_models.tables import (
    bisections,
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
    "bisections",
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
