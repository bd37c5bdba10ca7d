"""The build that a timing runs in turn with its own."""

from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.gate.baselines import Baseline
from opfarm_models.database import Session
from opfarm_models.messages.workers import TimedBaseline
from opfarm_models.queries import baselines, timings
from opfarm_models.tables.builds import Build
from opfarm_models.tables.jobs import Job, Phase
from opfarm_models.tables.results import Place


def baseline_at(farm: Farm, session: Session, job: Job, place: Place) -> TimedBaseline:
    """Only its code matters. Times that were taken earlier were taken under other conditions."""
    if not (other := _newest_job(session, job, place)):
        return TimedBaseline(missing=f"{job.spec.baseline} has run no other commit on this device")
    # A fork's job may also have been cancelled before anyone approved it.
    if other.phase is Phase.HELD or (other.state.ended and not other.started_at):
        problem = f"job {other.id} is not approved, or ended without running; name one that ran"
        raise InvalidRequestError(problem, "baseline")
    if not (other.build_id or job.build_id):
        missing = f"neither this job nor job {other.id} has a build, so there is only one to time"
        return TimedBaseline(job=other.id, missing=missing)
    if not other.build_id:
        ran = baselines.versions_at(session, other.id, place)
        versions = timings.versions_at(session, other.id, place) or next(filter(None, ran), None)
        missing = "" if versions else f"job {other.id} had no build, and did not run on this device"
        return TimedBaseline(job=other.id, versions=versions or {}, missing=missing)
    build = session.get_one(Build, other.build_id)
    if not all(farm.artifacts.find(wheel.sha256) for wheel in build.spec.wheels):
        return TimedBaseline(job=other.id, missing=f"the files of job {other.id}'s build are gone")
    return TimedBaseline(job=other.id, build=build.key)


def _newest_job(session: Session, job: Job, place: Place) -> Job | None:
    """Whether it ran cases or timed them."""
    baseline = Baseline(session, job)
    if not isinstance(branch := job.spec.baseline, str):
        return baseline.named_job
    found = filter(
        None, (baseline.newest_job(place), timings.newest_job(session, job, branch, place))
    )
    return max(found, key=lambda other: (other.commit_at, other.id), default=None)
