"""Adding a known failure again makes no second entry."""

from concurrent.futures import ThreadPoolExecutor

import pytest

ENTRY = {"pattern": "rsqrt", "reason": "tracked"}
LIST = {"tests": [{"name": "test_a"}], "reason": "disabled"}


@pytest.mark.parametrize(("path", "body"), [("", ENTRY), ("/import", LIST)])
def test_repeats_at_one_moment_make_one_entry(api, path, body):
    api.device().run({"a": "fail"})
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: api.post(f"/known-failures{path}", body), range(8)))
    assert len(api.items("/known-failures")) == 1


def test_another_reason_or_other_failures_are_no_repeat(sqlite_api):
    device = sqlite_api.device()
    device.run({"a": "fail"})
    device.run({"b": "fail"})
    changes = [{"job": 1}, {"job": 1}, {"job": 2}, {"job": 1, "reason": "for a week"}]
    added = [sqlite_api.post("/known-failures", ENTRY | change)["id"] for change in changes]
    assert added == [1, 1, 2, 3]
