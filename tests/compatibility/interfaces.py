"""What this tree offers to programs: its routes, commands, settings and exit statuses."""

import os
import re
import runpy
import socket
import sys
import tempfile
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

from pydantic import TypeAdapter
from pydantic_settings import BaseSettings
from typer.core import TyperArgument, TyperCommand, TyperGroup

from tests.compatibility.sample_farm import serving
from tests.support.api import ADMIN_TOKEN
from tests.support.farm import opfarm
from tests.support.scripted import ONE_CELL, scripted_farm
from tests.support.services import free_port

_PACKAGES_WITH_SETTINGS = ("opfarm_api", "opfarm_cli", "opfarm_workers")
_PROSE = ("title", "description", "summary", "tags", "operationId")


def openapi():
    with tempfile.TemporaryDirectory() as folder, scripted_farm(Path(folder)) as api:
        return api.http.get("/openapi.json").json()


def without_prose(part):
    """Of a schema or an OpenAPI document. A field that is named `summary` stays."""
    if isinstance(part, list):
        return [without_prose(item) for item in part]
    if not isinstance(part, dict):
        return part
    return {
        key: value if key == "default" else without_prose(value)
        for key, value in part.items()
        if key not in _PROSE or isinstance(value, dict)
    }


def commands(*words):
    """Each command's arguments and options, as the schema of an object."""
    command, context = _command_that_helps(words)
    fields, required, position = {}, [], 0
    for parameter in command.get_params(context):
        names = [*parameter.opts, *parameter.secondary_opts]
        if isinstance(parameter, TyperArgument):
            position += 1
            names = [f"argument {position}"]
        fields |= dict.fromkeys(names, _schema_of(parameter))
        if parameter.envvar:
            fields[f"${parameter.envvar} for {names[0]}"] = {}
        required += names[:1] if parameter.required else []
    schema = {"type": "object", "properties": fields, "required": required}
    found = {" ".join(["opfarm", *words]): schema}
    for name in command.list_commands(context) if isinstance(command, TyperGroup) else []:
        found |= commands(*words, name)
    return found


def _command_that_helps(words):
    """Asking for help finds a command as a user does, however the CLI is put together."""
    with (
        mock.patch.object(TyperCommand, "format_help", autospec=True) as of_command,
        mock.patch.object(TyperGroup, "format_help", autospec=True) as of_group,
        mock.patch.object(sys, "argv", ["opfarm", *words, "--help"]),
        Path(os.devnull).open("w") as nowhere,
        mock.patch.multiple(sys, stdout=nowhere, stderr=nowhere),
        suppress(SystemExit),
    ):
        runpy.run_module("opfarm_cli", run_name="__main__")
    return (of_command.call_args or of_group.call_args).args[:2]


def _schema_of(parameter):
    schema = without_prose(TypeAdapter(parameter.type_descriptor.annotation).json_schema())
    facts = {"minimum": parameter.min, "maximum": parameter.max, "default": parameter.default}
    return schema | {name: value for name, value in facts.items() if value is not None}


def settings():
    """The variables that each package reads, as the schema of an object."""
    return {package: _settings_of(package) for package in _PACKAGES_WITH_SETTINGS}


def _settings_of(package):
    fields, required, definitions = {}, [], {}
    for model in _settings_models(package):
        schema = without_prose(model.model_json_schema())
        definitions |= schema.get("$defs", {})
        for name, field in model.model_fields.items():
            variable = f"{model.model_config['env_prefix']}{name}".upper()
            fields[variable] = schema["properties"][name]
            required += [variable] if field.is_required() else []
            if field.default_factory:
                fields[variable]["default"] = _default_anywhere(field.default_factory)
    return {"type": "object", "properties": fields, "required": required, "$defs": definitions}


def _settings_models(package):
    folder = Path(find_spec(package).origin).parent
    for file in sorted(folder.rglob("*.py")):
        if "Settings)" in file.read_text("utf-8"):
            module = import_module(".".join(file.relative_to(folder.parent).with_suffix("").parts))
            for value in vars(module).values():
                is_model = isinstance(value, type) and BaseSettings in value.__mro__
                if is_model and value.__module__ == module.__name__:
                    yield value


def _default_anywhere(factory):
    with mock.patch.dict(os.environ, XDG_DATA_HOME="/$XDG_DATA_HOME"):
        value = factory()
    if value == socket.gethostname():
        return "$HOSTNAME"
    return str(value) if isinstance(value, Path) else value


def variables():
    """Each documented variable that the source spells out, such as those a build command gets."""
    root = Path(find_spec("opfarm_cli").origin).parents[2]

    def found(pattern, files):
        texts = (file.read_text("utf-8") for file in root.glob(files))
        return {name for text in texts for name in re.findall(pattern, text)}

    in_source = found(r'"(OPFARM_[A-Z_]+)"', "*/opfarm_*/**/*.py")
    return sorted(in_source & found(r"OPFARM_[A-Z_]+", "docs/**/*.md"))


def exit_statuses():
    port = free_port()
    with (
        tempfile.TemporaryDirectory() as folder,
        scripted_farm(Path(folder), private=True) as api,
        serving(api, port),
    ):
        farm = {"OPFARM_URL": f"http://127.0.0.1:{port}", "OPFARM_DATA_DIR": folder}

        def status(*arguments, token=ADMIN_TOKEN):
            return opfarm(*arguments, env=os.environ | farm | {"OPFARM_TOKEN": token}).returncode

        def status_after(job):
            return status("job", "show", job["id"], "--follow")

        device = api.device()
        return {
            "a job succeeds": status_after(device.run()),
            "a job fails": status_after(device.run({"a": "fail"})),
            "a job ends in an error": status_after(device.run(dict.fromkeys("abc", "error"))),
            "a job is cancelled": status_after(
                api.post(f"/jobs/{api.submit('add', **ONE_CELL)}/cancel")
            ),
            "a job is submitted and left": status("run", "add", "--detach"),
            "an option is unknown": status("run", "--no-such-option"),
            "an op is unknown": status("run", "no_such_op"),
            "a job is unknown": status("job", "show", 999),
            "the token is wrong": status("job", "list", token="a-wrong-token"),
        }
