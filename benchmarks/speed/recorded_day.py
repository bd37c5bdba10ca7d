"""One day of a farm, recorded as a server records it: pull requests, and a nightly run.

No kernel runs. The shares are those of Paddle's whole catalog at `standard`, which
docs/explanation/proof.md gives.
"""

import random
from collections.abc import Iterator, Sequence
from functools import cache

from sqlalchemy.orm import Session

from opfarm_api.gate.review import Review
from opfarm_api.jobs import phases
from opfarm_models.messages.jobs import DEFAULT_PROJECT, JobSpec
from opfarm_models.messages.kernels import Blame, Kernel, KernelCount
from opfarm_models.messages.reports import Attempt, CellReport, Failure, Preview, Symptom
from opfarm_models.queries import result_writer
from opfarm_models.queries.cases import load_lists
from opfarm_models.queries.results import not_passed
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job, Purpose, Shard
from opfarm_models.tables.results import Result
from opfarm_ops.catalog import load_catalog
from opfarm_ops.modes import MODES
from opfarm_ops.planning import cells_of, estimate_cases
from opfarm_ops.vocabulary import CaseClass, CellSpec, Check, Level, Verdict

_PULL_REQUESTS = 20
_MODES = [name for name, mode in MODES.items() if not mode.compiles and name != "graph"]
_SHARED_KERNELS = ("full", "scale", "cast", "add", "multiply", "sum", "reshape", "transpose")
# Of ops, those that have cells in the modes that decompose.
_DECOMPOSED = 0.18
# Of an op's dtypes, those that have no kernel.
_UNSUPPORTED = 0.27
# An op may have a bug of each cause. It shows in some dtypes and checks, and there in most modes.
_CAUSES = ("wrong values", "imprecise values", "NaN where a number is right", "raises ValueError")
_HAS_BUG, _BUG_REACHES, _BUG_SHOWS = 0.2, 0.32, 0.8
_BUG_VERDICTS = {Verdict.FAIL: 90, Verdict.CRASH: 7, Verdict.FLAKY: 3}
_CHIPS = 2


def record(session: Session) -> None:
    ops = list(load_catalog().ops)
    for number, op in enumerate(random.Random(0).sample(ops, _PULL_REQUESTS), start=1):
        _record_job(session, JobSpec(ops=[op], branch=f"topic-{number}", pull_request=number), [op])
    _record_job(session, JobSpec(ops=["*"], branch="main"), ops)


def record_one_op(session: Session, number: int) -> None:
    """One more job on the main line, as after a merge."""
    op = random.Random(number).choice(list(load_catalog().ops))
    _record_job(session, JobSpec(ops=[op], branch="main"), [op])


def _record_job(session: Session, spec: JobSpec, ops: Sequence[str]) -> None:
    where = spec.model_dump(include={"branch", "pull_request"})
    job = Job(project=DEFAULT_PROJECT, spec=spec, submitter="benchmark", started_at=now(), **where)
    session.add(job)
    session.flush()
    for chip in range(_CHIPS):
        reports = [_report(cell) for op in ops[chip::_CHIPS] for cell in _cells(op)]
        result_writer.record(session, job, _origin(chip), reports, now())
    notable = not_passed(session, job.id)
    load_lists(session, notable)
    for result in notable:
        _check_on_another_chip(session, result)
    review = Review(session, job)
    review.finish(list(map(review.assess, notable)), [])
    phases.conclude_by_review(session, job, review)


def _check_on_another_chip(session: Session, result: Result) -> None:
    failures = [group.summary for group in result.failures]
    runs = {f.case_id: [Symptom(verdict=f.verdict, cause=f.cause)] * 3 for f in failures}
    if runs:
        other = next(o for o in map(_origin, range(_CHIPS)) if o.chip != result.setup.chip)
        result_writer.add_attempts(session, result, Shard(purpose=Purpose.CHIP_CHECK), other, runs)


@cache
def _origin(number: int) -> result_writer.Origin:
    chip = f"npu{number}"
    return result_writer.Origin(
        *("paddle", "default", "npu", "simulated", f"host:{chip}", f"host/{chip}", "host"),
        versions={"paddle": "3.3.1", "python": "3.11", "numpy": "2.3"},
        kernels={op.name: list(map(str, op.dtypes)) for op in load_catalog().ops.values()},
    )


def _rng(*subject: object) -> random.Random:
    """A cell keeps its verdict for good, so the search for its last pass is as long as can be."""
    return random.Random(repr(subject))


def _cells(op: str) -> list[CellSpec]:
    is_decomposed = _rng(op, "decomposed").random() < _DECOMPOSED
    modes = [name for name in _MODES if is_decomposed or not MODES[name].only_if_decomposed]
    return cells_of(load_catalog().ops[op], "paddle", modes)


def _report(cell: CellSpec) -> CellReport:
    rng, count = _rng(cell), estimate_cases(cell, Level.STANDARD)
    cases = [f"{cell.op}:{cell.dtype}(x=normal[{n},33], axis=-1)" for n in range(count)]
    report = CellReport(**vars(cell), case_ids=cases, seconds=rng.random())
    if _rng(cell.op, cell.dtype).random() < _UNSUPPORTED:
        report.not_passed = dict.fromkeys(cases, Verdict.UNSUPPORTED)
        report.reason = f"no_kernel: no kernel `{cell.op}` for {cell.dtype}"
        return report
    kernels = _kernels(cell)
    report.failures = list(_failures(cell, cases, kernels))
    for failure in report.failures:
        symptom = Symptom(verdict=failure.verdict, cause=failure.cause, error=40, wrong=1)
        report.not_passed |= dict.fromkeys(failure.case_ids, failure.verdict)
        report.symptoms |= {case: [symptom] for case in failure.case_ids}
        report.failing_classes = [CaseClass.ORDINARY]
    passed = count - len(report.not_passed)
    report.kernels = sorted(kernel.name for kernel in kernels)
    report.kernel_counts = [KernelCount(kernel=kernel, passed=passed) for kernel in kernels]
    report.worst_error = rng.random()
    return report


def _kernels(cell: CellSpec) -> list[Kernel]:
    rng = _rng(cell.op, "kernels")
    names = {cell.op, *rng.sample(_SHARED_KERNELS, rng.randrange(3))}
    if cell.check is Check.GRADIENT:
        names |= {f"{name}_grad" for name in names}
    return [Kernel(name=name, dtype=cell.dtype) for name in sorted(names)]


def _failures(cell: CellSpec, cases: list[str], kernels: list[Kernel]) -> Iterator[Failure]:
    preview = [Preview(name="x", dtype=cell.dtype, shape=[3], values="[0.5, -1.25, 2.0]")]
    for at, cause in enumerate(_CAUSES):
        bug, own = _rng(cell.op, cause), cases[at :: len(_CAUSES)][:4]
        if (
            own
            and bug.random() < _HAS_BUG
            and _rng(cell.op, cause, cell.dtype, cell.check).random() < _BUG_REACHES
            and _rng(cell, cause).random() < _BUG_SHOWS
        ):
            [verdict] = bug.choices(list(_BUG_VERDICTS), list(_BUG_VERDICTS.values()))
            yield Failure(
                verdict=verdict,
                cause=cause,
                summary="out[2] is 0, not 2 (40 times its budget); 1 of 3 elements wrong",
                case_id=own[0],
                case_ids=own,
                confirmed=verdict is not Verdict.FLAKY,
                attempts=[Attempt(device="host:npu0", how="alone", verdict=verdict)] * 6,
                call=f"paddle.{cell.op}(x, axis=-1)",
                inputs=preview,
                expected=preview,
                got=preview,
                kernels=kernels,
                kernel=cell.op,
                blame=bug.choice([*Blame, None]),
                script="import paddle\n" * 50,
            )
