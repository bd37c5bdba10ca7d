"""Counting each sender's reads. Every replica counts for itself."""

import math
import time

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from opfarm_api.core.errors import RateLimitError
from opfarm_models.messages.tokens import Role
from opfarm_models.tables.tokens import Token


class ReadLimit:
    def __init__(self, per_minute: int) -> None:
        self._rate = RateLimitItemPerMinute(per_minute)
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    def count(self, address: str, token: Token | None) -> None:
        """A team may share an address, and its CI hosts a token, so each pair counts alone."""
        if token and token.role is Role.WORKER:
            return
        sender = (address, str(token and token.id))
        if not self._limiter.hit(self._rate, *sender):
            ends_at = self._limiter.get_window_stats(self._rate, *sender).reset_time
            seconds = max(math.ceil(ends_at - time.time()), 1)
            advice = "" if token else ", or use a token, which has a limit of its own"
            raise RateLimitError(
                f"a sender may read {self._rate.amount:,} times a minute "
                f"(OPFARM_MAX_READS_PER_MINUTE); try again in {seconds} s{advice}",
                retry_after=seconds,
            )
