"""Limits on how many requests of one kind run at once.

Requests share 40 threads and a pool of database connections. Without these limits, a thousand
claims would take them all, and heartbeats would wait until leases had ended.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from weakref import WeakKeyDictionary

from opfarm_api.core.errors import UnavailableError

# Well within a worker's own limit, so that nothing is leased to one that has stopped listening.
MAX_WAIT_SECONDS = 15


class AtMost:
    """A dependency. Further requests wait in order, and hold no thread and no connection."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._by_loop = WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore]()

    async def __call__(self) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        places = self._by_loop.setdefault(loop, asyncio.Semaphore(self._count))
        async with AsyncExitStack() as held:
            try:
                async with asyncio.timeout(MAX_WAIT_SECONDS):
                    await held.enter_async_context(places)
            except TimeoutError:
                raise UnavailableError("the server is overloaded; try again") from None
            yield
