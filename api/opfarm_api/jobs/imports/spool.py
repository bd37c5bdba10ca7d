"""A file's tests, each once, on disk. The farm's database is not held while the file is read."""

import sqlite3
import zlib
from collections.abc import Iterator
from pathlib import Path

from pydantic import TypeAdapter

from opfarm_api.jobs.suites import cells
from opfarm_api.jobs.suites.classification import Namer
from opfarm_models.messages.reports import CellReport
from opfarm_models.messages.suites import TestReport
from opfarm_ops.vocabulary import Verdict

# A batch has this many tests that passed, or fewer that did not: those take longer to record.
_BATCH = 400
_COST_OF_OTHERS = 8
_REPORTS = TypeAdapter(list[CellReport])


def unpack(batch: bytes) -> list[CellReport]:
    return _REPORTS.validate_json(zlib.decompress(batch), extra="ignore")


class Spool:
    def __init__(self, path: Path, namer: Namer) -> None:
        self._namer = namer
        self._store = sqlite3.connect(path)
        self._store.executescript(
            """PRAGMA synchronous = OFF;
            CREATE TABLE tests (id TEXT PRIMARY KEY, verdict TEXT, test TEXT, cell BLOB);
            CREATE TABLE batches (batch BLOB);"""
        )

    def add(self, test: TestReport) -> None:
        test_id = cells.id_of("", test.name)
        query = "SELECT test FROM tests WHERE id = ?"
        if earlier := self._store.execute(query, [test_id]).fetchone():
            test = TestReport.model_validate_json(earlier[0]).merged(test)
        cell = cells.report_of("", test, self._namer.name("", test.name, test.properties))
        row = (test_id, test.verdict.value, test.model_dump_json(), cell.model_dump_json().encode())
        self._store.execute("REPLACE INTO tests VALUES (?, ?, ?, ?)", row)

    def has(self, name: str) -> bool:
        query = "SELECT 1 FROM tests WHERE id = ?"
        return bool(self._store.execute(query, [cells.id_of("", name)]).fetchone())

    def pack(self) -> None:
        """The worst come first, so that half an import never looks better than the whole."""
        self._store.execute("CREATE INDEX by_verdict ON tests (verdict, id)")
        query = "SELECT cell FROM tests WHERE verdict = ? ORDER BY id"
        batch: list[bytes] = []
        cost = 0
        for verdict in Verdict:
            for (cell,) in self._store.execute(query, [verdict.value]):
                if cost >= _BATCH:
                    self._add_batch(batch)
                    batch, cost = [], 0
                batch.append(cell)
                cost += 1 if verdict is Verdict.PASS else _COST_OF_OTHERS
        self._add_batch(batch)

    def _add_batch(self, reports: list[bytes]) -> None:
        batch = zlib.compress(b"[%b]" % b",".join(reports))
        self._store.execute("INSERT INTO batches VALUES (?)", [batch])

    def batches(self) -> Iterator[bytes]:
        return (batch for (batch,) in self._store.execute("SELECT * FROM batches ORDER BY rowid"))

    def close(self) -> None:
        self._store.close()
