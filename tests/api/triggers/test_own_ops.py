"""Webhooks of a project that declares ops of its own."""

import pytest

from tests.support.gate import rsqrt_edit
from tests.support.own_ops import report_ops

DECLARATION = {"tests/ops/test_rsqrt_op.py": "OPS = []"}


@pytest.fixture(autouse=True)
def _with_own_ops(gate):
    gate.configure(job={"ops": ["rsqrt", "tanh", "rope"]}, ops="tests/ops")


def list_ops(gate, by_commit):
    """Answer both listings. A text in place of names is why that commit's are broken."""
    for _ in by_commit:
        lease = gate.device.claim()
        found = by_commit[lease["work"]["source"]["checkout"]["commit"]]
        if isinstance(found, str):
            gate.device.hand_back(lease, "job_fault", found)
        else:
            report_ops(gate.device, lease, found)


@pytest.mark.parametrize("base_has", [[], "tests/ops/a.py, line 1: SyntaxError"])
def test_a_pull_request_is_red_for_the_op_that_it_brings(gate, forge, base_has):
    gate.deliver(forge.open_pull(rsqrt_edit() | DECLARATION))
    head = forge.pulls[7].commit
    list_ops(gate, {forge.branches["main"]: base_has, head: ["rope", "unasked"]})
    gate.work(failing={head: "rope"})
    baseline, job = gate.jobs()
    assert [result["op"] for result in gate.api.results(baseline["id"])] == ["rsqrt"]
    changes = {result["op"]: result["change"] for result in gate.api.results(job["id"])}
    assert (changes, forge.status()["state"]) == ({"rsqrt": None, "rope": "new"}, "failure")


def test_a_changed_declaration_runs_them_though_its_path_is_ignored(gate, forge):
    gate.configure(job={"ops": ["*"]}, ops="tests/ops", forge={"ignore": ["tests/*"]})
    gate.deliver(forge.open_pull(DECLARATION))
    assert gate.jobs()[-1]["spec"]["ops"] == ["own:*"]


def test_a_forks_declarations_are_not_even_listed_before_approval(gate, forge):
    gate.deliver(forge.open_pull(DECLARATION, from_fork=True, author="stranger"))
    gate.api.sweep()
    assert gate.device.claim() is None
    gate.api.post(f"/jobs/{gate.jobs()[-1]['id']}/approve")
    assert gate.device.claim()["work"]["kind"] == "ops"


def test_a_change_that_affects_none_of_the_ops_asked_for_is_green(gate, forge):
    gate.configure(job={"ops": ["ta*"]}, ops="tests/ops")
    gate.deliver(forge.open_pull(rsqrt_edit()))
    list_ops(gate, dict.fromkeys([forge.branches["main"], forge.pulls[7].commit], ("rope",)))
    gate.work()
    assert forge.status()["state"] == "success"
