"""Showing results: a table of ops by dtypes, the gaps between modes, and the conclusion."""

from collections import defaultdict
from collections.abc import Iterable

from rich.text import Text

from opfarm_cli.terminal import plain, say, table
from opfarm_models.messages.jobs import JobView
from opfarm_models.messages.results import MatrixEntry, ModeGap
from opfarm_ops.vocabulary import Verdict, in_dtype_order

_STYLES = {
    Verdict.PASS: "green",
    Verdict.UNSUPPORTED: "dim",
    Verdict.FALLBACK: "yellow",
    Verdict.FLAKY: "yellow",
    Verdict.ERROR: "magenta",
}
_SIGNS = {"-": "-: unsupported.", "": "Blank: not run."}


def style_of(verdict: Verdict) -> str:
    return _STYLES.get(verdict, "bold red")


def styled(verdict: Verdict) -> Text:
    return plain(verdict, style_of(verdict))


def show_matrix(entries: Iterable[MatrixEntry]) -> None:
    """A table for each place. A square has the worst verdict of its modes, checks and variants."""
    places: dict[str, dict[tuple[str, str], list[Verdict]]] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        place = f"{entry.runtime} on {entry.device.model} ({entry.environment}, {entry.source})"
        places[place.replace(" (default, farm)", "")][entry.op, entry.dtype].append(entry.verdict)
    signs: set[str] = set()
    for place, squares in sorted(places.items()):
        ops = sorted({op for op, _ in squares})
        dtypes = in_dtype_order(dtype for _, dtype in squares)
        rows = {op: [_square(squares[op, dtype]) for dtype in dtypes] for op in ops}
        signs |= {square.plain for row in rows.values() for square in row}
        say(place, "bold")
        table(["op", *dtypes], ([op, *row] for op, row in rows.items()))
        say()
    if legend := [meaning for sign, meaning in _SIGNS.items() if sign in signs]:
        say(f"{' '.join(legend)}\n", "dim")


def _square(verdicts: list[Verdict]) -> Text:
    if not verdicts:
        return Text()
    worst = Verdict.of_cell(verdicts)
    return plain("-", "dim") if worst is Verdict.UNSUPPORTED else styled(worst)


def show_gaps(gaps: Iterable[ModeGap]) -> None:
    dtypes: dict[str, dict[str, None]] = defaultdict(dict)
    for gap in gaps:
        modes = f"runs in {', '.join(gap.runs_in)}, but not in {', '.join(gap.refused_in)}"
        dtypes[f"{gap.op} {gap.check} on {gap.device_model} {modes}"][gap.dtype] = None
    if dtypes:
        say("Gaps between modes", "bold")
        for what, names in sorted(dtypes.items()):
            say(f"  {what}: {', '.join(names)}")
        say()


def show_conclusion(job: JobView) -> None:
    for note in job.notes:
        say(f"note: {note}")
    say(job.totals)
    # The lines after the first are a log or a command, which must be fit to copy.
    summary, _, details = job.reason.partition("\n")
    reason = f" ({summary.removesuffix(':')})" if summary else ""
    say(f"Job {job.id}: {job.conclusion or job.state}{reason}", "bold")
    if details:
        say(details)
