"""Writing much, while others still get their turn. SQLite has only one writer at a time."""

import threading
import time
from collections.abc import Callable
from contextlib import nullcontext

from opfarm_api.core.farm import Farm
from opfarm_models.database import Session

# A lock that is taken again at once stays with its holder. And a writer in another process only
# looks every 0.1 s whether the database is free.
_PAUSE_SECONDS = 0.11
# So that one long write does not use up the pause of another.
_one_at_a_time = threading.Lock()


def in_steps(farm: Farm, step: Callable[[Session], bool]) -> None:
    """Call `step` in a transaction of its own, for as long as it says that there is more to do."""

    def take_step() -> bool:
        with farm.writing() as session:
            return step(session)

    is_sqlite, has_more = farm.database.is_sqlite, take_step()
    while has_more:
        with _one_at_a_time if is_sqlite else nullcontext():
            time.sleep(_PAUSE_SECONDS if is_sqlite else 0)
            has_more = take_step()
