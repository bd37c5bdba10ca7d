"""What a timing job's measurements add up to. These are pure functions."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from opfarm_models.messages.accuracy import Standard
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.jobs import Conclusion, JobSpec
from opfarm_models.messages.timings import Speed, TimingTotals, TimingView, TraceTime, duration
from opfarm_models.messages.traces import Trace
from opfarm_ops.vocabulary import WRONG, Verdict

_NO_KERNEL = (Verdict.UNSUPPORTED, Verdict.FALLBACK)


def conclude(spec: JobSpec, timings: Sequence[TimingView]) -> tuple[Conclusion, str]:
    if wrong := [each for each in timings if _blocks(spec, each)]:
        first = wrong[0]
        problem = f"{_first_of(wrong)} did not pass, and so was not timed: {first.remark}"
        return Conclusion.FAILURE, f"{problem}\n{_command('run', spec, first)}"
    if slower := _with_speed(timings, Speed.SLOWER):
        return Conclusion.FAILURE, _slowdown(spec, slower)
    if errors := [each for each in timings if each.verdict is Verdict.ERROR]:
        return Conclusion.ERROR, f"the farm could not time {_first_of(errors)}: {errors[0].reason}"
    unknown = _with_speed(timings, Speed.UNKNOWN)
    if doubtful := [each for each in unknown if each.baseline_verdict not in _NO_KERNEL]:
        why = doubtful[0].comparison and doubtful[0].comparison.reason
        return Conclusion.ERROR, f"it is unknown whether {_first_of(doubtful)} is slower: {why}"
    if not any(each.seconds for each in timings):
        why = f"; {_first_of(timings)}: {timings[0].reason}" if timings else ""
        return Conclusion.ERROR, f"nothing was timed{why}"
    new = f"{counted(len(unknown), 'case')} had no kernel in the baseline's build to compare with"
    return Conclusion.SUCCESS, new if unknown else ""


def _blocks(spec: JobSpec, timing: TimingView) -> bool:
    """A wrong answer does whatever the baseline gave."""
    is_new = timing.verdict in spec.fail_on and timing.verdict is not timing.baseline_verdict
    is_lost = timing.verdict is Verdict.UNSUPPORTED and timing.baseline_verdict is Verdict.PASS
    return timing.verdict in WRONG or is_new or is_lost


def _with_speed(timings: Sequence[TimingView], speed: Speed) -> list[TimingView]:
    return [each for each in timings if each.comparison and each.comparison.speed is speed]


def _first_of(timings: Sequence[TimingView]) -> str:
    more = f" (and {counted(len(timings) - 1, 'more case')})" if len(timings) > 1 else ""
    return f"{timings[0].subject} with {timings[0].place}{more}"


def _slowdown(spec: JobSpec, slower: list[TimingView]) -> str:
    slower.sort(key=lambda each: (each.comparison and each.comparison.ratio) or 0, reverse=True)
    worst, comparison = slower[0], slower[0].comparison
    assert comparison
    assert spec.timing
    times = f"{duration(worst.seconds)} against {duration(comparison.baseline_seconds)}"
    problem = (
        f"{_first_of(slower)} is {comparison.ratio:.2f}x slower than in job {worst.baseline_job}"
    )
    options = ["--baseline", str(worst.baseline_job), "--threshold", f"{spec.timing.threshold:g}"]
    return f"{problem}: {times}\n{_command('time', spec, worst, options)}"


def _command(name: str, spec: JobSpec, timing: TimingView, options: Sequence[str] = ()) -> str:
    words = ["opfarm", name, "--case", timing.case, "--project", spec.project, *options]
    words += ["--runtime", timing.runtime, "--mode", timing.mode, "--device", timing.device_model]
    words += ["--environment", timing.environment] * (timing.environment != "default")
    words += [word for flag in spec.flags.items() for word in ("--flag", "=".join(flag))]
    words += ["--accuracy", Standard.CANN] * (spec.accuracy is Standard.CANN)
    if build := spec.build:
        words += [word for wheel in build.wheels for word in ("--wheel", wheel.name)]
        words += [word for each in build.requirements for word in ("--requirement", each)]
        words += [word for index in build.indexes for word in ("--index", index)]
        words += ["--build-commit", build.commit] if build.commit else []
        words += ["--isolated"] * (not build.on_base)
    return f"To run it again: {shlex.join(words)}"


def totals(timings: Sequence[TimingView], traces: Sequence[Trace]) -> TimingTotals:
    timed = sum(each.seconds is not None for each in timings)
    wrong = sum(each.verdict in WRONG for each in timings)
    speeds = Counter(each.comparison.speed for each in timings if each.comparison)
    return TimingTotals(
        timed=timed,
        wrong=wrong,
        not_timed=len(timings) - timed - wrong,
        speeds={speed: speeds[speed] for speed in Speed if speed in speeds},
        traces=[each for trace in traces for each in _weighted(trace, timings)],
    )


def _weighted(trace: Trace, timings: Sequence[TimingView]) -> Iterator[TraceTime]:
    counts = {call.case: call.count for call in trace.calls}
    by_place = defaultdict(list)
    for each in timings:
        if each.case in counts and each.seconds:
            before = each.comparison and each.comparison.baseline_seconds
            by_place[each.place].append((counts[each.case], each.seconds, before or 0))
    for place, rows in by_place.items():
        has_baseline = all(before for *_, before in rows)
        yield TraceTime(
            trace=trace.name,
            place=place,
            seconds=sum(count * seconds for count, seconds, _ in rows),
            calls=trace.total,
            timed_calls=sum(count for count, *_ in rows),
            baseline_seconds=sum(n * before for n, _, before in rows) if has_baseline else None,
        )
