"""Showing what a job would do."""

from opfarm_cli.terminal import say, table
from opfarm_models.messages.dry_runs import DryRun, PlannedPlace
from opfarm_models.messages.formatting import counted

_MOST_OPS = 30
_MOST_FILES = 10
_MINUTE = 60


def show(plan: DryRun, *, as_json: bool) -> None:
    if as_json:
        print(plan.model_dump_json(indent=2))
        return
    if plan.ops:
        rows = ([op.op, f"{op.cells:,}", f"{op.cases:,}", "; ".join(op.why)] for op in plan.ops)
        table(["op", "cells", "cases", "why"], list(rows)[:_MOST_OPS])
        more = len(plan.ops) - _MOST_OPS
        say(f"and {counted(more, 'more op')}, which --json lists\n" if more > 0 else "")
    if plan.places:
        header = ["device model", "devices", "runtime", "environment", "what", "time"]
        table(header, map(_row, plan.places))
        say()
    for text in plan.left_out:
        say(f"left out: {text}")
    for note in plan.notes:
        say(f"note: {note}")
    say(_summary(plan), "bold")


def _row(place: PlannedPlace) -> list[object]:
    what = "not known yet"
    if place.files:
        more = ", ..." * (len(place.files) > _MOST_FILES)
        what = f"{counted(len(place.files), 'file')}: {', '.join(place.files[:_MOST_FILES])}{more}"
    elif place.cells:
        what = f"{_size(place.cases, place.cells)} ({', '.join(place.modes)})"
    time = "no history" if place.seconds is None else _duration(place.seconds)
    return [place.device_model, len(place.devices), place.runtime, place.environment, what, time]


def _summary(plan: DryRun) -> str:
    cells, cases = (sum(getattr(p, name) for p in plan.places) for name in ("cells", "cases"))
    size = f"It would run {'about ' * (not plan.is_counted)}{_size(cases, cells)}. " * bool(cells)
    time = "History can't tell how long it would take."
    if plan.seconds is not None:
        time = f"It would take {_duration(plan.seconds)}, if nothing waits, builds or fails."
    return f"{size}{time} Nothing was submitted."


def _size(cases: int, cells: int) -> str:
    return f"{counted(cases, 'case')} in {counted(cells, 'cell')}"


def _duration(seconds: float) -> str:
    if seconds < 1:
        return "under 1 s"
    return (
        f"about {seconds:.0f} s" if seconds < 2 * _MINUTE else f"about {seconds / _MINUTE:.0f} min"
    )
