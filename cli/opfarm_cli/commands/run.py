"""`opfarm run`."""

import re
import uuid
from pathlib import Path
from typing import Annotated, Any

import typer

from opfarm_cli import job_watch
from opfarm_cli.connection import connect
from opfarm_cli.exits import CommandError, Exit
from opfarm_cli.job_watch import Outputs
from opfarm_cli.options import AsJson, CsvFile, JunitFile, MarkdownFile, spec_from
from opfarm_cli.settings_files import accuracy_file, naming_lines
from opfarm_cli.sockets import interrupt_on_sigterm
from opfarm_models.messages.builds import BuildSpec
from opfarm_models.messages.jobs import JobSpec, JobView
from opfarm_ops.modes import MODES

app = typer.Typer()

_WHAT, _GATE, _BUILD = "What to run (repeat, or use commas)", "Gate and history", "Build"


def _option(panel: str, text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=False)


Many = list[str] | None


@app.command()
def run(
    context: typer.Context,
    ops: Annotated[Many, typer.Argument(metavar="OP...", help="Names, aliases or globs.")] = None,
    every_op: Annotated[bool, _option(_WHAT, "The whole catalog.", "--all")] = False,
    suite: Annotated[str | None, _option(_WHAT, "The project's own tests, at --commit.")] = None,
    file: Annotated[Many, _option(_WHAT, "Only these files of the suite.")] = None,
    runtime: Annotated[Many, _option(_WHAT, "paddle, paddle-lite, torch, onnxruntime.")] = None,
    device: Annotated[Many, _option(_WHAT, "A kind (npu), a model or a device's id.")] = None,
    environment: Annotated[Many, _option(_WHAT, "A name from a worker's --python.")] = None,
    dtype: Annotated[Many, _option(_WHAT, "Such as float16, fp16 or half.")] = None,
    mode: Annotated[Many, _option(_WHAT, f"{', '.join(MODES)}.")] = None,
    check: Annotated[Many, _option(_WHAT, "forward, gradient.")] = None,
    classes: Annotated[Many, _option(_WHAT, "ordinary, edge, special.", "--class")] = None,
    level: Annotated[str | None, _option(_WHAT, "smoke, standard (default), thorough.")] = None,
    seed: Annotated[int | None, _option(_WHAT, "For the random inputs. Default: 0.")] = None,
    large: Annotated[bool, _option(_WHAT, "Also past 2^31 elements.", "--large")] = False,
    project: Annotated[str | None, _option(_GATE, "Default: default.")] = None,
    branch: Annotated[str | None, _option(_GATE, "The history that the results join.")] = None,
    commit: Annotated[str | None, _option(_GATE, "Recorded with the results.")] = None,
    committed_at: Annotated[str | None, _option(_GATE, "Its time, to order the branch by.")] = None,
    pull_request: Annotated[int | None, _option(_GATE, "Keeps them out of the branch's.")] = None,
    baseline: Annotated[str | None, _option(_GATE, "A branch or a job: fail only on new.")] = None,
    fail_on: Annotated[Many, _option(_GATE, "Default: crash, timeout, fail, fallback.")] = None,
    block_on: Annotated[str | None, _option(_GATE, "Whose failures block: any, device.")] = None,
    accuracy: Annotated[str | None, _option(_GATE, "strict, cann or a table's file.")] = None,
    require: Annotated[Many, _option(_GATE, "Cells that must pass, as rsqrt:fp16.")] = None,
    requirement: Annotated[Many, _option(_BUILD, "Install this, as paddlepaddle==3.0.0.")] = None,
    wheel: Annotated[Many, _option(_BUILD, "Upload and install these files.")] = None,
    build_commit: Annotated[str | None, _option(_BUILD, "Build the project at this.")] = None,
    index: Annotated[Many, _option(_BUILD, "A package index that the project allows.")] = None,
    isolated: Annotated[
        bool, _option(_BUILD, "Not over the host's packages.", "--isolated")
    ] = False,
    priority: Annotated[int | None, typer.Option(help="-100 to 100; higher runs first.")] = None,
    wait: Annotated[bool, typer.Option("--wait", help="Queue until a device can run it.")] = False,
    detach: Annotated[bool, typer.Option("--detach", help="Print the job's id and end.")] = False,
    callback: Annotated[str | None, typer.Option(help="A URL to tell when it ends.")] = None,
    idempotency_key: Annotated[str | None, typer.Option(help="A repeat gets the same job.")] = None,
    as_json: AsJson = False,
    junit: JunitFile = None,
    csv: CsvFile = None,
    markdown: MarkdownFile = None,
) -> None:
    """Test ops on the farm at OPFARM_URL, or on this machine.

    Exit status: 0 success, 1 failure, 2 bad usage, 3 error.
    """
    # The shell turns `--wheel dist/*.whl` into one value and some more arguments.
    wheels = _files([*(wheel or []), *(op for op in ops or [] if op.endswith(".whl"))])
    names = ["*"] if every_op else _split([op for op in ops or [] if not op.endswith(".whl")])
    if not (names or suite):
        raise CommandError("name the ops to test, as in `opfarm run rsqrt`, or --all", Exit.USAGE)
    if build_commit is not None and not build_commit.strip():
        raise CommandError(
            "--build-commit is empty, so the host's own code would be tested", Exit.USAGE
        )
    fields = {
        "ops": names,
        "files": file,
        "runtimes": _split(runtime),
        "devices": _split(device),
        "environments": _split(environment),
        "dtypes": _split(dtype),
        "modes": _split(mode),
        "checks": _split(check),
        "classes": _split(classes),
        "commit": commit or build_commit,
        "fail_on": _split(fail_on),
    }
    if table := accuracy_file(accuracy):
        fields |= table.settings
    with naming_lines(table):
        spec = spec_from(JobSpec, context.params | fields)
    build = BuildSpec(
        requirements=requirement or [],
        commit=build_commit,
        indexes=index or [],
        on_base=not isolated,
    )
    if detach and (junit or csv or markdown):
        raise CommandError("--detach writes no report; `opfarm job show --follow` can", Exit.USAGE)
    interrupt_on_sigterm()
    worker_flags = [f"--runtime={name}" for name in spec.runtimes]
    with connect(worker_flags, may_start=not detach) as client, naming_lines(table):
        build.wheels = [client.upload(path) for path in wheels]
        if build != BuildSpec():
            spec.build = build
        job = client.send(JobView, "POST", "/jobs", spec, idempotency_key or str(uuid.uuid4()))
        if detach:
            print(job.model_dump_json(indent=2) if as_json else job.id)
            return
        raise typer.Exit(job_watch.follow(client, job, Outputs(as_json, junit, csv, markdown)))


def _split(values: Many) -> list[str]:
    return [part for value in values or [] for part in re.split("[,，]", value) if part.strip()]


def _files(names: list[str]) -> list[Path]:
    paths = [Path(name).expanduser() for name in names]
    if missing := [path for path in paths if not path.is_file()]:
        raise CommandError(f"--wheel: there is no file {missing[0]}", Exit.USAGE)
    return paths
