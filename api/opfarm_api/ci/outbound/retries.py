"""Backing off after a call has failed."""

from datetime import timedelta

from opfarm_api.ci.outbound.http_client import CallError
from opfarm_models.tables.base import now
from opfarm_models.tables.outbound import Retried

_LONGEST_PAUSE_SECONDS = 900
# An outage is waited out for about a day. A refusal gets a minute, in case it is only lag.
_TRIES = 100
_TRIES_IF_REFUSED = 6


def postpone(work: Retried, error: CallError) -> bool:
    """False when it is time to give up."""
    work.tries += 1
    work.problem = str(error)
    pause = timedelta(seconds=min(2**work.tries, _LONGEST_PAUSE_SECONDS))
    work.not_before = now() + max(pause, error.wait)
    if error.pause_for_all:
        work.paused_until = now() + error.pause_for_all
    return work.tries < (_TRIES_IF_REFUSED if error.is_refusal else _TRIES)


def succeed(work: Retried) -> None:
    work.tries, work.problem, work.not_before = 0, "", now()
