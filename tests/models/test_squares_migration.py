"""Old rows get the columns that the matrix reads."""

from datetime import UTC, datetime

from alembic import command
from alembic.script import ScriptDirectory
from sqlalchemy import JSON, Boolean, DateTime, MetaData, String, insert, select

from opfarm_models.database import Database, alembic_config, sqlite_in
from opfarm_models.tables.results import FailureGroup, Latest

SUMMARIES = [
    {"verdict": "fail", "case_class": "edge", "severity": "precision", "blame": "framework"},
    {"verdict": "fail", "case_class": "edge", "severity": "minor", "blame": None},
    # As release 0.1.0 wrote them.
    {"verdict": "timeout", "case_class": "edge"},
    {"verdict": "fail", "case_class": "special"},
    {"verdict": "fail", "case_class": "ordinary"},
]
OUTCOMES = [("", None), (".fu", None), ("ff", ".k"), ("f", "")]
_FILLERS = {String: "", JSON: {}, Boolean: False, DateTime: datetime.now(UTC), object: 1}


def test_old_rows_are_filled_in(tmp_path, database_url):
    database = Database(database_url or sqlite_in(tmp_path))
    with database.writing() as session:
        config = alembic_config(session.connection())
        revisions = ScriptDirectory.from_config(config).walk_revisions()
        [ours] = [each for each in revisions if "squares" in each.path]
        command.upgrade(config, ours.down_revision)
        (old := MetaData()).reflect(session.connection())

        def add(name, **given):
            required = [column for column in old.tables[name].c if not column.nullable]
            values = {column.name: _filler(column) for column in required}
            session.execute(insert(old.tables[name]).values(values | given))

        for name in ("jobs", "setups", "case_lists"):
            add(name)
        for n, (first, revised) in enumerate(OUTCOMES, start=1):
            add("cells", id=n, op=str(n))
            add("results", id=n, cell_id=n, cases=5, outcomes=first, revised_outcomes=revised)
            add("latest_results", cell_id=n, result_id=n)
        for n, summary in enumerate(SUMMARIES, start=1):
            add("failures", id=n, summary=summary)
    database.migrate()
    with database.reading() as session:
        passed = session.scalars(select(Latest.passed).order_by(Latest.cell_id)).all()
        traits = select(FailureGroup.severity, FailureGroup.blame).order_by(FailureGroup.id)
        failures = session.execute(traits).all()
    database.close()
    assert passed == [5, 3, 4, 5]
    assert failures == [
        ("precision", "framework"),
        *((severity, None) for severity in ("minor", "critical", "minor", "major")),
    ]


def _filler(column):
    if column.type.python_type is bytes:
        return b""
    return next(value for kind, value in _FILLERS.items() if isinstance(column.type, kind))
