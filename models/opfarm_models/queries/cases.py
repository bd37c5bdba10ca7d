"""What a result says of each of its cases."""

import json
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable

from sqlalchemy import select
from sqlalchemy.orm import Session

from opfarm_models.messages.reports import PASSED, Symptom
from opfarm_models.tables.jobs import Purpose
from opfarm_models.tables.results import Attempts, CaseList, Result
from opfarm_ops.vocabulary import Verdict

_BATCH = 5000


def ids(session: Session, result: Result) -> list[str]:
    return listed(session, result.case_list)


def listed(session: Session, sha256: str) -> list[str]:
    load_hashes(session, [sha256])
    return list(json.loads(zlib.decompress(_lists(session)[sha256])))


def load_lists(session: Session, results: Iterable[Result]) -> None:
    """Read their lists of cases with one statement, for the rest of the session."""
    load_hashes(session, (each.case_list for each in results))


def load_hashes(session: Session, hashes: Iterable[str]) -> None:
    loaded = _lists(session)
    wanted = list({each for each in hashes if each not in loaded})
    for start in range(0, len(wanted), _BATCH):
        query = select(CaseList.sha256, CaseList.zipped_json)
        rows = session.execute(query.where(CaseList.sha256.in_(wanted[start : start + _BATCH])))
        loaded.update(rows.all())


def _lists(session: Session) -> dict[str, bytes]:
    """A list never changes, since it is named by its hash."""
    loaded: dict[str, bytes] = session.info.setdefault("case_lists", {})
    return loaded


def verdicts(session: Session, result: Result) -> dict[str, Verdict]:
    return dict(zip(ids(session, result), result.verdicts, strict=True))


def symptoms(session: Session, result: Result, *, first: bool = False) -> dict[str, Symptom]:
    """Each case's verdict, or its `first` attempt's, with how that went wrong.

    `result` needs its failures loaded.
    """
    causes = {case: g.summary.cause for g in result.failures for case in g.summary.case_ids}

    def symptom(case: str, verdict: Verdict) -> Symptom:
        if measured := (result.symptoms or {}).get(case):
            cause = measured.cause or (result.reason if measured.reason else "")
            return measured.model_copy(update={"verdict": verdict, "cause": cause})
        return Symptom(verdict=verdict, cause=causes.get(case, result.reason))

    # A pass is measured only if it needed the job's accuracy, which is then among the allowances.
    tolerated = (result.symptoms or {}) if result.allowances else {}
    found = result.first_verdicts if first else result.verdicts
    return {
        case: symptom(case, verdict) if verdict is not Verdict.PASS or case in tolerated else PASSED
        for case, verdict in zip(ids(session, result), found, strict=True)
    }


def attempts(
    session: Session, job_id: int, result_ids: Collection[int] = ()
) -> dict[int, list[Attempts]]:
    """The further attempts of a job's results, or of some of them, oldest first."""
    query = select(Attempts).join(Result).where(Result.job_id == job_id).order_by(Attempts.id)
    found: dict[int, list[Attempts]] = defaultdict(list)
    for row in session.scalars(query.where(Result.id.in_(result_ids)) if result_ids else query):
        if row.purpose is Purpose.REPLACEMENT:  # Those before it are of a bad chip's result.
            found[row.result_id] = []
        found[row.result_id].append(row)
    return found
