"""A shard's accuracy reaches all that judges: first runs, repeats, controls and scripts."""

import pytest

from opfarm_ops.vocabulary import Verdict

TABLE = [{"op": "rsqrt", "dtype": "fp32", "rtol": 0.02}]


@pytest.mark.parametrize(("accuracy", "name"), [("cann", "cann"), (TABLE, "accuracy-table")])
def test_a_slight_error_passes_and_stays_measured(toy, accuracy, name):
    toy.plant("rsqrt barely_off")
    strict, report = toy.run(), toy.run(accuracy=accuracy)
    assert {each.severity for each in strict.failures} == {"precision"}
    assert (report.verdict, report.allowances) == (Verdict.PASS, [name])
    assert report.worst_error == strict.worst_error > 1
    assert report.symptoms.keys() == strict.not_passed.keys()
    for case, [symptom] in report.symptoms.items():
        [failure] = strict.symptoms[case]
        assert (symptom.error, symptom.digest) == (failure.error, failure.digest)
    case = strict.failures[0].case_id
    assert toy.run(repeat=[case], accuracy=accuracy).repeats == {case: [Verdict.PASS] * 3}
    assert toy.run(repeat=[case]).repeats == {case: [Verdict.FAIL] * 3}


def test_a_row_is_for_its_own_cells_only(toy):
    toy.plant("rsqrt a_percent_off")
    assert toy.run(accuracy=TABLE, dtype="float64").verdict is Verdict.FAIL


def test_the_cpu_the_shrunk_case_and_the_script_are_judged_by_it(toy, toy_chip):
    toy.plant("rsqrt barely_off")
    toy_chip.plant("rsqrt barely_off", "rsqrt wrong_tail")
    failure = toy_chip.run(accuracy="cann").failures[0]
    assert (failure.cause, failure.blame, failure.severity) == ("wrong values", "device", "major")
    assert toy_chip.run_script(failure.script).returncode == 1
    toy_chip.plant("rsqrt barely_off")
    assert toy_chip.run_script(failure.script).returncode == 0


def test_a_script_lets_as_many_elements_be_off_as_the_standard_does(toy):
    toy.plant("rsqrt off_where_long")
    [failure] = [f for f in toy.run(accuracy="cann").failures if f.case_class == "ordinary"]
    assert toy.run_script(failure.script).returncode == 1
    toy.plant("rsqrt first_is_off")
    assert toy.run_script(failure.script).returncode == 0


def test_garbage_for_inputs_that_cann_leaves_out_is_no_pass(toy):
    toy.plant("rsqrt garbage_when_huge")
    report = toy.run(accuracy="cann")
    assert report.not_passed == dict.fromkeys(toy.run().not_passed, Verdict.UNSUPPORTED) != {}
    assert report.reason.startswith("not_judged: ")
    assert "is 12345" in report.reason
    assert {each.cause for [each] in report.symptoms.values()} == {"not_judged"}


@pytest.mark.parametrize("bug", ["flattens", "widens", "overwrites_input", "drops_nan"])
def test_cann_lets_no_other_kind_of_failure_through(toy, bug):
    toy.plant(f"rsqrt {bug}")
    report = toy.run(accuracy="cann")
    assert report.not_passed == toy.run().not_passed != {}
    assert "precision" not in {each.severity for each in report.failures}
