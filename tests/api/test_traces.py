"""Jobs of traced models, their reports, and the traces that a project keeps."""

import shutil
import sys
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opfarm_api.gate import trace_reports
from opfarm_models.messages.reports import NOT_JUDGED
from opfarm_models.messages.trace_reports import Answer, CallOutcome, answer_of, shares_of
from opfarm_models.messages.traces import MAX_TRACES
from opfarm_models.queries import retention
from opfarm_models.tables.base import now
from tests.support.api import WORKER_TOKEN
from tests.support.scripted import cell_report, runs_of

RELU = "relu:float32(x=normal[8,16])"
WIDE = "relu:float32(x=normal[8,32])"
EXP = "exp:float32(x=normal[8])"
HALF = "exp:float16(x=normal[8])"
ODD = {"call": "paddle.<b>foo</b>(x=float32[2])", "count": 10, "reason": "the catalog has no foo"}


def trace(name="net", runtime="paddle", counts=None, **fields):
    counts = counts or {RELU: 60, WIDE: 5, EXP: 20, HALF: 15}
    calls = [{"case": case, "count": count} for case, count in counts.items()]
    return {"name": name, "runtime": runtime, "calls": calls, **fields}


def work(api, device, verdicts=None):
    """Reports on the cases that each shard names. Returns them by runtime and mode."""
    ran = {}
    while lease := device.claim():
        shard, cells = lease["work"], []
        for cell in shard["cells"]:
            start = f"{cell['op']}:{cell['dtype']}("
            ids = [each for each in shard["repeat"] or shard["named"] if each.startswith(start)]
            ids = ids if cell["check"] == "forward" else []
            ran.setdefault((lease["runtime"], cell["mode"]), set()).update(ids)
            wrong = {case: each for case, each in (verdicts or {}).items() if case in ids}
            repeats = {c: runs_of(wrong.get(c, "pass"), shard["times"]) for c in shard["repeat"]}
            regular = [] if shard["only_named"] or shard["repeat"] else ["regular"]
            cells.append(cell_report(cell, wrong, cases=[*regular, *ids], repeats=repeats))
        body = {"token": lease["token"], "cells": cells, "versions": device.versions}
        api.post(f"/worker/shards/{lease['shard']}/report", body, token=WORKER_TOKEN)
    return {where: ids for where, ids in ran.items() if ids}


def run(api, device, verdicts=None, *ops, **spec):
    job_id = api.submit(*ops, **spec)
    work(api, device, verdicts)
    return api.job(job_id), api.items(f"/jobs/{job_id}/traces")


def shares(report):
    return {outcome: share for outcome, share in report["shares"].items() if share}


def two_runtimes(api):
    offer = {"environment": "default", "modes": ["eager", "static"], "versions": {}}
    return api.device(offers=[{**offer, "runtime": name} for name in ("paddle", "torch")])


@given(st.lists(st.integers(0, 10**12), min_size=6, max_size=6).filter(any))
def test_shares_add_up_to_100_and_hide_nothing(numbers):
    counts = dict(zip(CallOutcome, numbers, strict=True))
    found, total = shares_of(counts), sum(numbers)
    assert round(sum(found.values()), 6) == 100
    for outcome, count in counts.items():
        assert (found[outcome] > 0, found[outcome] == 100) == (count > 0, count == total)
        assert abs(found[outcome] - 100 * count / total) <= 0.55
    assert (answer_of(counts) is Answer.YES) == (counts[CallOutcome.PASS] == total)


def test_a_model_whose_calls_all_pass_gets_a_yes(sqlite_api):
    job, [report] = run(sqlite_api, sqlite_api.device(), traces=[trace()])
    assert (job["conclusion"], job["reason"], job["traces"][0]["total"]) == ("success", "", 100)
    assert (report["answer"], shares(report), report["worst"]) == ("yes", {"pass": 100}, [])
    assert "traces" not in job["spec"]


def test_calls_are_weighted_by_their_counts_and_the_worst_come_first(api):
    verdicts = {WIDE: "fail", EXP: "fallback", HALF: "unsupported"}
    sent = trace(counts={RELU: 50, WIDE: 5, EXP: 20, HALF: 15}, unexpressed=[ODD])
    job, [report] = run(api, api.device(), verdicts, traces=[sent])
    assert (job["conclusion"], report["answer"]) == ("failure", "no")
    expected = {"pass": 50, "fail": 5, "fallback": 20, "unsupported": 15, "unexpressed": 10}
    assert shares(report) == expected
    assert [call["case"] for call in report["worst"]] == [WIDE, HALF, EXP]
    assert api.get(f"/failures/{report['worst'][0]['failure']}")["case_id"] == WIDE
    assert report["unexpressed"] == [ODD]
    markdown, page = api.get(f"/jobs/{job['id']}/report.md"), api.http.get(f"/jobs/{job['id']}")
    for text in (markdown, page.text):
        assert "50% pass, 5% fail, 15% unsupported, 20% fallback, 10% not expressed" in text
    page = api.http.get(f"/jobs/{job['id']}/traces")
    for text in (markdown, page.text):
        assert WIDE in text
        assert ODD["reason"] in text
    assert "<b>foo" not in page.text


@pytest.mark.parametrize(
    ("verdicts", "spec", "conclusion", "answer"),
    [
        ({HALF: "unsupported"}, {}, "failure", "no"),
        ({HALF: "flaky"}, {}, "failure", "no"),
        ({HALF: "error"}, {}, "error", "unknown"),
        ({}, {"dtypes": ["float32"]}, "error", "unknown"),
        ({}, {"ops": ["relu"]}, "error", "unknown"),
    ],
)
def test_a_model_that_would_not_run_or_did_not_run_whole_is_not_green(
    sqlite_api, verdicts, spec, conclusion, answer
):
    job, [report] = run(sqlite_api, sqlite_api.device(), verdicts, traces=[trace()], **spec)
    assert (job["conclusion"], report["answer"]) == (conclusion, answer)
    assert "exp" in job["reason"]
    assert HALF in [call["case"] for call in report["worst"]]


def test_a_call_that_is_left_out_is_an_error_however_many_are_worse(sqlite_api, monkeypatch):
    monkeypatch.setattr(trace_reports, "MAX_WORST_CALLS", 1)
    spec = {"traces": [trace()], "dtypes": ["float32"], "fail_on": ["fail"]}
    job, _ = run(sqlite_api, sqlite_api.device(), {EXP: "fallback"}, **spec)
    assert job["conclusion"] == "error"
    assert job["reason"].startswith("15 calls of net")


def test_a_call_that_the_accuracy_does_not_judge_is_an_error(sqlite_api):
    device = sqlite_api.device()
    job_id = sqlite_api.submit(traces=[trace(counts={RELU: 1, WIDE: 2})], accuracy="cann")
    lease = device.claim()
    symptoms = {WIDE: [{"verdict": "unsupported", "cause": NOT_JUDGED}]}
    [cell] = lease["work"]["cells"]
    cells = [cell_report(cell, {WIDE: "unsupported"}, cases=[RELU, WIDE], symptoms=symptoms)]
    body = {"token": lease["token"], "cells": cells, "versions": device.versions}
    device.post(f"/shards/{lease['shard']}/report", body)
    job = sqlite_api.job(job_id)
    assert job["conclusion"] == "error"
    assert WIDE in job["reason"]


def test_a_plain_case_with_no_kernel_still_fails_no_job(sqlite_api):
    job, reports = run(sqlite_api, sqlite_api.device(), {HALF: "unsupported"}, cases=[EXP, HALF])
    assert (job["conclusion"], reports, job["has_traces"]) == ("success", [], False)


def test_a_success_says_so_when_the_answer_is_not_yes(sqlite_api):
    device = sqlite_api.device()
    job, [report] = run(sqlite_api, device, traces=[trace(unexpressed=[ODD])])
    assert (job["conclusion"], report["answer"]) == ("success", "unknown")
    assert job["reason"].endswith("on Scripted1 is unknown, with 90.9% pass, 9.1% not expressed")
    job, _ = run(sqlite_api, device, {EXP: "fallback"}, traces=[trace()], fail_on=["fail"])
    assert job["conclusion"] == "success"
    assert job["reason"].endswith("is no, with 80% pass, 20% fallback")


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({}, {("paddle", "eager"): {RELU}, ("torch", "eager"): {EXP}}),
        ({"runtimes": ["torch"]}, {("torch", "eager"): {RELU, EXP}}),
        ({"modes": ["static"]}, {("paddle", "static"): {RELU}, ("torch", "static"): {EXP}}),
    ],
)
def test_a_trace_runs_where_it_was_traced_unless_the_job_says_otherwise(sqlite_api, spec, expected):
    device = two_runtimes(sqlite_api)
    traces = [trace("a", "paddle", {RELU: 1}), trace("b", "torch", {EXP: 1})]
    job_id = sqlite_api.submit(traces=traces, **spec)
    assert work(sqlite_api, device) == expected
    reports = sqlite_api.items(f"/jobs/{job_id}/traces")
    assert [(each["name"], each["answer"]) for each in reports] == [("a", "yes"), ("b", "yes")]


def test_a_plain_case_beside_a_trace_runs_in_every_mode(sqlite_api):
    device = sqlite_api.device()
    sqlite_api.submit(traces=[trace(counts={RELU: 1})], cases=[WIDE])
    ran = work(sqlite_api, device)
    assert ran == {("paddle", "eager"): {RELU, WIDE}, ("paddle", "static"): {WIDE}}


def test_two_spellings_of_one_call_add_up(sqlite_api):
    sent = trace(counts={RELU: 3, RELU.replace(",", ", "): 4, EXP: 3})
    _, [report] = run(sqlite_api, sqlite_api.device(), {RELU: "crash"}, traces=[sent])
    assert [(call["case"], call["count"]) for call in report["worst"]] == [(RELU, 7)]


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"traces": [trace(), trace("b", counts={EXP: 1, "relu": 1})]}, "traces.1.calls.1.case"),
        ({"traces": [trace(), trace()]}, "traces.1.name"),
        ({"traces": [trace("a/b")]}, "traces.0.name"),
        ({"traces": [trace(calls=[])]}, "traces.0.calls"),
        ({"traces": [trace(runtime="torch")]}, "runtimes"),
        ({"traces": [trace()], "explore": {"minutes": 1}}, "traces"),
    ],
)
def test_a_bad_trace_is_refused_by_its_place(sqlite_api, spec, field):
    sqlite_api.device()
    [error] = sqlite_api.call("POST", "/jobs", spec).json()["errors"]
    assert error["field"] == field


def test_a_rerun_claims_only_the_calls_that_it_ran(sqlite_api):
    device = sqlite_api.device()
    first, _ = run(sqlite_api, device, {EXP: "fail"}, traces=[trace()])
    rerun = sqlite_api.post(f"/jobs/{first['id']}/rerun")["id"]
    assert work(sqlite_api, device) == {("paddle", "eager"): {EXP}}
    [report] = sqlite_api.items(f"/jobs/{rerun}/traces")
    assert sqlite_api.job(rerun)["conclusion"] == "success"
    assert (report["answer"], shares(report)) == ("unknown", {"pass": 20, "not_run": 80})


def keep(api, sent):
    return api.post("/projects/default/traces", {"trace": sent})


def test_a_kept_trace_joins_regular_jobs_only_in_its_runtime_and_eager_mode(api):
    device = two_runtimes(api)
    keep(api, trace())
    job_id = api.submit("relu", "exp", runtimes=["paddle", "torch"], modes=["eager", "static"])
    assert work(api, device) == {("paddle", "eager"): {RELU, WIDE, EXP, HALF}}
    [report] = api.items(f"/jobs/{job_id}/traces")
    assert (report["kept"], report["answer"]) == (True, "yes")
    assert not run(api, device, cases=[EXP])[1]


def test_a_job_of_some_ops_claims_no_more_of_a_kept_model_than_it_ran(sqlite_api):
    device = sqlite_api.device()
    keep(sqlite_api, trace())
    job, [report] = run(sqlite_api, device, None, "exp")
    assert (job["conclusion"], job["reason"]) == ("success", "")
    assert (report["answer"], shares(report)) == ("unknown", {"pass": 35, "not_run": 65})
    assert not run(sqlite_api, device, None, "rsqrt")[1]


@pytest.mark.parametrize(
    ("before", "conclusion"),
    [({}, "failure"), ({HALF: "unsupported"}, "success"), (None, "error")],
    ids=["had the kernel", "lacked it too", "never ran the call"],
)
def test_a_missing_kernel_blocks_unless_the_baseline_lacked_it_too(sqlite_api, before, conclusion):
    device = sqlite_api.device()
    main = trace(counts={EXP: 1}) if before is None else trace()
    baseline, _ = run(sqlite_api, device, before, traces=[main])
    spec = {"traces": [trace()], "baseline": baseline["id"]}
    job, [report] = run(sqlite_api, device, {HALF: "unsupported"}, **spec)
    assert (job["conclusion"], report["answer"]) == (conclusion, "no")
    assert conclusion != "success" or "is no, with 85% pass, 15% unsupported" in job["reason"]


def test_a_kept_models_missing_kernel_fails_the_gate_until_it_is_known(sqlite_api):
    device = sqlite_api.device()
    keep(sqlite_api, trace())
    job, _ = run(sqlite_api, device, {HALF: "unsupported"}, "exp")
    assert job["conclusion"] == "failure"
    sqlite_api.post("/known-failures", {"pattern": "exp:fp16", "reason": "planned"})
    job, [report] = run(sqlite_api, device, {HALF: "unsupported"}, "exp")
    assert (job["conclusion"], report["answer"]) == ("success", "no")


def test_a_trace_is_replaced_and_removed_by_name_and_old_jobs_keep_their_report(api):
    device = api.device()
    keep(api, trace())
    job, before = run(api, device, None, "exp")
    keep(api, trace(counts={EXP: 2}, unexpressed=[ODD]))
    [kept] = api.items("/projects/default/traces")
    assert (kept["name"], kept["total"], kept["cases"], kept["not_expressed"]) == ("net", 12, 1, 10)
    assert "did you mean net" in api.call("DELETE", "/projects/default/traces/nett").text
    assert api.call("DELETE", "/projects/default/traces/net").status_code == 204
    assert api.items("/projects/default/traces") == run(api, device, None, "exp")[1] == []
    for days, expected in ((-1, before), (1, [])):
        with api.farm.writing() as session:
            retention.prune_traces(session, now() + timedelta(days=days))
        assert api.items(f"/jobs/{job['id']}/traces") == expected


def test_a_project_keeps_only_so_many_traces_and_only_of_valid_calls(sqlite_api):
    def refusal_of(sent):
        return sqlite_api.call("POST", "/projects/default/traces", {"trace": sent}).text

    assert "no valid call" in refusal_of(trace(counts={"add:float32(x=normal[2],y=normal[3])": 1}))
    large = {"exp:float32(x=normal[32000,4096])": 1}
    for number in [*range(MAX_TRACES), 0]:
        keep(sqlite_api, trace(f"net{number}", counts=large))
    assert f"may keep {MAX_TRACES} traces" in refusal_of(trace(counts=large))


def test_a_trace_is_refused_with_a_reason_if_trying_it_ends_the_process(sqlite_api, monkeypatch):
    monkeypatch.setattr(sys, "executable", shutil.which("false"))
    reply = sqlite_api.call("POST", "/projects/default/traces", {"trace": trace()})
    assert reply.status_code == 422
    assert "ended with status 1" in reply.text
