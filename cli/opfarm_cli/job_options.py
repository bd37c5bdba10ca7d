"""The options that `run`, `explore` and `time` share, and submitting the job that they describe."""

import re
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from opfarm_cli import job_watch
from opfarm_cli.client import Client
from opfarm_cli.connection import connect
from opfarm_cli.exits import CommandError, Exit
from opfarm_cli.options import spec_from
from opfarm_cli.settings_files import accuracy_file, naming_lines
from opfarm_cli.sockets import interrupt_on_sigterm
from opfarm_models.messages.builds import Artifact, BuildSpec
from opfarm_models.messages.dry_runs import DryRun
from opfarm_models.messages.jobs import JobSpec, JobView
from opfarm_models.messages.own_ops import OpsFile
from opfarm_ops.modes import MODES

WHAT, GATE, _BUILD = "What to run (repeat, or use commas)", "Gate and history", "Build"


def option(panel: str, text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=False)


Many = list[str] | None
Ops = Annotated[Many, typer.Argument(metavar="OP...", help="Names, aliases or globs.")]
EveryOp = Annotated[bool, option(WHAT, "Run every op of the catalog.", "--all")]
Cases = Annotated[Many, typer.Option("--case", metavar="ID", help="Run only this case.")]
OpsFiles = Annotated[
    Many, option(_BUILD, "Add the ops of this file, and run them if none is named.")
]
Runtimes = Annotated[Many, option(WHAT, "paddle, paddle-lite, torch, onnxruntime.")]
Devices = Annotated[Many, option(WHAT, "A kind (npu), a model or a device's id.")]
Environments = Annotated[Many, option(WHAT, "A name from a worker's --python.")]
DTypes = Annotated[Many, option(WHAT, "Such as float16, fp16 or half.")]
Modes = Annotated[Many, option(WHAT, f"{', '.join(MODES)}.")]
Checks = Annotated[Many, option(WHAT, "forward, gradient.")]
Classes = Annotated[Many, option(WHAT, "ordinary, edge, special.", "--class")]
Level = Annotated[str | None, option(WHAT, "smoke, standard (default), thorough.")]
Seed = Annotated[int | None, option(WHAT, "For the random inputs. Default: 0.")]
Flags = Annotated[
    Many, typer.Option("--flag", metavar="NAME=VALUE", help="Set a flag of the framework.")
]
Project = Annotated[str | None, option(GATE, "The project. Default: default.")]
Commit = Annotated[str | None, option(GATE, "The commit to record with the results.")]
Branch = Annotated[str | None, option(GATE, "The branch whose history the results join.")]
CommittedAt = Annotated[str | None, option(GATE, "The commit's time, which orders the history.")]
PullRequest = Annotated[int | None, option(GATE, "Its number. The results then join no branch.")]
FailOn = Annotated[
    Many, option(GATE, "What fails the job. Default: crash, timeout, fail, fallback.")
]
BlockOn = Annotated[str | None, option(GATE, "Whose failures fail the job: any or device.")]
Accuracy = Annotated[str | None, option(GATE, "strict, cann, or a file of tolerances.")]
Requirements = Annotated[Many, option(_BUILD, "Install a package, such as paddlepaddle==3.0.0.")]
Wheels = Annotated[Many, option(_BUILD, "Upload and install these files.")]
BuildCommit = Annotated[
    str | None, option(_BUILD, "Build this commit of the project, and test it.")
]
Indexes = Annotated[Many, option(_BUILD, "A package index that the project allows.")]
Isolated = Annotated[bool, option(_BUILD, "Install without the host's packages.", "--isolated")]
Priority = Annotated[int | None, typer.Option(help="-100 to 100; higher runs first.")]
Wait = Annotated[bool, typer.Option("--wait", help="Queue until a device can run it.")]
Detach = Annotated[bool, typer.Option("--detach", help="Print the job's id and end.")]
IsDryRun = Annotated[bool, typer.Option("--dry-run", help="Say what would run, and run nothing.")]
Callback = Annotated[str | None, typer.Option(help="A URL to tell when the job ends.")]
IdempotencyKey = Annotated[str | None, typer.Option(help="A key used again gives its earlier job.")]

# The field of a job that each of these options fills. Any other has its field's name.
_LISTS = {
    "runtime": "runtimes",
    "device": "devices",
    "environment": "environments",
    "dtype": "dtypes",
    "mode": "modes",
    "check": "checks",
    "classes": "classes",
    "fail_on": "fail_on",
}


class BuildOptions:
    """The build that a command's options name, if any."""

    def __init__(self, options: Mapping[str, Any], more_wheels: Sequence[str]) -> None:
        self._wheels = _files([*(options["wheel"] or []), *more_wheels], "--wheel")
        commit = options["build_commit"]
        if commit is not None and not commit.strip():
            problem = "--build-commit is empty, so the host's own code would be tested"
            raise CommandError(problem, Exit.USAGE)
        # Only what was given is set, since a rerun keeps the rest of its job's build.
        given = {"requirements": options["requirement"], "indexes": options["index"]}
        on_base = False if options["isolated"] else None
        self._spec = spec_from(BuildSpec, {**given, "commit": commit, "on_base": on_base})

    def spec(self, send: Callable[[Path], Artifact]) -> BuildSpec | None:
        if self._wheels:
            self._spec.wheels = list(map(send, self._wheels))
        return None if self._spec == BuildSpec() else self._spec


class JobRequest:
    """`options` are a command's, by their names. `fields` are further ones of the job."""

    def __init__(self, options: Mapping[str, Any], **fields: Any) -> None:
        self._options = options
        # The shell turns `--wheel dist/*.whl` into one value and some more arguments.
        arguments, build_commit = options["ops"] or [], options["build_commit"]
        more_wheels = [each for each in arguments if each.endswith(".whl")]
        self._build = BuildOptions(options, more_wheels)
        self._ops_files = _files(options["ops_file"] or [], "--ops-file")
        if odd := [path for path in self._ops_files if path.suffix not in (".py", ".so")]:
            raise CommandError(f"--ops-file: {odd[0]} is no .py or .so file", Exit.USAGE)
        if ids := [each for each in arguments if re.match(r"\w+:\w+.*\(", each)]:
            raise CommandError(f"{ids[0][:200]} is a case; name it with --case", Exit.USAGE)
        names = split([each for each in arguments if each not in more_wheels])
        fields |= {field: split(options[name]) for name, field in _LISTS.items()}
        fields["ops"] = ["*"] if options["every_op"] else names
        fields["flags"] = _flags(options["flags"] or []) or None
        fields["commit"] = options["commit"] or build_commit
        self._table = accuracy_file(options["accuracy"])
        with naming_lines(self._table):
            settings = self._table.settings if self._table else {}
            self.spec = spec_from(JobSpec, {**options, **fields, **settings})
        reports = (options[name] and Path(options[name]) for name in ("junit", "csv", "markdown"))
        self.outputs = job_watch.Outputs(options["as_json"], *reports)
        if options["detach"] and self.outputs != job_watch.Outputs(options["as_json"]):
            problem = "--detach writes no report; `opfarm job show --follow` can"
            raise CommandError(problem, Exit.USAGE)

    @contextmanager
    def connect(self) -> Iterator[Client]:
        interrupt_on_sigterm()
        spec = self.spec
        traced_from = [] if spec.cases else sorted({trace.runtime for trace in spec.traces})
        worker_flags = [f"--runtime={name}" for name in spec.runtimes or traced_from]
        with connect(worker_flags, may_start=not self._options["detach"]) as client:
            yield client

    def dry_run(self, client: Client) -> DryRun:
        self.spec.ops_files = list(map(OpsFile.of, self._ops_files))
        self.spec.build = self._build.spec(Artifact.of)
        with naming_lines(self._table):
            return client.send(DryRun, "POST", "/jobs/dry-run", self.spec)

    def submit(self, client: Client) -> JobView:
        """With `--detach`, this ends the command."""
        self.spec.ops_files = [client.upload_as(OpsFile, path) for path in self._ops_files]
        self.spec.build = self._build.spec(client.upload)
        key = self._options["idempotency_key"] or str(uuid.uuid4())
        with naming_lines(self._table):
            job = client.send(JobView, "POST", "/jobs", self.spec, key)
        if self._options["detach"]:
            print(job.model_dump_json(indent=2) if self.outputs.as_json else job.id)
            raise typer.Exit
        return job


def split(values: Many) -> list[str]:
    return [part for value in values or [] for part in re.split("[,，]", value) if part.strip()]


def _flags(texts: list[str]) -> dict[str, str]:
    flags: dict[str, str] = {}
    for text in filter(str.strip, texts):
        name, equals, value = (part.strip() for part in text.partition("="))
        if not equals:
            raise CommandError(f"--flag {name} needs a value, as in {name}=1", Exit.USAGE)
        if flags.setdefault(name, value) != value:
            raise CommandError(f"--flag {name} is given twice, with two values", Exit.USAGE)
    return flags


def _files(names: list[str], option_name: str) -> list[Path]:
    paths = [Path(name).expanduser() for name in names]
    if missing := [path for path in paths if not path.is_file()]:
        raise CommandError(f"{option_name}: there is no file {missing[0]}", Exit.USAGE)
    return paths
