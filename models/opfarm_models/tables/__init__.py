"""The tables. Importing this package registers them all."""

from opfarm_models.tables import builds, devices, jobs, projects, results, tokens

__all__ = ["builds", "devices", "jobs", "projects", "results", "tokens"]
