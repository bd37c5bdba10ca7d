"""Every variable and every setting of a project, from the descriptions of their fields."""

import json
from collections.abc import Iterator

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from opfarm_api.core.settings import Settings
from opfarm_cli.connection import ClientSettings
from opfarm_models.messages.builds import BuildSpec
from opfarm_models.messages.forges import ForgeSettings, PathRule
from opfarm_models.messages.jobs import JobTemplate
from opfarm_models.messages.projects import Nightly, ProjectSettings
from opfarm_models.messages.suites import FileFlags, NamingRule, Suite
from opfarm_workers.execution.limits import LimitSettings
from opfarm_workers.settings import WorkerSettings

# Each section's models, with what stands before the names of their fields.
SECTIONS: dict[str, dict[type[BaseModel], str]] = {
    "The command": {ClientSettings: "OPFARM_"},
    "The server": {Settings: "OPFARM_"},
    "A worker": {WorkerSettings: "OPFARM_", LimitSettings: "OPFARM_"},
    "A project": {ProjectSettings: "", Nightly: "nightly."},
    "A project's forge": {ForgeSettings: "forge.", PathRule: "forge.rules[]."},
    "A project's job": {JobTemplate: "job.", BuildSpec: "job.build."},
    "A project's suites": {
        Suite: "suites.NAME.",
        FileFlags: "suites.NAME.file_flags[].",
        NamingRule: "naming[].",
    },
}


def describe() -> Iterator[str]:
    for title, models in SECTIONS.items():
        yield f"## {title}\n"
        for model, prefix in models.items():
            for name, field in model.model_fields.items():
                setting = prefix + (name.upper() if prefix.isupper() else name)
                yield f"- `{setting}`: {field.description}.{_default(field)}"
        yield ""


def _default(field: FieldInfo) -> str:
    """One that depends on the host is told in the description."""
    if field.is_required():
        return " Required."
    is_plain = not field.default_factory and not isinstance(field.default, BaseModel)
    if not is_plain or field.default in (None, [], {}):
        return ""
    return f" Default: `{json.dumps(field.default)}`."
