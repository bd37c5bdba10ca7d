"""`opfarm doctor`."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from opfarm_cli.commands.worker import (
    Chips,
    DataDir,
    HostName,
    Pythons,
    RunAs,
    Runtimes,
    ShareChips,
    explaining_setup,
)
from opfarm_cli.exits import Exit
from opfarm_workers.settings import WorkerSettings

if TYPE_CHECKING:
    from opfarm_workers.doctor.checks import DeviceFinding, DoctorReport

app = typer.Typer()

_COLOURS = {"healthy": "green", "busy": "yellow"}


@app.command()
def doctor(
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
    with explaining_setup():
        from opfarm_workers.doctor.checks import examine

        findings = examine(
            WorkerSettings.from_flags(
                python=python,
                runtime=runtime,
                chips=chips,
                share_chips=share_chips,
                host_name=host_name,
                data_dir=data_dir,
                run_as=run_as,
            )
        )
    typer.echo(findings.model_dump_json(indent=2) if as_json else "\n".join(_lines(findings)))
    if not any(device.runtimes for device in findings.devices):
        raise typer.Exit(Exit.FAILURE)


def _lines(findings: "DoctorReport") -> Iterator[str]:
    yield _heading("Environments")
    for environment in findings.environments:
        yield f"  {environment.name}: Python {environment.version}, {environment.python}"
    yield _heading("\nDevices")
    for device in findings.devices:
        yield from _device_lines(device)
    yield from _problem_lines(findings)


def _device_lines(device: "DeviceFinding") -> Iterator[str]:
    health = typer.style(device.health, fg=_COLOURS.get(device.health, "red"))
    yield f"  {device.id}  {device.model}  {health}  {device.reason}".rstrip()
    for found in device.runtimes:
        versions = ", ".join(f"{name} {version}" for name, version in found.versions.items())
        yield f"    {found.runtime} in {found.environment}: {', '.join(found.modes)} ({versions})"


def _problem_lines(findings: "DoctorReport") -> Iterator[str]:
    """Sixteen chips with one problem are shown as one problem."""
    places = defaultdict[tuple[str, str, str], list[str]](list)
    for problem in findings.problems:
        places[problem.subject, problem.cause, problem.fix] = []
    for device in findings.devices:
        for problem in device.problems:
            places[problem.subject, problem.cause, problem.fix].append(device.id.partition(":")[2])
    yield _heading("\nProblems" if places else "\nNo problems found.")
    for (subject, cause, fix), devices in places.items():
        where = f" on {', '.join(devices)}" if devices not in ([], [subject]) else ""
        yield f"  {subject}{where}: {cause}\n    fix: {fix}"


def _heading(text: str) -> str:
    return typer.style(text, bold=True)
