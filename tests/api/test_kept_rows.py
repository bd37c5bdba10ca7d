"""What a server has kept of a branch is what a server that has just started would read."""

import copy
import random
from unittest.mock import patch

import pytest
from sqlalchemy import update

from opfarm_api.gate import kernel_verdicts
from opfarm_api.jobs import branch_overviews, branch_tables, kept_rows
from opfarm_models.messages.filters import ViewFilter
from opfarm_models.queries import branch_results, matrix
from opfarm_models.queries.overviews import note_relabeling
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Cell
from tests.support.scripted import ONE_CELL
from tests.support.scripted_kernels import Bug, KernelDevice

MAIN = ViewFilter(project="default")
OPS = ["add", "exp", "neg", "deg2rad"]
A, B, C, D = (letter * 40 for letter in "abcd")


def main_line(farm):
    with farm.reading() as session:
        return read_in(farm, session)


def read_in(farm, session):
    places = matrix.places(session, "default")
    table, failing = branch_tables.of(farm, session, MAIN, places, by_mode=False)
    overviews = [branch_overviews.of(farm, s) for s in branch_results.scopes(places, MAIN)]
    tiles = [(r.op, r.side, [table.tiles[n] for n in r.tiles], r.passed) for r in table.rows]
    return {
        "tiles": (table.dtypes, tiles),
        "failing": {cell.result: cell for cell in failing},
        "causes": [each.causes(session) for each in overviews],
        "kernels": [each.kernels(session) for each in overviews],
    }


def assert_is_current(api):
    kept = main_line(api.farm)
    # Everything is kept by farm, so a copy has nothing.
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
    for _ in range(10):
        if api.job(job)["state"] == "done":
            break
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


def test_after_another_chip_has_replaced_a_result_of_a_running_job(api):
    bad, good = (KernelDevice(api, f"{host}:chip0") for host in "ab")
    bad.run_with(ops=["add"], commit=A)
    slow, _ = (api.device(f"{host}:chip0", model="Scripted2") for host in "yz")
    job = api.submit("add", branch="main", commit=B, baseline="main", **ONE_CELL)
    slow.work({"a": "fail"})
    bad.work({"a": "fail"})
    main_line(api.farm)
    good.report(good.claim())
    good.report(good.claim(), {"b": "fail"})
    assert api.job(job)["state"] == "running"
    [cause] = assert_is_current(api)["causes"][0].causes
    assert cause.name == "cause of b"


def test_after_cells_were_relabelled(sqlite_api):
    job = KernelDevice(sqlite_api, "host1:chip0").run_with({"add": Bug()})
    main_line(sqlite_api.farm)
    with sqlite_api.farm.writing() as session:
        session.execute(update(Cell).filter_by(dtype="float16").values(dtype="bfloat16"))
        note_relabeling(session, session.get_one(Job, job))
    assert "bfloat16" in assert_is_current(sqlite_api)["tiles"][0]


def test_after_a_change_came_and_went_while_a_reader_waited(api):
    device = KernelDevice(api, "host1:chip0")
    device.run_with({"add": Bug()})
    device.run_with(ops=["add"], branch="develop")
    with api.farm.reading() as session:
        [scope] = branch_results.scopes(matrix.places(session, "default"), MAIN)
        branch_overviews.of(api.farm, scope).stamp(session)
        api.put("/projects/default", {"default_branch": "develop"})
        read_in(api.farm, session)
    api.put("/projects/default", {"default_branch": "main"})
    assert assert_is_current(api)["failing"]


@pytest.mark.parametrize(
    "step",
    [(branch_tables, "table"), (branch_overviews, "grouped"), (kernel_verdicts, "of_results")],
)
@pytest.mark.parametrize("bugs", [{}, {"add": Bug()}])
def test_after_a_reader_failed_halfway(sqlite_api, step, bugs):
    device = KernelDevice(sqlite_api, "host1:chip0")
    device.run_with(ops=["add"], cases="a")
    main_line(sqlite_api.farm)
    device.run_with(bugs, ops=["add"])
    with patch.object(*step, side_effect=MemoryError), pytest.raises(MemoryError):
        main_line(sqlite_api.farm)
    assert_is_current(sqlite_api)


@pytest.mark.parametrize(("most_named", "read_again"), [(2, {"add", "exp"}), (1, None)])
def test_other_ops_are_read_again_only_if_many_have_changed(
    sqlite_api, monkeypatch, most_named, read_again
):
    monkeypatch.setattr(kept_rows, "_MOST_NAMED", most_named)
    device = KernelDevice(sqlite_api, "host1:chip0")
    device.run_with(dict.fromkeys(OPS, Bug()))
    main_line(sqlite_api.farm)
    device.run_with(ops=["add", "exp"])
    with patch.object(matrix, "has_op_in", wraps=matrix.has_op_in) as asked:
        main_line(sqlite_api.farm)
    named = [call.args[0] for call in asked.call_args_list if call.args[0]]
    # Once each for the tiles, the failing cells, the causes and the kernels.
    assert named == ([read_again] * 4 if read_again else [])
    failing = assert_is_current(sqlite_api)["failing"]
    assert {cell.op for cell in failing.values()} == {"neg", "deg2rad"}
