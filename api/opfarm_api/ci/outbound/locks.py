"""Leases in the database, so that replicas never make the same call twice."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from opfarm_api.core.farm import Farm
from opfarm_models.database import upsert
from opfarm_models.tables.base import now
from opfarm_models.tables.outbound import Turn

# Longer than one call may take. A replica that dies holds the others up for this long.
LENGTH = timedelta(seconds=90)


class TurnLostError(Exception):
    """This replica stalled, and another has taken over."""


class HeldTurn:
    def __init__(self, farm: Farm, name: str) -> None:
        self._farm = farm
        self._name = name
        self._holder = secrets.token_hex(8)
        self._renewed = now()
        self._rest = timedelta()

    def take(self) -> bool:
        with self._farm.reading() as session:  # A rest may be long, and this is asked often.
            if session.scalar(select(Turn.name).where(Turn.name == self._name, Turn.until > now())):
                return False
        mine = {"holder": self._holder, "until": now() + LENGTH}
        with self._farm.writing() as session:
            insert = upsert(session, Turn).values(name=self._name, **mine)
            claim = insert.on_conflict_do_update(
                index_elements=[Turn.name], set_=mine, where=Turn.until <= now()
            )
            return session.scalar(claim.returning(Turn.name)) is not None

    def keep(self) -> None:
        """Call this before each call to the other server."""
        if now() - self._renewed > LENGTH / 4:
            with self.writing():
                pass

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """A transaction that happens only if the turn is still ours."""
        with self._farm.writing() as session:
            if not self._extend(session, LENGTH):
                raise TurnLostError(self._name)
            yield session
        self._renewed = now()

    def rest(self, pause: timedelta) -> None:
        """Once this turn is over, no replica gets the next for so long."""
        self._rest = pause

    def give_back(self) -> None:
        with self._farm.writing() as session:
            self._extend(session, self._rest)

    def _extend(self, session: Session, length: timedelta) -> bool:
        ours = update(Turn).filter_by(name=self._name, holder=self._holder)
        return session.scalar(ours.values(until=now() + length).returning(Turn.name)) is not None


@contextmanager
def taking(farm: Farm, name: str) -> Iterator[HeldTurn | None]:
    """None if another replica has the turn."""
    turn = HeldTurn(farm, name)
    if not turn.take():
        yield None
        return
    try:
        yield turn
    except TurnLostError:
        pass
    finally:
        turn.give_back()
