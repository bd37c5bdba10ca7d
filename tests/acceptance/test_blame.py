"""Bugs in a real Paddle plug-in's kernels, as a farm tells them."""

from benchmarks.blame import causes_of, mistakes


def test_each_bug_is_one_entry_that_names_its_kernel_and_the_rest_are_the_frameworks(tmp_path):
    bugs = ["contiguous", "transpose", "sum", "concat"]
    ops = ["transpose", "tanh", "sum", "softmax", "concat"]
    cells = {"dtypes": ["float32"], "modes": ["eager", "prim"], "checks": ["forward"]}
    causes = causes_of(tmp_path, ops, bugs, **cells)

    assert mistakes(causes, bugs) == []
    own = {cause.kernel: cause for cause in causes if cause.blame == "device"}
    assert "tanh" in own["contiguous"].ops
    assert "softmax" in own["sum"].ops
    assert "CopyRows" in own["concat"].crash_site
    assert causes[-1].blame == "framework"  # Decomposed, softmax raises for an empty input.
    assert len(mistakes(causes, ["exp", *bugs[1:]])) == 2
