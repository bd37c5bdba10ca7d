"""Fills a farm, through its API, with something of everything that it stores."""

import threading
from contextlib import contextmanager
from unittest.mock import patch

import uvicorn
from sqlalchemy import select

from opfarm_api.jobs.imports import recording
from opfarm_models.tables.results import KernelRegistry
from tests.compatibility import sample_kinds
from tests.support.api import ADMIN_TOKEN, WORKER_TOKEN, bearer
from tests.support.listener import Reply
from tests.support.scripted import ONE_CELL, work_on_suite
from tests.support.services import eventually

WHEEL = b"This stands for a wheel.\n"
CALLBACK_SECRET = "a secret for callbacks"
KERNEL = "kernels/rsqrt_kernel.cc"
FORGE_FILES = {KERNEL: "PD_REGISTER_PLUGIN_KERNEL(rsqrt, npu, ALL_LAYOUT, K, float) {}"}

_SUITE = {"project": "suites", "suite": "ut", "commit": "abc1234"}
_SUITE_FILES = {
    "ut/test_add_op.py": {"TestFP16::test_a": "pass", "TestFP32::test_a": "fail"},
    "ut/test_rsqrt_op.py": {"TestFP16::test_a": "unsupported"},
}
_JUNIT = """<testsuite name="pytest">
<testcase classname="test_tanh_op.TestFP16" name="test_check_output" time="0.5"/>
<testcase classname="test_tanh_op.TestFP16" name="test_check_grad" time="1.5">
<failure message="梯度不一致: 0.5 != 0.25">test_tanh_op.py:9: AssertionError</failure>
</testcase></testsuite>"""


def fill(api, processes, forge, receiver):
    """Returns what its users hold: tokens, a cookie and leases, and the ids of some jobs."""
    tokens = _tokens(api)
    with serving(api, processes.port):
        jobs = _real_failures(api, processes)
        device = api.device(kernels=["rsqrt", "a_kernel_that_no_op_covers"])
        jobs |= _branch_and_pull_request(api, device, tokens["submitter"])
        jobs |= _suite_and_import(api, device)
        jobs |= _builds(api, device)
        jobs |= _undelivered_callback(api, device, receiver)
        jobs |= _triggers(api, device, forge)
    forge.push({}).send(api).raise_for_status()  # Nothing processes it now.
    special, leases = sample_kinds.fill(api)
    jobs |= special | _two_chips(api)
    jobs |= _relabeled_test(api) | _interrupted_import(api)
    unfinished, lease = _unfinished(api, device)
    api.http.post("/sign-in", data={"token": tokens["submitter"]})
    cookies = dict(api.http.cookies)
    held = {"tokens": tokens, "cookies": cookies, "lease": lease, "leases": leases}
    return held | {"jobs": jobs | unfinished}


@contextmanager
def serving(api, port):
    """On a port, for other processes. The server's background tasks run meanwhile."""
    server = uvicorn.Server(uvicorn.Config(api.app, port=port, log_level="warning"))
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        eventually(lambda: server.started)
        yield
    finally:
        server.should_exit = True
        thread.join()


def _tokens(api):
    revoked = api.post("/tokens", {"name": "离职的同事"})
    api.call("DELETE", f"/tokens/{revoked['id']}").raise_for_status()
    return {
        "submitter": api.new_token("submitter", ["builds", "branches"]),
        "admin": api.new_token("admin"),
        "worker": api.new_token("worker"),
        "revoked": revoked["token"],
    }


def _real_failures(api, processes):
    worker = processes.worker("lab1", "--runtime", "paddle")
    api.wait_for_devices(1)
    job = api.run(
        "log_softmax", dtypes=["float32", "float16"], modes=["eager"], branch="main", seed=3
    )
    assert job["conclusion"] == "failure", "choose an op that this Paddle gets wrong"
    worker.stop()
    for device_id in api.devices():  # Paddle's list of kernels is large.
        api.call("DELETE", f"/devices/{device_id}").raise_for_status()
    with api.farm.writing() as session:  # The job's setup keeps that list too.
        registry = session.scalars(select(KernelRegistry)).one()
        registry.kernels = {k: dtypes for k, dtypes in registry.kernels.items() if "softmax" in k}
    return {"real": job["id"]}


def _branch_and_pull_request(api, device, token):
    def failing(*ops):
        return lambda cell: {"a": "fail"} if cell["op"] in ops else {}

    ops = ["add", "exp", "rsqrt"]
    main = {"ops": ops, "branch": "main", "report": {"worst_error": 0.25, "kernels": ["rsqrt"]}}
    device.run(commit="a" * 40, **main)
    baseline = device.run(failing("add", "exp"), commit="b" * 40, **main)
    known = {"pattern": "op=add", "cause": "cause of *", "reason": "精度不足"}
    api.post("/known-failures", known | {"link": "https://forge.example/issues/1"}, token=token)
    pull = {"branch": "main", "pull_request": 1, "baseline": "main", "commit": "c" * 40}
    pull_request = device.run(failing("add", "rsqrt"), ops=ops, require=["exp:fp32"], **pull)
    api.post(f"/jobs/{pull_request['id']}/rerun")
    device.work({"a": "crash", "b": "timeout", "c": "fallback"})

    gap = api.submit("tanh", **ONE_CELL | {"modes": []})
    refused = dict.fromkeys("abc", "unsupported")
    device.work(lambda cell: refused if cell["mode"] == "static" else {})

    spec = {"ops": ["abs", "cos"], **ONE_CELL}
    cancelled = api.post("/jobs", spec, token=token, headers={"Idempotency-Key": "run-5"})
    device.report(device.claim())
    api.post(f"/jobs/{cancelled['id']}/cancel")
    return {
        "baseline": baseline["id"],
        "pull_request": pull_request["id"],
        "mode_gap": gap,
        "cancelled": cancelled["id"],
    }


def _suite_and_import(api, device):
    settings = {
        "repository": "https://forge.example/lab/kernels.git",
        "suites": {"ut": {"files": ["ut/test_*.py"], "harness": "pytest"}},
        "naming": [{"test": "test_add_op", "mode": "static"}],
    }
    api.put("/projects/suites", settings)
    disabled = [{"name": "test_add_op::TestFP32", "reason": "hangs"}, {"name": "test_cast_op"}]
    api.post("/known-failures/import", {"project": "suites", "tests": disabled, "reason": "old"})
    suite = api.submit(branch="main", **_SUITE)
    while lease := device.claim():
        work_on_suite(device, lease, _SUITE_FILES, message="a message", output="some output")

    return {"suite": suite, "import": _import(api, "2025-03-01T08:00:00+08:00")}


def _import(api, ran_at):
    place = {"runtime": "paddle", "device": "npu", "model": "Ascend910B3", "branch": "main"}
    query = place | {"project": "suites", "ran_at": ran_at}
    reply = api.http.post(
        "/api/v1/imports", content=_JUNIT, params=query, headers=bearer(ADMIN_TOKEN)
    )
    return reply.raise_for_status().json()["id"]


def _interrupted_import(api):
    with patch.object(recording, "finish"):  # As if the server had died once it took the file.
        return {"interrupted_import": _import(api, "2025-03-02T08:00:00+08:00")}


def _relabeled_test(api):
    device = api.device("host6:chip0", model="Labeler")
    for traits in ({}, {"op": "abs", "dtype": "float16"}):
        job = api.submit(devices=["Labeler"], branch="main", **_SUITE)
        while lease := device.claim():
            work_on_suite(device, lease, {"ut/test_misc.py": {"T::test_a": "pass"}}, traits=traits)
    return {"relabeled": job}


def install_builds(device, ok=True):
    host = device.registration["host"]
    claim = {"host": host, "platform": "linux-x86_64", "installed": device.installed}
    while order := device.post("/builds/claim", claim):
        log = "installed" if ok else "no matching distribution"
        device.post(f"/builds/{order['id']}/report", {"ok": ok, "log": log})
        if ok:
            device.installed.append({"key": order["key"], "environment": order["environment"]})


def _builds(api, device):
    with_wheel = api.submit("rsqrt", build={"wheels": [api.upload(WHEEL)]}, **ONE_CELL)
    install_builds(device)
    device.work()
    broken = api.submit("rsqrt", build={"requirements": ["paddlepaddle==0.1"]}, **ONE_CELL)
    install_builds(device, ok=False)
    return {"with_wheel": with_wheel, "broken_build": broken}


def _undelivered_callback(api, device, receiver):
    api.put("/projects/default/secrets/callback", {"value": CALLBACK_SECRET})
    receiver.fail("POST", Reply(status=503), times=100)
    job = device.run(callback=f"{receiver.url}/done")
    eventually(lambda: receiver.calls)
    return {"callback": job["id"]}


def _triggers(api, device, forge):
    def triggers():
        return api.items("/projects/plugin/triggers")

    def deliver(webhook):
        webhook.send(api).raise_for_status()
        eventually(lambda: triggers()[0]["state"] == "started")
        return max(triggers()[0]["jobs"])

    job = {"ops": ["rsqrt"], "devices": ["Scripted1"], **ONE_CELL}
    nightly = {"schedule": "17 2 * * *", "timezone": "Asia/Shanghai", "job": job | {"seed": 1}}
    link = {"trusted_authors": ["member"], "rules": [{"paths": ["common/*"], "ops": ["*"]}]}
    forge.register(api, "plugin", link, job=job, nightly=nightly, require=["rsqrt:fp32"])
    edit = {KERNEL: f"{FORGE_FILES[KERNEL]} // faster"}
    tested = deliver(forge.open_pull(edit))
    install_builds(device)
    device.work()
    eventually(lambda: triggers()[0]["state"] == "reported")
    held = deliver(forge.open_pull(edit, 8, author="stranger", from_fork=True))
    eventually(lambda: forge.status(forge.pulls[8].commit))
    return {"triggered": tested, "needs_approval": held}


def _two_chips(api):
    first, second, third, drained = (api.device(f"host2:chip{n}", model="Twin") for n in range(4))
    api.post(f"/devices/{drained.id}/drain")

    def fail_on(chip, op):
        job = api.submit(op, devices=["Twin"], branch="main", **ONE_CELL)
        chip.work({"a": "fail"})
        return job

    flaky = fail_on(first, "exp")
    second.report(second.claim(), repeats={"a": ["pass", "fail", "pass"]})
    bad_chip = fail_on(third, "sin")  # No known failure excuses it, so another chip checks it.
    second.report(second.claim(), repeats={"a": ["pass"] * 3})
    second.work()
    return {"flaky": flaky, "bad_chip": bad_chip, "rechecking": fail_on(first, "rsqrt")}


def _unfinished(api, device):
    """Each has a model of its own, or no device would leave its shard waiting."""

    def submit(model, *ops, **spec):
        return api.submit(*ops, devices=[model], **spec)

    slow = api.device("host3:chip0", model="Slow")
    slow.run(devices=["Slow"], branch="main")
    pull = {"branch": "main", "pull_request": 2, "baseline": "main"}
    jobs = {"confirming": submit("Slow", "rsqrt", **ONE_CELL | pull)}
    slow.report(slow.claim(), {"a": "fail"}, confirmed=False)

    tester = api.device("host4:chip0", model="Tester")
    jobs["running_suite"] = submit("Tester", **_SUITE)
    work_on_suite(tester, tester.claim(), _SUITE_FILES)
    jobs["queued_suite"] = submit("Tester", **_SUITE)

    jobs["running"] = submit("Scripted1", "abs", **ONE_CELL)
    lease = device.claim()
    jobs["needs_baseline"] = submit("Scripted1", "abs", baseline=jobs["running"], **ONE_CELL)
    other = api.device("host1:chip1")
    other.work()
    other.post("/goodbye", {"device": other.id})  # Or later failures would wait for its check.
    jobs["queued"] = submit("Scripted1", "cos", priority=5, **ONE_CELL)
    jobs["needs_device"] = submit("Awaited", "rsqrt", wait=True, **ONE_CELL)
    jobs["needs_its_chip"] = submit(slow.id, "exp", **ONE_CELL)
    pinned = {"requirements": ["paddlepaddle==3.0.0"]}
    jobs["building"] = submit("Scripted1", "sin", build=pinned, **ONE_CELL)
    claim = {"host": "host1", "platform": "linux-x86_64", "installed": device.installed}
    api.post("/worker/builds/claim", claim, token=WORKER_TOKEN)
    assert all(api.job(job)["conclusion"] is None for job in jobs.values())
    return jobs, lease
