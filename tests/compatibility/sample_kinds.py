"""The sample farm's explorations, traces, timings, bisections and other special jobs.

Each kind has a project and a model of device to itself, so none takes another's shards.
"""

import hashlib
from datetime import timedelta
from itertools import pairwise
from unittest.mock import patch

import time_machine

from opfarm_api.jobs import overviews
from opfarm_models.tables.base import now
from tests.support import scripted_timings
from tests.support.own_ops import report_ops
from tests.support.scripted import ONE_CELL, ScriptedDevice, cell_report
from tests.support.scripted_kernels import Bug, KernelDevice

FIND = "rsqrt:float32(x=positive[3,448])"
RELU, EXP = "relu:float32(x=normal[8,16])", "exp:float32(x=normal[8])"
OWN_OPS = b"# This stands for a file of ops.\n"
COMMITS = [digit * 40 for digit in "12345"]

_REPOSITORY = {"repository": "https://forge.example/lab/kernels.git", "build_command": "make"}
_FIRST_BAD = 2


def fill(api):
    """Returns the ids of the jobs, and the leases of those that are still running."""
    jobs, leases = {}, {}
    for finished in (_named_cases, _traces, _flags_and_accuracy, _control, _blame):
        jobs |= finished(api)
    for name, with_one_running in {
        "exploration": _explorations,
        "timing": _timings,
        "own_ops": _own_ops,
        "bisection": _bisections,
    }.items():
        jobs[name], leases[name] = with_one_running(api)
    return jobs, leases


def _place(api, name, kind=ScriptedDevice, **registration):
    """A device, and the fields of a job that runs only on it."""
    device = kind(api, f"{name}:chip0", model=name, **registration)
    return device, {"project": name, "devices": [name]}


def go_on(api, leases):
    """Each device that `fill` left at work reports."""

    def device_of(name):
        return _place(api, name)[0]

    report_search(device_of("explored"), leases["exploration"], "exp:float32(x=normal[5])")
    scripted_timings.report(device_of("timed"), leases["timing"])
    report_ops(device_of("own"), leases["own_ops"], ["rope"])
    report_repeats(device_of("bisected"), leases["bisection"], "fail")


def _send(device, lease, **found):
    body = {"token": lease["token"], "versions": device.versions, "flags": lease["flags"]}
    device.post(f"/shards/{lease['shard']}/report", body | found)


def _named_cases(api):
    device, spec = _place(api, "named")
    api.post("/projects/named/cases", {"cases": [FIND], "reason": "探索发现"})
    tiles = {"shape": [3, 448], "wrong": 3, "tiles": [[0, 0.5]]}
    [failure] = cell_report({}, {FIND: "fail"})["failures"]
    failure["error_map"] = tiles | {"original": tiles | {"case_id": FIND, "region": "the end"}}
    failure["stack"] = [{"library": "libnpu.so", "function": "Rsqrt", "in_plugin": True}]
    report = {"cases": [FIND], "failures": [failure]}
    job = device.run({FIND: "fail"}, ops=(), cases=[FIND], report=report, **spec)
    return {"named_cases": job["id"]}


def _traces(api):
    def trace(name):
        calls = [{"case": RELU, "count": 60}, {"case": EXP, "count": 30}]
        odd = {"call": "paddle.foo(x=float32[2])", "count": 10, "reason": "the catalog has no foo"}
        return {"name": name, "runtime": "paddle", "calls": calls, "unexpressed": [odd]}

    def cases_of(cell):
        return {"cases": [RELU if cell["op"] == "relu" else EXP]}

    def run(**fields):
        job = api.submit(**ONE_CELL | spec | fields)
        device.work(lambda cell: {EXP: "fail"} if cell["op"] == "exp" else {}, fields_of=cases_of)
        return job

    device, spec = _place(api, "traced")
    sent = run(traces=[trace("sent")])
    for name in ("kept", "removed"):
        api.post("/projects/traced/traces", {"trace": trace(name), "reason": "a customer's"})
    kept = run(ops=["relu", "exp"])
    api.call("DELETE", "/projects/traced/traces/removed").raise_for_status()
    return {"sent_trace": sent, "kept_traces": kept}


def _flags_and_accuracy(api):
    device, spec = _place(api, "tolerant", switches={"FLAGS_fast": "bool"})
    table = [{"op": "rsqrt", "dtype": "fp32", "rtol": 1e-3}, {"op": "exp", "standard": "cann"}]
    api.put("/projects/tolerant", {"accuracy": table, "block_on": "device"})
    report = {
        "allowances": ["cann"],
        "conventions": ["Paddle rounds halves away from zero"],
        "symptoms": {"a": [{"verdict": "pass", "error": 3.5, "digest": "abc"}]},
    }
    commit = {"branch": "main", "commit": COMMITS[0], "committed_at": "2026-01-01T00:00:00Z"}
    job = device.run(flags={"FLAGS_fast": "1"}, report=report, **spec | commit)
    return {"flags_and_accuracy": job["id"]}


def _control(api):
    """A race that a pull request meets is also sought on the baseline's build."""
    device, spec = _place(api, "controlled")
    for name, verdicts, fields in (
        ("old", {}, {"commit": COMMITS[0]}),
        ("new", {"a": "flaky"}, {"commit": COMMITS[1], "baseline": "main", "pull_request": 3}),
    ):
        build = scripted_timings.build_of(api, name)
        job = api.submit("rsqrt", build=build, branch="main", **ONE_CELL | spec | fields)
        scripted_timings.install(device)
        device.work(verdicts)
    return {"control": job}


def _blame(api):
    """The second job has the first one's verdicts for the cases that it does not run."""
    device, spec = _place(api, "blamed", KernelDevice)
    bugs = {
        "neg": Bug({"a": "crash"}),
        "add": Bug(blame="framework", severity={"float32": "precision"}),
        "exp": Bug({"b": "fallback"}),
    }
    # Only large jobs get an overview, and one of those would double the size of the sample.
    with patch("opfarm_models.queries.overviews.FEWEST_CELLS", 1):
        job = device.run_with(bugs, dtypes=["float32"], **spec)
        overviews.make_next(api.farm)
        device.run_with(ops=["add"], cases="bc", dtypes=["float32"], classes=["ordinary"], **spec)
    known = {"project": "blamed", "pattern": "op=neg", "reason": "reported", "job": job}
    api.post("/known-failures", known)
    return {"blame": job}


def report_search(device, lease, find=None):
    work = lease["work"]
    [cell], [search] = work["regular"]["cells"], work["searches"]
    _send(
        device,
        lease,
        cells=[] if search["is_ready"] else [cell_report(cell)],
        finds=[cell_report(cell, {find: "fail"}, cases=[find])] if find else [],
        searches=[{"is_ready": True, "leads": [FIND]}],
        mutants=100,
    )


def _explorations(api):
    device, spec = _place(api, "explored")
    with time_machine.travel(now() - timedelta(minutes=2)):
        ended = api.submit("rsqrt", explore={"minutes": 1}, **ONE_CELL | spec)
        report_search(device, device.claim())
        report_search(device, device.claim(), FIND)
    api.sweep()
    api.post("/projects/explored/cases", {"cases": [FIND], "reason": f"found by job {ended}"})
    api.submit("exp", explore={"minutes": 60}, **ONE_CELL | spec)
    return ended, device.claim()


def _timings(api):
    def submit(name, **fields):
        build = scripted_timings.build_of(api, name)
        return api.submit("rsqrt", timing={}, branch="main", build=build, **spec | fields)

    device, spec = _place(api, "timed")
    submit("fast", commit=COMMITS[0])
    scripted_timings.time_all(device, operations=10**7)
    slower = submit("slow", commit=COMMITS[1], baseline="main")
    scripted_timings.time_all(device, seconds=0.002, **scripted_timings.compared("slower", 2.0))
    submit("slow", commit=COMMITS[1])
    return slower, device.claim()


def _own_ops(api):
    device, spec = _place(api, "own")
    api.put("/projects/own", _REPOSITORY | {"ops": "tests/ops"})
    file = api.upload(OWN_OPS) | {"name": "my_ops.py"}
    for source in ({"ops_files": [file]}, {"commit": COMMITS[0], "branch": "main"}):
        job = api.submit("own:*", **ONE_CELL | spec | source)
        report_ops(device, device.claim(), ["rope"], hashlib.sha256(OWN_OPS).hexdigest())
        device.work({"a": "fail"})
    api.submit("own:*", commit=COMMITS[1], **ONE_CELL | spec)
    return job, device.claim()


def report_repeats(device, lease, verdict):
    work = lease["work"]
    runs = [{"verdict": verdict, "cause": "cause of a"}] * work["times"]
    found = {"repeats": {"a": [verdict] * work["times"]}}
    found["symptoms"] = {} if verdict == "pass" else {"a": runs}
    _send(device, lease, cells=[cell_report(work["cells"][0], **found)])


def _bisections(api):
    device, spec = _place(api, "bisected")
    api.put("/projects/bisected", _REPOSITORY)
    wheel, commit_of = api.upload(b"This stands for a compiled wheel.\n"), {}

    def claim():
        api.sweep()
        while task := device.claim_build():
            commit_of[task["key"]] = task["compilation"]["checkout"]["commit"]
            device.report_build(task, compiled=[wheel])
        return device.claim()

    def run(commit, verdicts=None):
        built = {"branch": "main", "commit": commit, "build": {"commit": commit}}
        job = api.submit("rsqrt", "exp", **ONE_CELL | spec | built)
        while lease := claim():
            device.report(lease, verdicts).raise_for_status()
        return job

    def start(result):
        job = api.post(f"/failures/{result['failures'][0]['id']}/bisect", {})["id"]
        listed = [
            {"commit": commit, "parents": [parent], "subject": "加速", "author": "Li Hua"}
            for parent, commit in pairwise(COMMITS)
        ]
        listing = {"good": {"commit": COMMITS[0]}, "commits": listed, "is_on_a_branch": True}
        _send(device, claim(), commits=listing)
        return job

    run(COMMITS[0])
    first, second = api.results(run(COMMITS[-1], {"a": "fail"}))
    found = start(first)
    while lease := claim():
        is_bad = COMMITS.index(commit_of[lease["build"]]) >= _FIRST_BAD
        report_repeats(device, lease, "fail" if is_bad else "pass")
    assert api.get(f"/bisections/{found}")["commit"] == COMMITS[_FIRST_BAD]
    start(second)
    return found, claim()
