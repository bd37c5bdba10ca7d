"""`opfarm doctor`."""

import traceback
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opfarm_cli.exits import Exit
from opfarm_cli.options import Chips, DataDir, HostName, Pythons, RunAs, Runtimes, ShareChips
from opfarm_workers.errors import SetupError
from opfarm_workers.settings import WorkerSettings

if TYPE_CHECKING:
    from opfarm_workers.doctor.checks import DeviceReport, DoctorReport

app = typer.Typer()

_COLOURS = {"healthy": "green", "busy": "yellow"}


@app.command()
def doctor(
    context: typer.Context,
    python: Pythons = None,
    runtime: Runtimes = None,
    chips: Chips = None,
    share_chips: ShareChips = None,
    host_name: HostName = None,
    data_dir: DataDir = None,
    run_as: RunAs = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    report_file: Annotated[
        Path | None,
        typer.Option(
            "--report",
            metavar="FILE",
            readable=False,
            help="Also write what a bug report needs to this file, with secrets masked.",
        ),
    ] = None,
) -> None:
    """Tell what this host can run and, for what it can't, the cause and the fix."""
    from opfarm_workers.doctor.checks import examine

    settings = WorkerSettings.from_flags(**context.params)
    report = _examine_and_write(settings, report_file) if report_file else examine(settings)
    typer.echo(report.model_dump_json(indent=2) if as_json else "\n".join(_lines(report)))
    if report_file:
        typer.echo(f"Wrote {report_file}. Read it before you share it.", err=True)
    if report.failed:
        raise typer.Exit(Exit.FAILURE)


def _examine_and_write(settings: WorkerSettings, file: Path) -> "DoctorReport":
    from opfarm_workers.doctor.bug_report import require_writable, write_report
    from opfarm_workers.doctor.checks import examine

    require_writable(file)
    try:
        report = examine(settings)
    except Exception as error:  # That is when a report is needed most.
        said = str(error) if isinstance(error, SetupError) else traceback.format_exc()
        write_report(file, settings, said)
        raise
    write_report(file, settings, report)
    return report


def _lines(report: "DoctorReport") -> Iterator[str]:
    yield _heading("Environments")
    for environment in report.environments:
        yield f"  {environment.name}: Python {environment.version}, {environment.python}"
    yield _heading("\nDevices")
    for device in report.devices:
        yield from _device_lines(device)
    yield from _problem_lines(report)


def _device_lines(device: "DeviceReport") -> Iterator[str]:
    health = typer.style(device.health, fg=_COLOURS.get(device.health, "red"))
    yield f"  {device.id}  {device.model}  {health}  {device.reason}".rstrip()
    for found in device.runtimes:
        versions = ", ".join(f"{name} {version}" for name, version in found.versions.items())
        yield f"    {found.runtime} in {found.environment}: {', '.join(found.modes)} ({versions})"


def _problem_lines(report: "DoctorReport") -> Iterator[str]:
    """Sixteen chips with one problem are shown as one problem."""
    places = defaultdict[tuple[str, str, str], list[str]](list)
    for problem in report.problems:
        places[problem.subject, problem.cause, problem.fix] = []
    for device in report.devices:
        for problem in device.problems:
            places[problem.subject, problem.cause, problem.fix].append(device.id.partition(":")[2])
    yield _heading("\nProblems" if places else "\nNo problems found.")
    for (subject, cause, fix), devices in places.items():
        where = f" on {', '.join(devices)}" if devices not in ([], [subject]) else ""
        yield f"  {subject}{where}: {cause}".replace("\n", "\n    ")
        yield f"    fix: {fix}"


def _heading(text: str) -> str:
    return typer.style(text, bold=True)
