"""What the server spends on a report, and on ending a job. Both hold SQLite's write lock.

A figure is the server's CPU time. `reports` compares the median report in the last tenth of a job
with that in the first tenth.
"""

import statistics
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count, cycle

from benchmarks.speed.rows import Row, medians, shown
from benchmarks.speed.scripted_jobs import CASES_IN_A_CELL, Jobs, Json, case_id, scripted_jobs
from opfarm_ops.catalog import load_catalog
from opfarm_ops.planning import cells_of

_CELLS = 2000
_KNOWN_FAILURES = 500
_SUITE_FILES, _TESTS_IN_A_FILE = 200, 50
# It holds only for the machine of docs/explanation/performance.md. It is a tenth of what commit
# 523ef9d, which reads every test whole, takes there.
_MOST_SECONDS_A_TEST = 0.000118
_ROUNDS = 3
_PROJECTS = ("none", "known")
_MAIN = {"branch": "main"}
_PULL_REQUEST = {"branch": "topic", "pull_request": 1, "baseline": "main"}


def known_failures() -> Iterator[Row]:
    """Two projects have the same results. A quarter of the cells fail, and some lack a kernel."""
    ops, cells = _ops_with_cells(_CELLS)
    failing = cells[::4][:_KNOWN_FAILURES]
    faults = {_key(cell): _all_cases(cell, "unsupported") for cell in cells[1::5]}
    faults |= {_key(cell): {case_id(cell, n): "fail" for n in (3, 11)} for cell in failing}
    commits = count()
    with scripted_jobs() as jobs:

        def ending(project: str, spec: Json, _round: int = 0) -> float:
            where = {"project": project, "commit": f"{next(commits):07x}"}
            seconds = jobs.run_cases(ops, lambda c: faults.get(_key(c), {}), **spec, **where)
            return seconds[-1]

        # The first job, which only warms up, limits each entry to the failures that it finds.
        _add_known_failures(jobs, "known", failing)
        for name, spec in (("on a branch", _MAIN), ("of a pull request", _PULL_REQUEST)):
            times = medians(_ROUNDS, **{each: partial(ending, each, spec) for each in _PROJECTS})
            results = jobs.api.results(jobs.last["id"], verdict="fail")
            if sum(bool(result["known_failure"]) for result in results) != len(failing):
                raise RuntimeError("the known failures did not excuse every failing cell")
            ratio = times["known"] / times["none"]
            yield Row(
                f"ending {sum(jobs.last['counts'].values()):,} cells {name}",
                f"{shown(times['known'])} with {len(failing)} known, {shown(times['none'])} with 0",
                f"{ratio:.2f}x",
                "1.3x",
                ratio <= 1.3,
            )


def _ops_with_cells(wanted: int) -> tuple[list[str], list[Json]]:
    ops: list[str] = []
    cells: list[Json] = []
    for name, op in load_catalog().ops.items():
        if len(cells) < wanted and (own := list(cells_of(op, "paddle", ["eager", "static"]))):
            ops.append(name)
            cells += map(vars, own)
    return ops, cells


def _key(cell: Json) -> tuple[str, ...]:
    return cell["op"], cell["variant"], cell["dtype"], cell["mode"], cell["check"]


def _all_cases(cell: Json, verdict: str) -> dict[str, str]:
    return {case_id(cell, number): verdict for number in range(CASES_IN_A_CELL)}


def _add_known_failures(jobs: Jobs, project: str, failing: Sequence[Json]) -> None:
    """One for each failing cell, in the ways that people write them. Many match other cells too."""
    forms = [
        ("op={op},dtype={dtype},mode={mode},check={check}", "*"),
        ("{op}:{dtype}", "*"),
        ("op={op},check={check},device=scripted", "*wrong values*"),
        ("op={op}*,dtype={dtype}", "*"),
        ("op={op},dtype=*,mode={mode},device=Script*", "fail: *"),
    ]
    for cell, (pattern, cause) in zip(failing, cycle(forms)):
        entry = {"pattern": pattern.format(**cell), "cause": cause, "reason": "a benchmark"}
        jobs.api.post("/known-failures", {"project": project, **entry})


def suite_ending() -> Iterator[Row]:
    files = _suite()
    tests = sum(map(len, files.values()))
    with scripted_jobs() as jobs:
        jobs.run_suite(files, commit="aaaaaaa", **_MAIN)
        times = medians(
            _ROUNDS, end=lambda n: jobs.run_suite(files, commit=f"b{n:06}", **_PULL_REQUEST)[-1]
        )
        if jobs.last["changes"] != {"still": _SUITE_FILES // 2}:
            raise RuntimeError(f"the pull request was misjudged: {jobs.last['changes']}")
    each = times["end"] / tests
    yield Row(
        "ending a suite's pull request",
        f"{tests:,} tests in {shown(times['end'])}",
        f"{each * 1000:.3f} ms each",
        f"{_MOST_SECONDS_A_TEST * 1000:.3f} ms",
        each <= _MOST_SECONDS_A_TEST,
    )


def _suite() -> dict[str, dict[str, str]]:
    """Of every 100 tests, one fails and six are skipped."""

    def verdict(file: int, test: int) -> str:
        if test == 0 and file % 2:
            return "fail"
        return "unsupported" if test % 20 == 7 else "pass"

    return {
        f"ut/test_{op}_op.py": {
            f"TestFP{16 << test % 2}::test_{test}": verdict(file, test)
            for test in range(_TESTS_IN_A_FILE)
        }
        for file, op in enumerate(list(load_catalog().ops)[:_SUITE_FILES])
    }


def reports() -> Iterator[Row]:
    """Each job is the first of its kind, so the project's cells grow with it."""
    with scripted_jobs() as jobs:
        seconds = jobs.run_cases(["*"], lambda _: {}, **_MAIN)
        yield _growth("cases", seconds, jobs.last)
        yield _growth("a suite", jobs.run_suite(_suite(), commit="aaaaaaa", **_MAIN), jobs.last)


def _growth(name: str, seconds: Sequence[float], job: Json) -> Row:
    """The very last report ends the job, and is left out."""
    tenth = len(seconds) // 10
    first, last = statistics.median(seconds[:tenth]), statistics.median(seconds[-tenth - 1 : -1])
    return Row(
        f"a report of {name}, in {sum(job['counts'].values()):,} cells",
        f"{last * 1000:.1f} ms at the end, {first * 1000:.1f} ms at the start",
        f"{last / first:.2f}x",
        "1.2x",
        last <= 1.2 * first,
    )
