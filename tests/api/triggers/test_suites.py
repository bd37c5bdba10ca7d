import pytest

from tests.support.gate import rsqrt_edit
from tests.support.scripted import work_on_suite

SUITES = {"ut": {"files": ["ut/test_*.py"], "harness": "pytest"}}
RSQRT, ADD = "ut/test_rsqrt_op.py", "ut/test_add_op.py"
GREEN = {RSQRT: {"test_fp16": "pass"}, ADD: {"test_fp16": "pass"}}


def work(gate, forge, changes):
    """Gives the files that ran for the pull request, whose tests differ by `changes`."""
    gate.build()
    ran = set()
    while lease := gate.device.claim():
        is_head = gate.api.job(lease["job"])["commit"] == forge.pulls[7].commit
        if lease["work"]["kind"] == "cases":
            gate.device.report(lease)
        else:
            work_on_suite(gate.device, lease, GREEN | changes if is_head else GREEN)
            ran |= {lease["work"].get("file")} if is_head else set()
    gate.api.sweep()
    gate.process()
    return ran - {None}


@pytest.mark.parametrize(
    ("edit", "files", "sources"),
    [
        (rsqrt_edit(), {RSQRT}, {"farm", "suite"}),
        ({ADD: "edited"}, {ADD}, {"suite"}),
        (rsqrt_edit() | {ADD: "edited"}, {RSQRT, ADD}, {"farm", "suite"}),
        ({"runtime/device.cc": "edited"}, {RSQRT, ADD}, {"farm", "suite"}),
        ({"kernels/activation kernels.cc": None}, set(), {"farm", "suite"}),
    ],
    ids=["kernel", "test", "both", "anything", "untested op"],
)
def test_changed_files_choose_a_suites_files(gate, forge, edit, files, sources):
    gate.configure(suites=SUITES)
    gate.deliver(forge.open_pull(edit))
    assert work(gate, forge, {}) == files
    assert {job["source"] for job in gate.jobs()} == sources
    assert forge.status(forge.pulls[7].commit)["state"] == "success"


def test_a_file_that_stops_importing_turns_the_status_red(gate, forge):
    gate.configure(suites=SUITES)
    gate.deliver(forge.open_pull(rsqrt_edit()))
    work(gate, forge, {RSQRT: {"": "fail"}})
    assert forge.status(forge.pulls[7].commit)["state"] == "failure"
    assert RSQRT in forge.comments[0].body


def test_a_rerun_keeps_a_failing_file_whose_op_the_catalog_lacks(gate, forge):
    odd = "ut/test_odd_op.py"
    gate.configure(suites=SUITES)
    gate.api.submit(suite="ut", commit="abc1234", branch="main")
    while lease := gate.device.claim():
        work_on_suite(gate.device, lease, GREEN | {odd: {"test_a": "pass"}})
    broken = {odd: {"test_a": "fail"}}
    gate.deliver(forge.open_pull(rsqrt_edit()))
    assert odd in work(gate, forge, broken)
    failed = [job for job in gate.jobs() if job["source"] == "suite"][-1]
    gate.api.post(f"/jobs/{failed['id']}/rerun")
    assert work(gate, forge, broken) == {odd}
