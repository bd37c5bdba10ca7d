"""`opfarm doctor`."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from opfarm_cli.exits import Exit
from opfarm_cli.options import Chips, DataDir, HostName, Pythons, RunAs, Runtimes, ShareChips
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
) -> None:
    """Tell what this host can run and, for what it can't, the cause and the fix."""
    from opfarm_workers.doctor.checks import examine

    report = examine(WorkerSettings.from_flags(**context.params))
    typer.echo(report.model_dump_json(indent=2) if as_json else "\n".join(_lines(report)))
    if not any(device.runtimes for device in report.devices):
        raise typer.Exit(Exit.FAILURE)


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
        yield f"  {subject}{where}: {cause}\n    fix: {fix}"


def _heading(text: str) -> str:
    return typer.style(text, bold=True)
