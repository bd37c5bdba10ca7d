"""Finding jobs by their kind."""

from tests.api.suites.test_imports import PYTEST, send
from tests.api.test_traces import trace
from tests.support.scripted import ONE_CELL


def test_each_kind_lists_only_its_own_jobs(api):
    api.device()
    api.submit("rsqrt", **ONE_CELL)
    expected = {
        "trace": [api.submit(traces=[trace()])],
        "timing": [api.submit("rsqrt", timing={}), api.submit(traces=[trace()], timing={})],
        "exploration": [api.submit("rsqrt", explore={"minutes": 1})],
        "import": [send(api, PYTEST).json()["id"]],
        "suite": [],
        "bisection": [],
    }
    api.post("/projects/default/traces", {"trace": trace()})
    expected["trace"].append(api.submit("relu", **ONE_CELL))
    found = {kind: sorted(job["id"] for job in api.items("/jobs", kind=kind)) for kind in expected}
    assert found == expected
    assert api.call("GET", "/jobs", kind="model").status_code == 422
