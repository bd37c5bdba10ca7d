"""Timing jobs: what they plan, which build they are compared with, and what they conclude."""

import shlex
from datetime import timedelta

import pytest
from sqlalchemy import update

from opfarm_api.admin import retention
from opfarm_api.jobs import submission
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.tables.base import now
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job, Phase
from tests.support.scripted import ONE_CELL
from tests.support.scripted_timings import (
    CASE,
    build_of,
    compared,
    install,
    report,
    time_all,
    timed,
)

NO_TIME = {"seconds": None, "median_seconds": None, "reason": "because"}
A, B, C = (digit * 40 for digit in "abc")


def test_by_default_an_op_has_one_cell(sqlite_api):
    device = sqlite_api.device()
    sqlite_api.submit("rsqrt", "cast", timing={})
    sqlite_api.submit("add", timing={}, dtypes=["fp16"], checks=["gradient"])
    cells = [cell for lease in time_all(device) for cell in lease["work"]["cases"]["cells"]]
    assert sorted(tuple(cell.values()) for cell in cells) == [
        ("add", "", "float16", "eager", "gradient"),
        ("cast", "float16", "float32", "eager", "forward"),
        ("rsqrt", "", "float32", "eager", "forward"),
    ]


def test_a_branchs_line_is_in_the_order_of_its_commits_and_has_no_pull_request(api):
    chip, cpu = api.device(), api.device("host1:cpu0", kind="cpu", model="Cpu1")
    timed(api, cpu, {"seconds": 0.004}, branch="main", commit=A)
    for commit, hours in ((C, 1), (B, 2)):
        at = (now() - timedelta(hours=hours)).isoformat()
        timed(api, chip, {"operations": 10**7}, branch="main", commit=commit, committed_at=at)
    timed(api, chip, branch="main", commit="d" * 40, pull_request=1)
    timed(api, chip, branch="other", commit="e" * 40)

    line = api.items("/timings", op="rsqrt", dtype="fp32", device="scripted", limit=1)
    assert [each["commit"] for each in line] == [C, B]
    rates = [line[0][name] for name in ("bytes_per_second", "operations_per_second", "cpu_ratio")]
    assert rates == pytest.approx([1e9, 1e10, 4])
    assert len(api.items("/timings", branch="other")) == 1
    assert len(api.items("/timings", commit="bbbbbbb", case=CASE)) == 1


def test_a_timing_is_in_no_verdict_history_and_no_gates_baseline(sqlite_api):
    api, device = sqlite_api, sqlite_api.device()
    device.run({"a": "fail"}, branch="main", commit=A)
    matrix = api.items("/matrix")
    timing = timed(api, device, branch="main", commit=B)

    assert (api.items("/matrix"), len(api.items("/history"))) == (matrix, 1)
    assert device.run({"a": "fail"}, baseline="main", pull_request=1)["changes"] == {"still": 1}
    refused = api.call("POST", "/jobs", {"ops": ["rsqrt"], "baseline": timing["id"]})
    assert "is a timing" in refused.text
    assert "is a timing" in api.call("POST", f"/jobs/{timing['id']}/rerun").text


@pytest.mark.parametrize("newest", ["run", "time"])
def test_the_baseline_is_the_build_of_the_branchs_newest_job_of_either_kind(api, newest):
    device, keys = api.device(), []
    for kind, commit in zip(sorted({"run", "time"}, key=newest.__eq__), (A, B), strict=True):
        spec = {"timing": {}} if kind == "time" else ONE_CELL
        job = api.submit("rsqrt", **spec, branch="main", commit=commit, build=build_of(api, commit))
        keys.append(install(device))
        time_all(device) if kind == "time" else device.work()
    api.submit("rsqrt", timing={}, baseline="main", pull_request=1, build=build_of(api, "new"))

    first, second = time_all(device)
    assert (first["build"], first["work"]["only_installs"]) == (keys[1], True)
    assert second["build"] not in keys
    assert (second["work"]["baseline"]["build"], second["work"]["baseline"]["job"]) == (
        keys[1],
        job,
    )


def test_a_retry_of_a_slow_commit_is_not_its_own_baseline(sqlite_api):
    api, device = sqlite_api, sqlite_api.device()
    before = timed(api, device, branch="main", commit=A, build=build_of(api, A))
    for _ in range(2):
        job = timed(api, device, branch="main", baseline="main", commit=B, build=build_of(api, B))
        assert api.items(f"/jobs/{job['id']}/timings")[0]["baseline_job"] == before["id"]


def test_the_timing_goes_to_the_host_that_has_the_baselines_build_or_ends_without_it(sqlite_api):
    api, device, other = sqlite_api, sqlite_api.device(), sqlite_api.device("host2:chip0")
    baseline = timed(api, device, build=build_of(api, "old"))
    job = api.submit("rsqrt", timing={}, baseline=baseline["id"])
    report(device, device.claim())
    assert not other.claim()

    with api.farm.writing() as session:
        session.execute(update(Device).filter_by(id=device.id).values(online_until=now()))
    api.sweep()
    assert api.job(job)["conclusion"] == "error"


def test_a_baseline_that_no_longer_builds_is_missing_and_fails_nothing(sqlite_api):
    api, device = sqlite_api, sqlite_api.device()
    baseline = timed(api, device, build=build_of(api, "old"))
    device.installed.clear()
    api.submit("rsqrt", timing={}, baseline=baseline["id"])
    install(device, ok=False)
    assert "its build is broken" in device.claim()["work"]["baseline"]["missing"]


def test_a_baseline_with_no_build_is_run_only_on_the_packages_that_it_had(sqlite_api):
    api, device = sqlite_api, sqlite_api.device()
    api.submit("rsqrt", timing={}, baseline=device.run()["id"], build=build_of(api, "new"))
    install(device)
    assert device.claim()["work"]["baseline"]["versions"] == device.versions


def test_the_hosts_packages_are_not_compared_with_themselves(sqlite_api):
    api, device = sqlite_api, sqlite_api.device()
    api.submit("rsqrt", timing={}, baseline=timed(api, device)["id"])
    assert "neither" in device.claim()["work"]["baseline"]["missing"]


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_a_forks_build_that_was_never_approved_is_not_run_as_a_baseline(sqlite_api, is_cancelled):
    api, device = sqlite_api, sqlite_api.device()
    spec = JobSpec(ops=["rsqrt"], pull_request=1, build=build_of(api, "fork"))
    with api.farm.scheduling() as session:
        fork = submission.new_job(spec, "webhook")
        fork.phase = Phase.HELD
        submission.enqueue(api.farm, session, fork)
    if is_cancelled:
        api.post(f"/jobs/{fork.id}/cancel")
    refused = api.call("POST", "/jobs", {"ops": ["rsqrt"], "timing": {}, "baseline": fork.id})
    assert (refused.status_code, refused.json()["errors"][0]["field"]) == (422, "baseline")
    assert not install(device)


@pytest.mark.parametrize(
    ("measured", "conclusion", "words"),
    [
        (compared("unchanged", 1.0), "success", ""),
        (compared("faster", 0.5), "success", ""),
        (compared("slower", 1.5), "failure", "is 1.50x slower"),
        (compared("unknown", reason="too noisy"), "error", "is slower: too noisy"),
        ({**NO_TIME, "verdict": "fail", "baseline_verdict": "fail"}, "failure", "fail: because"),
        ({**NO_TIME, "verdict": "fallback", "baseline_verdict": "pass"}, "failure", "fallback"),
        ({**NO_TIME, "verdict": "fallback", "baseline_verdict": "fallback"}, "error", "nothing"),
        ({**NO_TIME, "verdict": "unsupported", "baseline_verdict": "pass"}, "failure", "did not"),
        ({**compared("unknown"), "baseline_verdict": "unsupported"}, "success", "1 case had no"),
        ({**compared("unknown"), "baseline_verdict": "fallback"}, "success", "1 case had no"),
        ({**compared("unknown"), "baseline_verdict": "fail"}, "error", "unknown whether"),
        ({**NO_TIME, "verdict": "error"}, "error", "the farm could not"),
        (NO_TIME, "error", "nothing was timed"),
    ],
)
def test_the_conclusion(sqlite_api, measured, conclusion, words):
    api, device = sqlite_api, sqlite_api.device()
    job = timed(api, device, measured, baseline=timed(api, device)["id"])
    assert job["conclusion"] == conclusion
    assert words in job["reason"]


def test_a_slowdown_says_how_to_run_it_again(sqlite_api):
    api, device = sqlite_api, sqlite_api.device()
    baseline, build = timed(api, device)["id"], build_of(api, "new")
    job = timed(api, device, compared("slower", 2), baseline=baseline, build=build)
    words = shlex.split(job["reason"].partition("To run it again: ")[2])
    options = dict(zip(words[2::2], words[3::2], strict=True))
    assert (words[1], options["--case"], options["--baseline"]) == ("time", CASE, str(baseline))
    assert options["--wheel"] == build["wheels"][0]["name"]


def test_a_traces_total_is_weighted_by_its_counts_and_says_what_it_covers(sqlite_api):
    api, device = sqlite_api, sqlite_api.device()
    calls = [{"case": CASE, "count": 7}, {"case": "rsqrt:fp32(x=positive[3])", "count": 2}]
    trace = {"name": "m", "runtime": "paddle", "calls": calls, "unexpressed": [{"call": "f()"}]}
    job_id = api.submit(timing={}, traces=[trace])
    time_all(device)
    [total] = api.job(job_id)["timed"]["traces"]
    assert (total["seconds"], total["timed_calls"], total["calls"]) == (pytest.approx(0.009), 9, 10)
    assert not api.items(f"/jobs/{job_id}/traces")


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"timing": {"threshold": 0.2}}, "timing.threshold"),
        ({"explore": {"minutes": 1}}, "explore"),
        ({"require": ["rsqrt"]}, "require"),
        ({"dtypes": ["bool"]}, "ops"),
    ],
)
def test_what_a_timing_cannot_do_is_refused(sqlite_api, fields, field):
    sqlite_api.device()
    response = sqlite_api.call("POST", "/jobs", {"ops": ["rsqrt"], "timing": {}, **fields})
    assert response.json()["errors"][0]["field"] == field


def test_retention_keeps_a_branchs_times_and_drops_a_pull_requests(api):
    device = api.device()
    timed(api, device, branch="main")
    dropped = timed(api, device, pull_request=1)
    with api.farm.writing() as session:
        session.execute(update(Job).values(ended_at=now() - timedelta(days=31)))
    api.farm.settings.retention_days = 30
    retention.prune(api.farm)
    assert len(api.items("/timings")) == 1
    assert api.call("GET", f"/jobs/{dropped['id']}/timings").status_code == 404


def test_the_pages_plot_each_commit_and_keep_a_kernels_words_text(sqlite_api):
    api, device = sqlite_api, sqlite_api.device()
    timed(api, device, branch="main", commit=A)
    timed(api, device, compared("slower", 2) | {"seconds": 0.002}, branch="main", commit=B)
    wrong = timed(
        api, device, NO_TIME | {"verdict": "fail", "reason": "<b>"}, branch="main", commit=C
    )

    page = api.http.get("/timings?op=rsqrt").text
    assert (page.count("<circle"), page.count('<circle class="slower"')) == (2, 1)
    assert page.index("aaaaaaa</text") < page.index("bbbbbbb</text") < page.index("ccccccc</text")
    for text in (page, api.http.get(f"/jobs/{wrong['id']}").text):
        assert "fail: &lt;b&gt;" in text
