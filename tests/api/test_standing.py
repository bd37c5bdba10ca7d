"""What a branch's tiles say today: which failures are known, and how many cases passed."""

from datetime import timedelta

from sqlalchemy import update

from opfarm_api.jobs import branch_tables
from opfarm_models.messages.filters import ViewFilter
from opfarm_models.queries import matrix
from opfarm_models.tables.base import now
from opfarm_models.tables.projects import KnownFailure
from tests.support.api import ADMIN_TOKEN, bearer
from tests.support.scripted_kernels import Bug, KernelDevice


def table_of(api, **filters):
    wanted = ViewFilter(**filters)
    with api.farm.reading() as session:
        places = matrix.places(session, "default")
        return branch_tables.of(api.farm, session, wanted, places, by_mode=False).table


def only_tile(api):
    """Its novelty, and the cases that passed."""
    table = table_of(api)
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


def test_a_known_failure_hides_no_old_failure_of_its_cell(sqlite_api):
    device = sqlite_api.device()
    device.run({"a": "fail", "b": "fail"})
    entry = {"pattern": "rsqrt", "cause": "cause of a", "reason": "tracked"}
    sqlite_api.post("/known-failures", entry)
    job = device.run({"a": "fail", "b": "fail"}, baseline=1)
    [result] = sqlite_api.items(f"/jobs/{job['id']}/results")
    assert (result["blocking"], result["known_failure"]) == (False, None)
    assert only_tile(sqlite_api) == (None, 1)


def test_a_failure_is_not_known_once_its_entry_names_other_cells(sqlite_api):
    device = sqlite_api.device()
    device.run({"a": "fail"})
    entry = sqlite_api.post("/known-failures", {"pattern": "rsqrt", "reason": "tracked"})
    device.run({"a": "fail"})
    assert only_tile(sqlite_api)[0] == "known"
    sqlite_api.put(f"/known-failures/{entry['id']}", {"pattern": "exp", "reason": "tracked"})
    assert only_tile(sqlite_api)[0] is None


def test_a_failure_of_the_framework_hides_no_older_one_of_the_device(api):
    device = KernelDevice(api, "host1:chip0")
    one = {"dtypes": ["float32"], "ops": ["add"]}
    device.run_with(**one)
    device.run_with({"add": Bug({"b": "fail"})}, baseline="main", **one)
    minor = Bug(blame="framework", severity={"float32": "minor"})
    device.run_with({"add": minor}, cases="a", level="smoke", **one)

    [tile] = filter(None, table_of(api).tiles)
    assert (tile.is_frameworks, tile.novelty) == (False, "new")
    for found in ({"blame": "device"}, {"severity": "major"}, {"severity": "minor"}):
        assert table_of(api, **found).rows, found
    assert not table_of(api, blame="device", severity="minor").rows
    page = api.http.get("/cells?op=add", headers=bearer(ADMIN_TOKEN)).text
    assert "a is wrong" in page
    assert "b is wrong" in page
