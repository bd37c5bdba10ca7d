"""A job's failures by kernel, each kernel's verdict, and whose failures block."""

import pytest

from tests.support.scripted import ONE_CELL, cell_report

OPS = ["add", "subtract", "multiply", "divide", "rsqrt", "tanh", "exp", "sin", "cos", "abs", "log"]


def kernel(name):
    return {"name": name, "dtype": "float32"}


def failure(*kernels, case="a", **fields):
    return {
        "verdict": "fail",
        "cause": "wrong values",
        "summary": "it is wrong",
        "case_id": case,
        "case_ids": [case],
        "confirmed": True,
        "kernels": [kernel(name) for name in kernels],
        "kernel": kernels[0] if kernels else None,  # the worker's guess
        "blame": "device",
        **fields,
    }


def cell(*failures, passed=(), on_host=()):
    counts = [{"kernel": kernel(name), "passed": 2} for name in passed]
    counts += [{"kernel": kernel(name), "on_host": 1} for name in on_host]
    verdicts = {case: each["verdict"] for each in failures for case in each["case_ids"]}
    if on_host:
        verdicts["c"] = "fallback"
    return {"not_passed": verdicts, "failures": list(failures), "kernel_counts": counts}


def run(api, cells, registered=None, **spec):
    device = api.device()
    job = api.submit(*cells, **ONE_CELL, **spec)
    while lease := device.claim():
        reports = [cell_report(each, **cells[each["op"]]) for each in lease["work"]["cells"]]
        body = {"token": lease["token"], "cells": reports, "versions": device.versions}
        device.post(f"/shards/{lease['shard']}/report", {**body, "kernels": registered or {}})
    return job


def causes(api, job, *fields):
    return [tuple(each[name] for name in fields) for each in api.items(f"/jobs/{job}/causes")]


def verdicts(api, job):
    found = api.items(f"/jobs/{job}/kernels")
    return {(each["kernel"], each["dtype"]): each["verdict"] or each["reason"] for each in found}


def test_one_bug_in_a_shared_kernel_is_one_entry_and_its_callers_pass(api):
    cells = {op: cell(failure(op, "scale"), passed=[op]) for op in ("add", "subtract", "multiply")}
    job = run(api, cells)
    assert causes(api, job, "kernel", "cells", "cases", "blame") == [("scale", 3, 3, "device")]
    assert {each["failures"][0]["kernel"] for each in api.results(job)} == {"scale"}
    found = verdicts(api, job)
    assert (found["add", "float32"], found["scale", "float32"]) == ("pass", "fail")


def test_a_kernel_that_fails_alone_explains_an_op_that_always_uses_it(sqlite_api):
    cells = {"exp": cell(failure("exp"), passed=["exp"]), "tanh": cell(failure("tanh", "exp"))}
    job = run(sqlite_api, cells)
    assert causes(sqlite_api, job, "kernel", "ops") == [("exp", ["exp", "tanh"])]
    assert verdicts(sqlite_api, job)["tanh", "float32"] == "another kernel failed all its cases"


def test_failures_that_shrink_to_one_case_are_of_one_kernel(sqlite_api):
    plain, converted = failure("tanh"), failure("tanh", "abs", case_ids=["b"])
    cells = {"abs": cell(failure("abs", case_ids=["a", "b", "c"])), "tanh": cell(plain, converted)}
    job = run(sqlite_api, cells)
    assert causes(sqlite_api, job, "kernel", "ops") == [("abs", ["abs"]), ("tanh", ["tanh"])]


@pytest.mark.parametrize(
    ("alone", "within", "named"),
    [
        ("raises OSError: a", "raises OSError: a", ["fill"]),
        ("raises OSError: a", "raises OSError: b", ["fill", "tanh"]),
        ("wrong values", "wrong values", ["fill", "tanh"]),
    ],
)
def test_a_kernel_explains_its_own_exception_in_another_dtype(sqlite_api, alone, within, named):
    lone = failure("fill", cause=alone) | {"kernels": [{"name": "fill", "dtype": "int32"}]}
    job = run(sqlite_api, {"exp": cell(lone), "tanh": cell(failure("tanh", "fill", cause=within))})
    assert causes(sqlite_api, job, "kernel") == [(name,) for name in named]


def test_a_fallback_is_listed_under_the_kernel_that_is_missing(sqlite_api):
    missing = cell(on_host=["scale"]) | {"reason": "fallback: scale would run on the host"}
    job = run(sqlite_api, {"add": missing, "subtract": missing})
    assert "\n| `scale` |" in sqlite_api.http.get(f"/jobs/{job}/report.md").text


@pytest.mark.parametrize(("blame", "cells"), [("device", [2]), ("framework", [1, 1])])
def test_a_devices_exception_before_any_kernel_is_one_entry_across_ops(sqlite_api, blame, cells):
    refused = cell(failure(cause="raises RuntimeError: no such output", blame=blame))
    job = run(sqlite_api, {"exp": refused, "tanh": refused})
    assert causes(sqlite_api, job, "cells") == [(count,) for count in cells]


def test_a_slight_fault_does_not_explain_a_worse_one(sqlite_api):
    slight = cell(failure("exp", severity="precision"), passed=["exp"])
    job = run(sqlite_api, {"exp": slight, "tanh": cell(failure("tanh", "exp"))})
    assert causes(sqlite_api, job, "kernel", "severity") == [
        ("tanh", "major"),
        ("exp", "precision"),
    ]


def test_of_two_faulty_kernels_the_one_that_errs_alike_explains_a_call_of_both(sqlite_api):
    slight = {"cause": "imprecise values"}
    cells = {
        "exp": cell(failure("exp", **slight)),
        "add": cell(failure("add"), passed=["add"]),
        "sin": cell(failure("exp", "add")),
        "cos": cell(failure("add", "exp", **slight)),
    }
    found = dict(causes(sqlite_api, run(sqlite_api, cells), "kernel", "ops"))
    assert found == {"add": ["add", "sin"], "exp": ["exp", "cos"]}


def test_a_kernel_that_raises_does_not_explain_wrong_values(sqlite_api):
    raises = cell(failure("exp", cause="raises ValueError"), passed=["exp"])
    job = run(sqlite_api, {"exp": raises, "tanh": cell(failure("tanh", "exp"))})
    assert sorted(causes(sqlite_api, job, "kernel")) == [("exp",), ("tanh",)]


@pytest.mark.parametrize(("blame", "culprit"), [("framework", None), ("device", "add")])
def test_a_formula_that_the_framework_got_wrong_blames_no_kernel(sqlite_api, blame, culprit):
    formula = cell(failure("add", "exp", kernel=None, blame=blame), passed=["add", "exp"])
    job = run(sqlite_api, {"tanh": formula, "exp": cell(passed=["exp"])})
    assert causes(sqlite_api, job, "kernel") == [(culprit,)]


def test_kernels_that_always_ran_together_are_neither_blamed_nor_passed(sqlite_api):
    both = cell(failure("erf", "scale", kernel=None), passed=["erf", "scale"])
    job = run(sqlite_api, {"tanh": both})
    assert causes(sqlite_api, job, "kernel", "ops") == [(None, ["tanh"])]
    assert {each["verdict"] for each in sqlite_api.items(f"/jobs/{job}/kernels")} == {None}


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({"verdict": "crash", "blame": "framework"}, None),
        ({"cause": "raises ValueError"}, None),
        ({"cause": "raises ValueError", "blame": "framework"}, "pass"),
    ],
)
def test_a_failure_that_names_no_kernel_leaves_those_of_its_cell_in_doubt(api, fields, verdict):
    job = run(api, {"exp": cell(failure(**fields), passed=["exp"]), "sin": cell(passed=["sin"])})
    found = {each["kernel"]: each["verdict"] for each in api.items(f"/jobs/{job}/kernels")}
    assert found == {"exp": verdict, "sin": "pass"}


def test_odd_names_among_the_registered_kernels_cost_no_report(api):
    job = run(api, {"exp": cell(passed=["exp"])}, {"k" * 300: [""], "a\0b": ["float32"]})
    assert api.job(job)["conclusion"] == "success"
    assert list(verdicts(api, job).values()) == ["untested", "pass", "untested"]


def test_crashes_are_grouped_by_their_innermost_frame_in_the_plugin(sqlite_api):
    def crash(op, function, verdict="crash"):
        frames = [("libc.so.6", "memcpy", False), ("libnpu.so", function, True)]
        stack = [dict(zip(("library", "function", "in_plugin"), f, strict=True)) for f in frames]
        return cell(failure(op, verdict=verdict, stack=stack))

    cells = {"add": crash("add", "Copy"), "exp": crash("exp", "Copy"), "sin": crash("sin", "Sin")}
    cells |= {op: crash(op, "Wait", "timeout") for op in ("sqrt", "tanh")}
    job = run(sqlite_api, cells)
    assert causes(sqlite_api, job, "kernel", "crash_site", "severity", "cells") == [
        (None, "Copy", "critical", 2),
        ("sin", "Sin", "critical", 1),
        ("sqrt", "Wait", "critical", 1),
        ("tanh", "Wait", "critical", 1),
    ]


def crash_in(kernel, *functions, **fields):
    libraries = [("libnpu.so", True) if "::" in f else ("libc.so.6", False) for f in functions]
    stack = [
        {"function": function, "library": library, "in_plugin": in_plugin}
        for function, (library, in_plugin) in zip(functions, libraries, strict=True)
    ]
    fields = {"verdict": "crash", "cause": "kills its process", **fields}
    return cell(failure(kernel, stack=stack, **fields), passed=[kernel])


def damaged(*ops, **fields):
    return {op: crash_in(op, "abort", "malloc_printerr", "_int_free", **fields) for op in ops}


def test_memory_damage_in_many_ops_is_one_entry_and_blames_none_of_their_kernels(api):
    cells = damaged("add", "exp") | {
        "cos": crash_in("cos", cause="corrupts memory"),
        "log": crash_in("log", "_int_malloc", "npu::Alloc"),
        "abs": crash_in("abs", "strlen", verdict="flaky"),
        "sin": crash_in("sin", "memcpy", "npu::Sin"),
    }
    job = run(api, cells)
    assert causes(api, job, "kernel", "crash_site", "cause", "cells") == [
        (None, None, "corrupts memory", 5),
        ("sin", "npu::Sin", "kills its process", 1),
    ]
    assert {key[0] for key, verdict in verdicts(api, job).items() if verdict == "crash"} == {"sin"}
    assert "(shared code)" in api.http.get(f"/jobs/{job}/report.md").text
    assert "look at the code that they share" in api.http.get(f"/jobs/{job}/report.xml").text


@pytest.mark.parametrize(
    "cells", [damaged("add", "exp"), damaged("add", "exp", "sin", blame="framework")]
)
def test_memory_damage_in_two_kernels_or_in_the_frameworks_stays_theirs(sqlite_api, cells):
    assert causes(sqlite_api, run(sqlite_api, cells), "kernel") == [(op,) for op in cells]


def test_a_crash_shows_its_stack_in_text_and_on_its_page(sqlite_api):
    frames = [("libcann.so", f"Deep{at}", False) for at in range(9)]
    frames += [("libnpu.so", name, True) for name in ("std::copy", "npu::Add", "npu::Launch")]
    stack = [dict(zip(("library", "function", "in_plugin"), f, strict=True)) for f in frames]
    job = run(sqlite_api, {"add": cell(failure("add", verdict="crash", stack=stack))})
    [(site, shown)] = causes(sqlite_api, job, "crash_site", "failure")
    assert site == "npu::Add"
    junit = sqlite_api.http.get(f"/jobs/{job}/report.xml").text
    assert [line for line in junit.splitlines() if line.startswith("stack: ")] == [
        "stack: Deep8 (libcann.so)",
        "stack: std::copy (libnpu.so)",
        "stack: npu::Add (libnpu.so)",
        "stack: npu::Launch (libnpu.so)",
    ]
    page = sqlite_api.http.get(f"/failures/{shown}").text
    assert page.index("<code>Deep0</code>") < page.index("<code>npu::Add</code>")


def test_causes_are_ranked_by_whose_then_how_bad_then_reach(sqlite_api):
    cells = {
        "add": cell(failure("add", blame="framework", verdict="crash")),
        "sin": cell(failure("sin", blame=None)),
        "cos": cell(failure("cos", case_class="special")),
        "abs": cell(failure("abs")),
        "log": cell(failure("scale")),
        "exp": cell(failure("scale", blame=None)),
        "tanh": cell(failure("tanh", verdict="timeout")),
    }
    job = run(sqlite_api, cells)
    order = [name for (name,) in causes(sqlite_api, job, "kernel")]
    assert order == ["tanh", "scale", "abs", "cos", "sin", "add"]


def test_a_kernel_passes_whatever_its_ops_other_kernels_do_and_the_rest_are_untested(api):
    registered = {"add": ["float32", "float16"], "relu": ["float32"]}
    job = run(api, {"add": cell(passed=["add"], on_host=["scale"])}, registered)
    assert api.results(job)[0]["verdict"] == "fallback"
    assert api.items(f"/jobs/{job}/causes") == []
    assert verdicts(api, job) == {
        ("add", "float32"): "pass",
        ("add", "float16"): "untested",
        ("relu", "float32"): "untested",
        ("scale", "float32"): "fallback",
    }


@pytest.mark.parametrize(
    ("blame", "project", "job", "conclusion"),
    [
        ("framework", "any", None, "failure"),
        ("framework", "device", None, "success"),
        ("framework", "device", "any", "failure"),
        ("framework", "any", "Device", "success"),
        ("device", "device", None, "failure"),
        (None, "device", None, "failure"),
    ],
)
def test_a_project_can_block_only_on_the_device(sqlite_api, blame, project, job, conclusion):
    sqlite_api.put("/projects/default", {"block_on": project})
    ended = run(sqlite_api, {"add": cell(failure("add", blame=blame))}, block_on=job)
    assert sqlite_api.job(ended)["conclusion"] == conclusion
    assert sqlite_api.results(ended)[0]["verdict"] == "fail"


def test_a_comment_leads_with_what_blocks_and_counts_the_rest(sqlite_api):
    cells = {op: cell(failure(op, blame="framework", verdict="crash")) for op in OPS}
    cells["sqrt"] = cell(failure("sqrt", blame=None, case_class="special"))
    job = run(sqlite_api, cells, block_on="device")
    text = sqlite_api.get(f"/jobs/{job}/report.md")
    rows = [line for line in text.splitlines() if " | critical | " in line or " | minor | " in line]
    assert (len(rows), rows[0][:8]) == (10, "| `sqrt`")
    assert "And 2 more causes: 2 framework." in text
