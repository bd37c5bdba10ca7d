"""`opfarm trace`."""

import os
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from opfarm_cli import trace_files
from opfarm_cli.exits import CommandError, Exit
from opfarm_cli.tracing import programs
from opfarm_cli.tracing.tallies import traces_of
from opfarm_models.messages.traces import Trace
from opfarm_ops.catalog import CatalogError, load_catalog
from opfarm_runner.tracing.call_log import errors_in, recordings_in

app = typer.Typer()

_NO_CALLS = (
    "made no op call of Paddle or torch, so {output} was not written. A Python that is started with"
    " -I, -E or -S, or with a PYTHONPATH that replaces the one it was given, is not traced"
)


@app.command(context_settings={"allow_interspersed_args": False})
def trace(
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="Such as `python train.py`.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", dir_okay=False, help="Write the case ids here.")
    ],
) -> None:
    """Run a Paddle or torch program, and write its op calls as cases for `opfarm run --cases`.

    Exit status: the program's, or 2 if it succeeded without any op call.
    """
    if not os.access(output if output.exists() else output.resolve().parent, os.W_OK):
        raise CommandError(f"cannot write {output}: check that its folder exists", Exit.USAGE)
    try:
        catalog = load_catalog()
    except CatalogError as error:
        raise CommandError(str(error), Exit.USAGE) from None
    with (
        tempfile.TemporaryDirectory(prefix="opfarm-trace-", ignore_cleanup_errors=True) as folder,
        programs.running(command, Path(folder)) as program,
    ):
        status = program.wait()
        traces = traces_of(recordings_in(Path(folder)), catalog, errors_in(Path(folder)))
        if traces:
            _write(output, "".join(map(trace_files.text_of, traces)))
    if not traces:
        _tell(f"{command[0]} {programs.ending_of(status)} and {_NO_CALLS.format(output=output)}")
        programs.end_with(status or Exit.USAGE)
    for each in traces:
        _tell(f"{output}: {_summary(each)}")
    if status:
        _tell(f"{command[0]} {programs.ending_of(status)}; the trace has its calls until then")
    programs.end_with(status)


def _write(output: Path, text: str) -> None:
    """A write that fails leaves the old file whole."""
    if output.exists() and not output.is_file():  # It is a pipe or a device.
        output.write_text(text, "utf-8")
        return
    partial = output.resolve().with_name(f".opfarm-trace-{os.getpid()}")
    try:
        partial.write_text(text, "utf-8")
        partial.replace(output.resolve())
    finally:
        partial.unlink(missing_ok=True)


def _summary(trace: Trace) -> str:
    others = sum(each.count for each in trace.unexpressed)
    expressed = f"{trace.total - others:,} of {trace.total:,} {trace.runtime} calls"
    rest = f"; its last lines list the other {others:,}" * bool(others)
    return f"{len(trace.calls):,} cases express {expressed}{rest}"


def _tell(message: str) -> None:
    """Standard output is the program's."""
    print(f"opfarm: {message}", file=sys.stderr)
