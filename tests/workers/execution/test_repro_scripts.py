import pytest

from opfarm_workers.execution import failure_reports

UNCHECKED = "it returns now; this script does not check its values\n"


@pytest.mark.parametrize(
    ("bug", "complaint"),
    [
        ("rsqrt wrong_tail", "got [7.0]"),
        ("rsqrt drops_nan", "not [nan]"),
        ("rsqrt flattens", "STILL WRONG: got [('float32', (1,))]"),
        ("rsqrt widens", "STILL WRONG: got [('float64'"),
        ("rsqrt overwrites_input", "x was changed"),
        ("rsqrt raises_when_empty", "ValueError"),
        ("rsqrt crashes_past_5000", "Segmentation fault"),
        ("rsqrt exits_quietly_past_5000", ""),
        ("rsqrt corrupts_heap_on_17", "Aborted"),
        ("rsqrt stale_after_17", "STILL WRONG"),
        ("rsqrt wrong_every_other_time", "STILL WRONG"),
        ("add accepts_anything", "an invalid call did not raise"),
    ],
)
def test_a_script_fails_until_its_bug_is_mended(toy, bug, complaint):
    toy.plant(bug)
    script = toy.run(bug.split()[0]).failures[0].script
    broken = toy.run_script(script)
    assert broken.returncode != 0
    assert complaint in broken.stderr
    toy.plant()
    mended = toy.run_script(script)
    assert mended.returncode == 0, mended.stderr


def test_the_script_of_a_hang_ends_by_itself(toy):
    toy.plant("rsqrt hangs_on_17")
    script = toy.run(timeout=0.4, budget=0).failures[0].script
    assert "Timeout" in toy.run_script(script).stderr
    toy.plant()
    assert toy.run_script(script).returncode == 0


@pytest.mark.parametrize("dtype", ["int64", "complex64"])
def test_every_script_of_a_dtype_fails_until_mended(toy, dtype):
    toy.plant("add wrong_tail")
    scripts = [failure.script for failure in toy.run("add", dtype=dtype).failures]
    assert scripts
    assert all(toy.run_script(script).returncode == 1 for script in scripts)
    toy.plant()
    assert all(toy.run_script(script).returncode == 0 for script in scripts)


@pytest.mark.parametrize(
    ("bug", "said"), [("wrong_tail", "right\n"), ("crashes_past_5000", UNCHECKED)]
)
def test_a_script_says_right_only_of_an_answer_that_it_checks(toy, bug, said):
    toy.plant(f"rsqrt {bug}")
    script = toy.run(budget=0).failures[0].script
    toy.plant()
    assert toy.run_script(script).stdout == said


def test_a_runners_words_cannot_become_code_in_a_script(toy):
    toy.plant("rsqrt raises_with_quotes")
    script = toy.run().failures[0].script
    toy.plant()
    assert toy.run_script(script).stdout == UNCHECKED


@pytest.mark.parametrize("limit", ["MAX_SCRIPT_CHARS", "MAX_SHARD_SCRIPT_CHARS"])
def test_a_script_past_a_limit_is_left_out_and_the_summary_says_so(toy, monkeypatch, limit):
    monkeypatch.setattr(failure_reports, limit, 10_000)
    toy.plant("rsqrt crashes_past_5000")
    [failure] = toy.run(budget=0).failures
    assert failure.script == ""
    assert "no script, as it would take" in failure.summary
