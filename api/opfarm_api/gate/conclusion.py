"""A job's conclusion. Every route, command, page and forge shows this one decision."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from opfarm_models.messages.formatting import counted
from opfarm_models.messages.jobs import Conclusion


@dataclass
class Findings:
    """What a review found. Cells are given by their labels."""

    job_id: int
    project: str
    has_baseline: bool = False
    # Why the job is incomplete, such as a device model that is offline.
    gaps: Sequence[str] = ()
    unmet_requirements: Sequence[str] = ()
    blocking: list[str] = field(default_factory=list)
    all_blocking_are_new: bool = True
    removed: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    first_error: str = ""
    # They go wrong, and there is no telling whether that is new.
    unknown: list[str] = field(default_factory=list)
    # Some case passed, or went wrong in a way that was expected.
    has_evidence: bool = False
    has_new_case: bool = False
    # The cells whose failures are let through because the CPU has them too.
    inherited: int = 0
    # The answers for traced models that are not yes.
    models: list[str] = field(default_factory=list)


def conclude(found: Findings) -> tuple[Conclusion, str]:
    """A job that passes its gate may yet have shown that a model won't run, and then says so."""
    conclusion, reason = _by_cells(found)
    if conclusion is Conclusion.SUCCESS and found.models:
        more = f", and {len(found.models) - 1:,} more are not yes" if found.models[1:] else ""
        reason = f"{reason or 'nothing blocks'}, but the answer for {found.models[0]}{more}"
    return conclusion, reason


def _by_cells(found: Findings) -> tuple[Conclusion, str]:
    job = f"--job {found.job_id} --project {shlex.quote(found.project)}"
    accept = f"`opfarm known add PATTERN {job} --reason ...`"
    if found.blocking:
        noun = "new failure" if found.all_blocking_are_new else "failing cell"
        return Conclusion.FAILURE, _listing(found.blocking, noun)
    if found.removed:
        lost = _listing(found.removed, "lost cell")
        return Conclusion.FAILURE, f"{lost}. If that is meant, accept it with {accept}"
    if found.unmet_requirements:
        pattern = found.unmet_requirements[0]
        return Conclusion.FAILURE, f"no cell that ran matches the requirement {pattern}"
    if found.errors:
        return Conclusion.ERROR, f"{_listing(found.errors, 'error')}: {found.first_error[:500]}"
    if found.gaps:
        return Conclusion.ERROR, "; ".join(found.gaps[:5])
    if found.unknown:
        failing = _listing(found.unknown, "failing cell")
        problem = "The baseline can't tell whether that is new"
        return Conclusion.ERROR, f"{failing}. {problem}. If it is known, accept it with {accept}"
    if not found.has_evidence:
        return Conclusion.ERROR, "no case passed"
    if found.inherited:
        cells = counted(found.inherited, "cell")
        return Conclusion.SUCCESS, f"only the device's failures block; the framework fails {cells}"
    if found.has_new_case:
        return Conclusion.SUCCESS, "what is new is known, or is not in fail_on"
    return Conclusion.SUCCESS, "no new failure" if found.has_baseline else ""


def _listing(labels: Sequence[str], noun: str) -> str:
    more = f", and {len(labels) - 1:,} more" if len(labels) > 1 else ""
    return f"{counted(len(labels), noun)}: {labels[0]}{more}"
