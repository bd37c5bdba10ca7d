"""A timing job's report, for a pull request."""

from tests.support.scripted_timings import CASE, compared, time_all, timed


def test_the_markdown_has_the_times_with_the_slower_ones_first(sqlite_api):
    api, steady = sqlite_api, sqlite_api.device()
    baseline = timed(api, steady)["id"]
    slow = api.device("host2:chip0", model="Slow")
    job = api.submit("rsqrt", timing={}, baseline=baseline)
    time_all(steady, **compared("unchanged", 1.0))
    time_all(slow, seconds=0.002, **compared("slower", 2.0))

    lines = api.call("GET", f"/jobs/{job}/report.md").text.splitlines()
    first, second = (line for line in lines if line.startswith(f"| `{CASE}`"))
    assert "on Slow` | 2 ms | 0.5 GB/s |  | `slower" in first
    assert "on Scripted1` | 1 ms | 1 GB/s |  | `unchanged" in second
