"""What a farm's SQLite database does, counted so that a busy machine can't change it."""

from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import event
from sqlalchemy.orm import Session


@dataclass
class Cost:
    statements: int = 0
    # Of SQLite's virtual machine. They grow with every row that it reads.
    steps: int = 0
    # The rows that became objects.
    objects: int = 0


@contextmanager
def cost_of(farm):
    cost, engine, connections = Cost(), farm.database.engine, set()

    def step():
        cost.steps += 1

    def statement(connection, cursor, *_):
        cost.statements += 1
        connections.add(cursor.connection)
        cursor.connection.set_progress_handler(step, 1)

    def loaded(*_):
        cost.objects += 1

    event.listen(engine, "before_cursor_execute", statement)
    event.listen(Session, "loaded_as_persistent", loaded)
    try:
        yield cost
    finally:
        event.remove(engine, "before_cursor_execute", statement)
        event.remove(Session, "loaded_as_persistent", loaded)
        for connection in connections:
            connection.set_progress_handler(None, 1)
