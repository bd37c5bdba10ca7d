"""What a server has kept of a branch is what a server that has just started would read."""

import copy
import random

import pytest

from opfarm_api.jobs import branch_overviews, branch_tables, kept_rows
from opfarm_models.messages.filters import ViewFilter
from opfarm_models.queries import branch_results, matrix
from tests.support.scripted_kernels import Bug, KernelDevice

OPS = ["add", "exp", "neg", "deg2rad"]
A, B, C, D = (letter * 40 for letter in "abcd")


def main_line(farm):
    wanted = ViewFilter(project="default")
    with farm.reading() as session:
        places = matrix.places(session, "default")
        table, failing = branch_tables.of(farm, session, wanted, places, by_mode=False)
        overviews = [branch_overviews.of(farm, s) for s in branch_results.scopes(places, wanted)]
        return {
            "tiles": [
                (r.op, r.side, [table.tiles[n] for n in r.tiles], r.passed) for r in table.rows
            ],
            "failing": {cell.result: cell for cell in failing},
            "causes": [each.causes(session) for each in overviews],
            "kernels": [each.kernels(session) for each in overviews],
        }


def assert_is_current(api):
    kept = main_line(api.farm)
    assert kept == main_line(copy.copy(api.farm))
    return kept


def run_any_job(rng, device):
    ops, cases = rng.sample(OPS, rng.randint(1, 3)), rng.choice(["abc", "abc", "a", "b"])
    verdicts = ["fail", "crash", "fallback", "unsupported"]
    bugs = {
        op: Bug({rng.choice(cases): rng.choice(verdicts)}, rng.choice(["device", "framework"]))
        for op in ops
        if rng.random() < 0.6
    }
    spec = {"commit": rng.choice([A, B, C, D]), "baseline": rng.choice([None, "main"])}
    spec |= rng.choice([{}, {}, {"dtypes": ["float16"]}, {"branch": "release"}])
    spec |= {} if cases == "abc" else {"level": "smoke", "seed": rng.randrange(3)}
    device.run_with(bugs, ops=ops, cases=cases, **spec)


@pytest.mark.parametrize("seed", range(3))
def test_after_any_jobs(api, seed):
    rng, device = random.Random(seed), KernelDevice(api, "host1:chip0")
    device.run_with(ops=OPS, commit=A)
    failing = set()
    for _ in range(10):
        for _ in range(rng.randint(1, 2)):
            run_any_job(rng, device)
        failing.update(assert_is_current(api)["failing"])
    assert len(failing) > 5


def test_after_a_job_has_settled_what_is_new(api):
    device = KernelDevice(api, "host1:chip0")
    device.run_with(ops=["add"], commit=A)
    other = api.device("b:chip0", model="Scripted2")
    job = device.run_with({"add": Bug()}, commit=B, baseline="main")
    while api.job(job)["state"] != "done":
        assert not any(cell.change for cell in assert_is_current(api)["failing"].values())
        other.work()
        device.work({"a": "fail"})
    assert {cell.change for cell in assert_is_current(api)["failing"].values()} == {"new"}


def test_after_a_late_result_has_replaced_one_of_a_cells_sources(api):
    device = KernelDevice(api, "host1:chip0")
    older = {"commit": A, "cases": "b", "level": "smoke"}
    device.run_with({"add": Bug({"b": "fail"})}, **older)
    device.run_with({"add": Bug()}, commit=B, cases="a", level="smoke", seed=1)
    assert_is_current(api)
    device.run_with({"add": Bug({"b": "fail"}, blame="framework")}, **older)
    [found] = assert_is_current(api)["causes"]
    assert {cause.blame for cause in found.causes} == {"device", "framework"}


@pytest.mark.parametrize(("most_named", "is_kept"), [(2, True), (1, False)])
def test_other_ops_are_read_again_only_if_many_have_changed(
    sqlite_api, monkeypatch, most_named, is_kept
):
    monkeypatch.setattr(kept_rows, "_MOST_NAMED", most_named)
    device = KernelDevice(sqlite_api, "host1:chip0")
    device.run_with(dict.fromkeys(OPS, Bug()))
    before = main_line(sqlite_api.farm)["failing"]
    device.run_with(ops=["add", "exp"])
    after = assert_is_current(sqlite_api)["failing"]
    assert {cell.op for cell in after.values()} == {"neg", "deg2rad"}
    assert {cell is before[result] for result, cell in after.items()} == {is_kept}
