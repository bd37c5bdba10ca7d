"""Showing what to fix first, and each kernel's verdict."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from rich.text import Text

from opfarm_cli.terminal import plain, say, table
from opfarm_cli.verdicts import style_of, styled
from opfarm_models.causes import TOP, Cause, rest_of
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.results import KernelVerdict
from opfarm_ops.vocabulary import in_dtype_order

_OTHERS_NAMED = 4
_NAME_CHARS = 50
_LEGEND = """\
Whose: the device's is right on the CPU; the framework's is wrong there too; ? is not known.
How bad: critical crashes or hangs; major is wrong on ordinary inputs, minor only on unusual ones.\
"""
_REPRO = "`opfarm repro FAILURE` prints a script that shows the bug."


def show_details(causes: Iterable[Cause]) -> None:
    for cause in causes:
        result, failure = cause.first.result, cause.first.failure
        remarks = [
            cause.first.change,
            result.fixes,
            result.is_known and f"known failure {result.known_failure}",
            failure and f"{failure.case_class} input",
        ]
        remark = ", ".join(str(remark) for remark in remarks if remark)
        title = f"{cause.first.verdict.upper()} {result.label}" + (f" [{remark}]" if remark else "")
        say(title, style_of(cause.first.verdict))
        for line in result.lines_of(failure) if failure else result.reason.splitlines():
            say(f"  {line}")
        others = {each.result.id: each.result for each in cause.findings}
        if names := [f"{each.op} {each.within_op}" for each in others.values() if each != result]:
            shown = ", ".join(names[:_OTHERS_NAMED] + ["..."] * (len(names) > _OTHERS_NAMED))
            say(f"  also in {counted(len(names), 'cell')}: {shown}")
        say()


def show_ranking(causes: Sequence[Cause], job_id: int, *, whole: bool = False) -> None:
    if not causes:
        return
    shown = causes if whole else causes[:TOP]
    say("What to fix first", "bold")
    places = {_place(cause) for cause in shown}
    header = ["", "kernel", "what goes wrong", "whose", "how bad", "reach", "failure", ""]
    table(header, (_row(at, cause, len(places) > 1) for at, cause in enumerate(shown, 1)))
    if not whole and (rest := rest_of(causes)):
        say(f"{rest} `opfarm job causes {job_id}` lists them all.")
    if any(cause.failures for cause in shown):
        say(_LEGEND, "dim")
    if any(cause.failures and cause.first.result.has_scripts for cause in shown):
        say(_REPRO, "dim")
    say()


def _place(cause: Cause) -> str:
    return f"{cause.first.result.runtime} on {cause.first.result.device.model}"


def _row(number: int, cause: Cause, names_place: bool) -> list[object]:
    first, name = cause.first, cause.name
    if name.startswith("raises"):  # The cause has its numbers blanked out.
        name = first.summary.removeprefix("a valid call ")
    name = name if len(name) <= _NAME_CHARS else f"{name[: _NAME_CHARS - 3]}..."
    remarks = [first.change, first.result.is_known and "known", names_place and _place(cause)]
    return [
        number,
        cause.subject,
        plain(name, style_of(first.verdict)),
        cause.blame or "?" * bool(first.failure),
        cause.extent.severity,
        cause.extent.reach,
        first.failure and first.failure.id,
        ", ".join(str(remark) for remark in remarks if remark),
    ]


def show_kernels(verdicts: Iterable[KernelVerdict]) -> None:
    """A table of kernels by dtypes for each place, and then the kernels that no case reached."""
    places: dict[str, list[KernelVerdict]] = defaultdict(list)
    for each in verdicts:
        place = f"{each.runtime} on {each.device.model} ({each.environment})"
        places[place.removesuffix(" (default)")].append(each)
    for place, found in places.items():
        reached = {each.kernel for each in found if not each.is_untested}
        squares = {(e.kernel, e.dtype): _square(e) for e in found if e.kernel in reached}
        dtypes = in_dtype_order(dtype for _, dtype in squares)
        say(place, "bold")
        rows = ([name, *(squares.get((name, d)) for d in dtypes)] for name in sorted(reached))
        table(["kernel", *dtypes], rows)
        if untested := sorted({each.kernel for each in found} - reached):
            say(f"Untested in every dtype: {', '.join(untested)}")
        if registered := [each for each in found if each.registered]:
            ran = sum(not each.is_untested for each in registered)
            say(f"Cases reached {ran:,} of {len(registered):,} registered kernels and dtypes.")
        say()


def _square(kernel: KernelVerdict) -> Text:
    if kernel.verdict:
        return styled(kernel.verdict)
    return plain("untested", "dim") if kernel.is_untested else plain("unknown", "yellow")
