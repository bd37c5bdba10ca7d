"""Background work on many items, where one bad item must not hold up the others."""

import logging
from collections.abc import Callable, Iterable
from typing import TypeVar

from opfarm_api.core.farm import Farm
from opfarm_models.database import OUTAGES

log = logging.getLogger(__name__)

Item = TypeVar("Item")


def for_each(farm: Farm, noun: str, items: Iterable[Item], act: Callable[[Item], object]) -> None:
    """Errors are logged. One of `OUTAGES` is also raised, once all the items have been tried.

    A deadlock or a statement past the database's limits is such an error too, so the other items
    are given up only if the database does not answer.
    """
    outage = None
    for item in items:
        try:
            act(item)
        except OUTAGES as error:
            farm.database.ping()
            log.exception("%s=%s failed", noun, item)
            outage = error
        except Exception:
            log.exception("%s=%s failed", noun, item)
    if outage:
        raise outage
