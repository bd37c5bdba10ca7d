"""What a branch's tiles say today: which failures are known, and how many cases passed."""

from datetime import timedelta

from sqlalchemy import update

from opfarm_api.jobs import branch_tables
from opfarm_models.messages.filters import ViewFilter
from opfarm_models.queries import matrix
from opfarm_models.tables.base import now
from opfarm_models.tables.projects import KnownFailure


def only_tile(api):
    """Its novelty, and the cases that passed."""
    with api.farm.reading() as session:
        places = matrix.places(session, "default")
        table, _ = branch_tables.of(api.farm, session, ViewFilter(), places, by_mode=False)
    [row] = table.rows
    return table.tiles[row.tiles[0]].novelty, row.passed[0]


def test_a_failure_is_known_from_when_its_entry_is_added_until_that_expires(api):
    device = api.device()
    device.run()
    assert only_tile(api) == (None, 3)
    device.run({"a": "fail"}, baseline=1)
    assert only_tile(api) == ("new", 2)
    api.post("/known-failures", {"pattern": "rsqrt", "reason": "tracked"})
    assert only_tile(api) == ("known", 2)

    device.run({"a": "fail"})
    assert only_tile(api) == ("known", 2)
    with api.farm.writing() as session:
        session.execute(update(KnownFailure).values(expires=now().date() - timedelta(days=1)))
    assert only_tile(api) == (None, 2)


def test_a_known_failure_hides_no_other_failure_of_its_square(sqlite_api):
    device = sqlite_api.device()
    device.run({"a": "fail"})
    sqlite_api.post("/known-failures", {"pattern": "rsqrt", "reason": "tracked"})
    device.run({"a": "fail", "b": "fail"})
    assert only_tile(sqlite_api) == (None, 1)

    device.run({"a": "fail"}, report={"cases": ["a"]}, level="smoke")  # `b` still stands.
    assert only_tile(sqlite_api)[0] is None
    device.run({"a": "fail"})
    assert only_tile(sqlite_api)[0] == "known"

    device.run({"b": "fail"}, modes=["static"])
    assert only_tile(sqlite_api)[0] is None


def test_only_the_cases_that_passed_last_are_evidence(api):
    device = api.device()
    device.run(report={"cases": list("abcdefgh")})
    assert only_tile(api) == (None, 8)
    device.run({"b": "unsupported"})
    assert only_tile(api) == (None, 2)
