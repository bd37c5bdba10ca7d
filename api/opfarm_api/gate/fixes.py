"""Which cases had failed before a rerun, and which of them it found fixed."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from opfarm_api.gate.conclusion import Findings
from opfarm_models.database import Session
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.reruns import Fixes
from opfarm_models.queries import cases, jobs, results
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Cell, Result
from opfarm_ops.vocabulary import WRONG, Verdict

_FIELDS = {
    Verdict.FALLBACK: "fell_back",
    Verdict.UNSUPPORTED: "unsupported",
    Verdict.ERROR: "not_run",
}


@dataclass(frozen=True)
class Failed:
    was_flaky: bool
    needs_other_cases: bool
    build_id: int | None


def failing_after(session: Session, job: Job) -> dict[Cell, dict[str, Failed]]:
    """A case that failed in the job, or in one that it reruns, stands until it has passed."""
    failing: dict[Cell, dict[str, Failed]] = defaultdict(dict)
    for each in [*reversed(jobs.before_rerun(session, job)), job]:
        found = (results.rows_of_job if failing else results.not_passed)(session, each.id)
        cases.load_lists(session, found)
        for result in found:
            verdicts, standing = cases.verdicts(session, result), failing[result.cell]
            for case in [case for case in standing if verdicts.get(case) is Verdict.PASS]:
                if not _lacks_others(each, standing[case]):
                    del standing[case]
            standing |= _failed_in(each, result, verdicts)
    return {cell: standing for cell, standing in failing.items() if standing}


def _failed_in(job: Job, result: Result, verdicts: dict[str, Verdict]) -> dict[str, Failed]:
    failed = [case for case, each in verdicts.items() if each in (*WRONG, *job.spec.fail_on)]
    if result.blocking and not failed:  # It has lost a kernel, or is required.
        failed = [c for c, each in verdicts.items() if each not in (Verdict.PASS, Verdict.ERROR)]
    groups = (group.summary for group in result.failures)
    not_alone = {case for g in groups if g.depends_on for case in g.case_ids}
    return {
        case: Failed(verdicts[case] is Verdict.FLAKY, case in not_alone, job.build_id)
        for case in failed
    }


def of_rerun(session: Session, job: Job, findings: Findings) -> Fixes | None:
    """None if no case had failed. What a rerun was asked about, and can't tell, is a gap."""
    if not (earlier := jobs.before_rerun(session, job)):
        return None
    if not (failing := failing_after(session, earlier[0])):
        return None
    ran = results.rows_of_job(session, job.id)
    cases.load_lists(session, ran)
    now = {result.cell: cases.verdicts(session, result) for result in ran}
    counts, untold = Counter[str](), list[str]()
    for cell, standing in failing.items():
        for case, before in standing.items():
            verdict = now.get(cell, {}).get(case, Verdict.ERROR)
            counts[_outcome(job, before, verdict)] += 1
            if verdict in (Verdict.ERROR, Verdict.UNSUPPORTED) or _lacks_others(job, before):
                untold.append(case)
    for cell, verdicts in now.items():
        wrong = {case for case, verdict in verdicts.items() if verdict in WRONG}
        counts["newly_failing"] += len(wrong - failing.get(cell, {}).keys())
    if job.spec.rerun and untold:
        gap = (
            f"{counted(len(untold), 'failed case')} did not run, or ran without the cases that "
            f"made it fail; the first is {untold[0]}"
        )
        findings.gaps = [*findings.gaps, gap]
    return Fixes(failed=sum(map(len, failing.values())), **counts)


def _outcome(job: Job, before: Failed, verdict: Verdict) -> str:
    if verdict is not Verdict.PASS:
        return _FIELDS.get(verdict, "still_failing")
    is_same_build = job.build_id and job.build_id == before.build_id
    return (
        "unproven" if before.was_flaky or is_same_build or _lacks_others(job, before) else "fixed"
    )


def _lacks_others(job: Job, before: Failed) -> bool:
    return before.needs_other_cases and job.spec.only_failed_cases
