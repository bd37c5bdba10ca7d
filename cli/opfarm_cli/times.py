"""Showing kernel times: a job's, and those of a branch."""

from collections import defaultdict
from collections.abc import Sequence

from rich.text import Text

from opfarm_cli.client import Client
from opfarm_cli.terminal import plain, say, table
from opfarm_models.messages.jobs import JobView
from opfarm_models.messages.timings import Speed, TimingView, duration
from opfarm_ops.vocabulary import WRONG

_STYLES = {Speed.SLOWER: "bold red", Speed.UNKNOWN: "magenta", Speed.FASTER: "green"}
_FIGURES = ("time", "median", "rate", "vs CPU")


def of_job(client: Client, job: JobView) -> list[TimingView]:
    return list(client.items(TimingView, f"/jobs/{job.id}/timings")) if job.timing else []


def show(timings: Sequence[TimingView]) -> None:
    """A table for each place."""
    places = defaultdict(list)
    for timing in sorted(timings, key=lambda each: (each.place, each.op)):
        places[timing.place].append(timing)
    for place, some in places.items():
        say(place, "bold")
        table(("case", *_FIGURES, ""), ((t.subject, *_figures(t), _remark(t)) for t in some))
        say()
    if any(each.seconds and each.device_kind != "cpu" and not each.cpu_ratio for each in timings):
        say("`vs CPU` is blank until the same case is timed with --device cpu.\n", "dim")


def show_history(timings: Sequence[TimingView]) -> None:
    """A table for each case and place."""
    lines = defaultdict(list)
    for timing in timings:
        lines[f"{timing.case} with {timing.place}, project {timing.project}"].append(timing)
    for line, some in sorted(lines.items()):
        say(line, "bold")
        rows = ((t.ran_at, t.job, (t.commit or "")[:10], *_figures(t), _remark(t)) for t in some)
        table(("ran at", "job", "commit", *_FIGURES, ""), rows)
        say()
    if not lines:
        say("Nothing of that has been timed on this branch; see `opfarm time`.")


def _figures(timing: TimingView) -> tuple[str, ...]:
    return duration(timing.seconds), duration(timing.median_seconds), timing.rate, timing.versus_cpu


def _remark(timing: TimingView) -> Text:
    style = _STYLES.get(timing.comparison.speed, "") if timing.comparison else ""
    return plain(timing.remark, "bold red" if timing.verdict in WRONG else style)
