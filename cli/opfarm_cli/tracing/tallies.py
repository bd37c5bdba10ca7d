"""Adds up the recordings of a program's processes into one trace for each runtime."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from opfarm_cli import trace_files
from opfarm_cli.tracing.expressing import Translator, text_of_call
from opfarm_cli.tracing.mixed_precision import parts_if_mixed
from opfarm_cli.tracing.readings import NotExpressedError
from opfarm_models.messages.traces import (
    MAX_TRACED_CALLS,
    MAX_UNEXPRESSED_CALLS,
    Trace,
    TracedCall,
    UnexpressedCall,
)
from opfarm_ops.catalog import Catalog
from opfarm_runner.tracing.call_log import Recording
from opfarm_runner.tracing.records import CountedCall

# A file may hold the traces of two runtimes, and their unexpressed calls too.
_MOST_ID_CHARS = trace_files.MAX_BYTES // 4


@dataclass
class Tally:
    cases: Counter[str] = field(default_factory=Counter)
    unexpressed: Counter[tuple[str, str]] = field(default_factory=Counter)

    def add(self, other: "Tally") -> None:
        self.cases.update(other.cases)
        self.unexpressed.update(other.unexpressed)


def traces_of(
    recordings: Iterable[Recording], catalog: Catalog, errors: Sequence[str] = ()
) -> list[Trace]:
    """`errors` are those that kept some calls from being recorded."""
    calls: dict[tuple[str, str], list[CountedCall]] = {}
    for each in recordings:
        calls.setdefault((each.runtime, each.version), []).extend(each.calls)
    traces = []
    for (runtime, version), counted in sorted(calls.items()):
        tally = tally_of(counted, Translator(catalog, runtime, version))
        for error in errors:
            tally.unexpressed["an unknown number of calls", f"the recorder met {error}"] += 1
        traces.append(_trace(tally, runtime, version))
    return [each for each in traces if each.total]


def tally_of(calls: Iterable[CountedCall], translator: Translator) -> Tally:
    tally = Tally()
    for each in calls:
        try:
            tally.add(_tally_of_call(each, translator) if each.forward else Tally())
        except Exception as error:  # One odd call must not lose the trace of a long run.
            call, reason = each.function.names[0], f"opfarm could not read it: {error!r}"
            tally.unexpressed[call, reason] += each.forward + each.backward
    return tally


def _tally_of_call(counted: CountedCall, translator: Translator) -> Tally:
    """A function that the catalog lacks may be made of calls that it has."""
    if mixed := parts_if_mixed(counted):
        return tally_of(mixed, translator)
    whole = _tally_as_one_call(counted, translator)
    if not (whole.unexpressed and counted.inner) or counted.call.trouble:
        return whole
    parts = tally_of(counted.inner, translator)
    is_better = not parts.unexpressed or (parts.cases and not translator.knows(counted.function))
    return parts if is_better else whole


def _tally_as_one_call(counted: CountedCall, translator: Translator) -> Tally:
    tally, text = Tally(), text_of_call(counted.function, counted.call)
    try:
        found = translator.forward(counted.function, counted.call)
    except NotExpressedError as error:
        tally.unexpressed[text, str(error)] += counted.forward
        if counted.backward:
            tally.unexpressed[f"the backward of {text}", str(error)] += counted.backward
        return tally
    for each in found:
        tally.cases[each.case.id] += counted.forward
        if counted.backward and (each.wrt or each is found[-1]):
            try:
                tally.cases[translator.backward(each).id] += counted.backward
            except NotExpressedError as error:
                tally.unexpressed[f"the backward of {text}", str(error)] += counted.backward
    return tally


def _trace(tally: Tally, runtime: str, version: str) -> Trace:
    """The most frequent calls come first. Those that a file has no room for are counted."""
    calls, chars, left = list[TracedCall](), 0, 0
    for case, count in tally.cases.most_common():
        chars += len(case)
        if len(calls) < MAX_TRACED_CALLS and chars <= _MOST_ID_CHARS:
            calls.append(TracedCall(case=case, count=count))
        else:
            left += count
    others = tally.unexpressed.most_common()
    kept, unlisted = others[: MAX_UNEXPRESSED_CALLS - 2], others[MAX_UNEXPRESSED_CALLS - 2 :]
    kept += [
        (("the rarest cases", f"a trace has room for {len(calls):,} of these cases"), left),
        (("the rarest calls", "the list of these is full"), sum(count for _, count in unlisted)),
    ]
    unexpressed = [
        UnexpressedCall(call=call, count=count, reason=reason)
        for (call, reason), count in kept
        if count
    ]
    return Trace(
        name=runtime, runtime=runtime, version=version, calls=calls, unexpressed=unexpressed
    )
