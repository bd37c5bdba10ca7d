from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from opfarm_api.ci.triggers import nightly, processor
from opfarm_models.messages.projects import Nightly
from tests.support.gate import let_pass
from tests.support.scripted import ONE_CELL

YEAR = 366 * 24 * 3600
# Yearly, so that the real clock hardly ever rings it during a test.
NIGHTLY = {"schedule": "17 2 9 3 *", "job": {"ops": ["tanh"], "level": "thorough", **ONE_CELL}}


def test_a_schedule_is_read_in_its_time_zone():
    night = Nightly(schedule="0 2 * * *", timezone="Asia/Shanghai")
    due = nightly.next_after(night, datetime(2026, 5, 1, 12, tzinfo=UTC))
    assert due == datetime(2026, 5, 1, 18, tzinfo=UTC)


def test_replicas_build_the_branchs_head_once_however_many_nights_they_missed(replicas, forge):
    gate, other = replicas
    gate.configure(nightly=NIGHTLY)
    nightly.run_due(other.farm)
    assert gate.triggers() == []
    let_pass(gate.api, 3 * YEAR)
    gate.configure(nightly=NIGHTLY)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(nightly.run_due, [gate.api.farm, other.farm] * 2))
    nightly.run_due(other.farm)
    gate.process()
    gate.work()
    (job,) = gate.jobs()
    head = forge.branches["main"]
    assert (job["spec"]["ops"], job["spec"]["level"]) == (["tanh"], "thorough")
    assert (job["branch"], job["spec"]["build"]["commit"]) == ("main", head)
    status = forge.status(head)
    assert (status["context"], status["state"]) == ("opfarm/default/nightly", "success")

    gate.configure()
    let_pass(gate.api, YEAR)
    nightly.run_due(other.farm)
    assert len(gate.triggers()) == 1


def test_with_no_forge_it_runs_the_branchs_latest_code_over_its_own_packages(api):
    api.device()
    job = NIGHTLY["job"] | {"build": {"requirements": ["paddlepaddle"]}}
    code = {"repository": "file:///srv/kernels.git", "build_command": "make"}
    api.put("/projects/default", code | {"nightly": NIGHTLY | {"job": job}})
    api.submit("add", branch="main", commit="a" * 40, build={"commit": "a" * 40})
    api.submit("add", branch="main", pull_request=3, build={"commit": "b" * 40})
    api.submit("add", branch="main", timing={}, build={"commit": "c" * 40})
    let_pass(api, YEAR)
    nightly.run_due(api.farm)
    processor.process_due(api.farm)
    spec = api.items("/jobs")[0]["spec"]
    assert (spec["ops"], spec["baseline"]) == (["tanh"], "main")
    assert (spec["build"]["commit"], spec["build"]["requirements"]) == ("a" * 40, ["paddlepaddle"])
