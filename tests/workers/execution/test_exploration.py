"""The search of an exploration, and shards of named cases, on the toy framework."""

import threading

from opfarm_models.messages.explorations import CellSearch
from opfarm_models.messages.workers import CaseWork, ExploreWork
from opfarm_ops.cases import case_from_id
from opfarm_ops.catalog import load_catalog
from opfarm_ops.vocabulary import CaseClass, CellSpec, Check, DType, Level, Verdict
from opfarm_workers.execution import explore, run_work


def work_on(op="rsqrt", **fields):
    cell = CellSpec(op, "", DType.FLOAT32, "eager", Check.FORWARD)
    return CaseWork(cells=[cell], level=Level.STANDARD, seed=0, classes=list(CaseClass), **fields)


def search(toy, earlier=None, *, seconds=600, mutants=400, seed=1):
    searches = earlier.searches if earlier else [CellSearch()]
    work = ExploreWork(
        regular=work_on(), searches=searches, seconds=seconds, most_mutants=mutants, seed=seed
    )
    return explore(work, toy.backend(), threading.Event())


def run(toy, op="rsqrt", **fields):
    [report] = run_work(work_on(op, **fields), toy.backend(), threading.Event())
    return report


def test_it_finds_a_bug_that_the_standard_cases_miss_and_a_kept_find_then_fails_them(toy):
    toy.plant("rsqrt skips_row_past_a_tile")
    assert run(toy).verdict is Verdict.PASS
    found = search(toy)
    assert [report.verdict for report in found.cells] == [Verdict.PASS]
    [report] = found.finds
    failure = report.failures[0]
    assert (failure.confirmed, failure.blame, failure.cause) == (True, "framework", "wrong values")
    assert toy.run_script(failure.script).returncode != 0
    assert case_from_id(failure.case_id, load_catalog()).tensors["x"].shape[1] == 1
    assert run(toy, named=[failure.case_id]).failures[0].case_ids == [failure.case_id]

    again = search(toy, found, seed=2)
    assert again.cells == []
    assert failure.cause not in [each.cause for report in again.finds for each in report.failures]


def test_a_right_kernel_has_no_find_and_the_search_follows_its_larger_errors(toy):
    toy.plant("rsqrt less_exact_in_4d")
    found = search(toy)
    assert (found.mutants, found.finds) == (400, [])
    assert case_from_id(found.searches[0].leads[-1], load_catalog()).tensors["x"].ndim == 4


def test_what_the_regular_cases_show_is_no_find(toy):
    toy.plant("rsqrt wrong_tail")
    found = search(toy, mutants=100)
    shown = {failure.cause for failure in found.cells[0].failures}
    assert "wrong values" in shown
    assert "wrong values" not in [each.cause for report in found.finds for each in report.failures]


def test_a_shard_with_no_time_left_runs_nothing(toy):
    found = search(toy, seconds=0)
    assert (found.cells, found.mutants, found.searches) == ([], 0, [CellSearch()])


def test_a_named_case_that_is_no_valid_call_is_an_error_and_not_the_kernels_failure(toy):
    good, bad = "add:float32(x=normal[3],y=normal[3])", "add:float32(x=normal[3],y=normal[4])"
    huge = "add:float32(x=normal[15000,1],y=normal[15000])"
    sparse = "add:float32(x=normal[1100,1],y=normal[1]).out(padded(131072))"
    report = run(toy, "add", named=[good, bad, huge, sparse], only_named=True)
    assert report.case_ids == [good, bad, huge, sparse]
    assert report.not_passed == dict.fromkeys([bad, huge, sparse], Verdict.ERROR)
    assert "GiB of memory" in report.reason
