"""Run ops with no server, and print what failed: python -m benchmarks.sweep add unary --quick"""

import argparse
import resource
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.local import local_backend, run_cells
from opfarm_models.messages.reports import CellReport, Failure, Preview
from opfarm_ops.catalog import load_catalog
from opfarm_ops.declaration import Op
from opfarm_ops.planning import cells_of, is_asked_for
from opfarm_ops.vocabulary import KERNEL_FAULTS, CaseClass, CellSpec, Check, DType, Level, Verdict
from opfarm_workers.execution import Backend, HostFaultError

_LINE_CHARS = 260


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    try:
        ops = _chosen_ops(options.ops)
    except ValueError as error:
        parser.error(str(error))
    started, reports = time.monotonic(), list[CellReport]()
    for runtime in options.runtime or ["paddle"]:
        with local_backend(runtime, options.device, options.python, quick=options.quick) as backend:
            try:
                reports += [report for op in ops for report in _sweep(op, backend, options)]
            except HostFaultError as error:
                parser.exit(3, f"{error}\n")
    print(f"\n{_tally(reports)}\n{_costs(time.monotonic() - started)}")
    return int(any(report.verdict in {*KERNEL_FAULTS, Verdict.ERROR} for report in reports))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    add = parser.add_argument
    add("ops", nargs="*", metavar="OP|FAMILY", help="default: the whole catalog")
    add("--runtime", action="append", help="default: paddle; like each filter, it may be repeated")
    add("--mode", action="append")
    add("--dtype", action="append", type=DType.parse)
    add("--check", action="append", type=Check, choices=list(Check))
    add("--class", action="append", type=CaseClass, choices=list(CaseClass), dest="classes")
    add("--level", type=Level, choices=list(Level), default=Level.STANDARD)
    add("--seed", type=int, default=0)
    add("--device", default="cpu", metavar="KIND")
    add("--python", default=sys.executable, help="the interpreter that has the runtime")
    add("--quick", action="store_true", help="neither confirm nor shrink failures")
    add("--brief", action="store_true", help="one line for each cause")
    add("--every-cell", action="store_true", help="show a cause in each cell, not only the first")
    add("--reasons", action="store_true", help="say why cells are unsupported or fall back")
    add("--script", action="store_true", help="print the script of each failure shown")
    add("--save", type=Path, metavar="DIR", help="write those scripts there")
    return parser


def _chosen_ops(names: Sequence[str]) -> list[Op]:
    catalog = load_catalog()
    chosen: list[Op] = []
    for name in names:
        family = [op for op in catalog.ops.values() if op.family == name]
        chosen += family or [catalog.resolve(name)]
    return list(dict.fromkeys(chosen or catalog.ops.values()))


def _sweep(op: Op, backend: Backend, options: argparse.Namespace) -> list[CellReport]:
    modes = backend.describe().modes
    cells = cells_of(op, backend.runtime, modes)
    cells = [cell for cell in cells if _is_chosen(op, backend.runtime, cell, options)]
    if not cells:
        return []
    started, classes = time.monotonic(), options.classes or list(CaseClass)
    reports = run_cells(cells, backend, options.level, options.seed, classes)
    print(
        f"== {op.name} on {backend.runtime}: {_tally(reports)}; {time.monotonic() - started:.1f} s"
    )
    _print_reasons(reports, options.reasons)
    _print_failures(reports, backend.runtime, options)
    sys.stdout.flush()
    return [report.model_copy(update={"failures": []}) for report in reports]


def _is_chosen(op: Op, runtime: str, cell: CellSpec, options: argparse.Namespace) -> bool:
    is_borrowed = op.borrows_spelling(runtime, cell.mode)
    filters = options.level, options.mode or (), options.dtype or (), is_borrowed
    return is_asked_for(cell.mode, cell.dtype, *filters) and cell.check in (options.check or Check)


def _tally(reports: Sequence[CellReport]) -> str:
    cells = Counter(report.verdict for report in reports)
    verdicts = ", ".join(f"{cells[verdict]} {verdict}" for verdict in Verdict if cells[verdict])
    cases = sum(len(report.case_ids) for report in reports)
    passed = (report for report in reports if report.verdict is Verdict.PASS)
    worst = max((report.worst_error or 0 for report in passed), default=0)
    return f"{len(reports)} cells ({verdicts}), {cases} cases, worst pass {worst:.2f} of budget"


def _costs(seconds: float) -> str:
    ours, theirs = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return (
        f"{seconds:.1f} s; CPU {ours.ru_utime + ours.ru_stime:.1f} s judging, "
        f"{theirs.ru_utime + theirs.ru_stime:.1f} s in runners; "
        f"peak {ours.ru_maxrss // 1024} MB judging, {theirs.ru_maxrss // 1024} MB in a runner"
    )


def _print_reasons(reports: Iterable[CellReport], every: bool) -> None:
    by_reason = defaultdict(list)
    for report in reports:
        if report.reason and (every or Verdict.ERROR in report.counts):
            by_reason[report.reason.splitlines()[0][:_LINE_CHARS]].append(report)
    for reason, alike in list(by_reason.items())[: None if every else 5]:
        print(f"  {reason}\n    in {_cell_names(alike)}")


def _print_failures(reports: list[CellReport], runtime: str, options: argparse.Namespace) -> None:
    groups = defaultdict(list)
    for report in reports:
        for failure in report.failures:
            cell = _cell_names([report]) if options.every_cell else report.check
            groups[cell, failure.verdict, failure.cause].append((report, failure))
    for number, alike in enumerate(groups.values()):
        report, failure = min(alike, key=lambda pair: list(CaseClass).index(pair[1].case_class))
        cases = sum(len(each.case_ids) for _, each in alike)
        cells = _cell_names(each for each, _ in alike)
        print(f"  {failure.verdict.upper()} [{failure.case_class}] {failure.cause}", end="")
        print(f": {cases} cases in {cells}")
        if not options.brief:
            print("\n".join(f"      {line[:_LINE_CHARS]}" for line in _details(report, failure)))
        if options.script:
            print(failure.script)
        if options.save:
            options.save.mkdir(parents=True, exist_ok=True)
            (options.save / f"{runtime}_{report.op}_{number}.py").write_text(failure.script)


def _cell_names(reports: Iterable[CellReport]) -> str:
    dtypes = defaultdict(list)
    for report in reports:
        where = report.mode + " grad" * (report.check is Check.GRADIENT)
        dtypes[where].append(">".join(filter(None, (report.dtype, report.variant))))
    names = "; ".join(f"{where} {','.join(some)}" for where, some in dtypes.items())
    return names[:_LINE_CHARS]


def _details(report: CellReport, failure: Failure) -> list[str]:
    def shown(label: str, previews: list[Preview]) -> list[str]:
        return [f"{label}{one.name} {one.dtype}{one.shape} = {one.values}" for one in previews]

    return [
        f"{failure.case_id}  ({report.mode}{'' if failure.confirmed else ', unconfirmed'})",
        *(f"after {case_id}" for case_id in failure.depends_on[:4]),
        failure.call,
        failure.summary,
        *shown("", failure.inputs),
        *shown("right ", failure.expected[:2]),
        *shown("got   ", failure.got[:2]),
    ]


if __name__ == "__main__":
    sys.exit(main())
