"""Timing jobs on a scripted farm."""

CASE = "rsqrt:float32(x=positive[512,512])"


def compared(speed, ratio=None, **fields):
    return {"comparison": {"speed": speed, "ratio": ratio, "baseline_seconds": 0.001, **fields}}


def build_of(api, name):
    return {"wheels": [api.upload(name.encode())]}


def install(device, ok=True):
    """Installs or fails the build that the farm wants next. Returns its key."""
    if task := device.claim_build():
        device.report_build(task, ok, log="its log")
    return task and task["key"]


def report(device, lease, **fields):
    work = lease["work"]
    measured = {"verdict": "pass", "seconds": 0.001, "median_seconds": 0.0011, "bytes": 10**6}
    timings = [
        {"cell": cell, "case": case, **measured, **fields}
        for cell in work["cases"]["cells"]
        for case in work["cases"]["named"] or [CASE]
        if not work["only_installs"]
    ]
    body = {"token": lease["token"], "versions": device.versions, "timings": timings}
    device.post(f"/shards/{lease['shard']}/report", body)


def time_all(device, **fields):
    """Does all that the farm has for it. Returns the leases."""
    leases = []
    while (lease := device.claim()) or install(device):
        if lease:
            report(device, lease, **fields)
            leases.append(lease)
    return leases


def timed(api, device, measured=None, **spec):
    """A job of rsqrt, once it has been done."""
    job_id = api.submit("rsqrt", timing={}, devices=[device.id], **spec)
    time_all(device, **measured or {})
    return api.job(job_id)
