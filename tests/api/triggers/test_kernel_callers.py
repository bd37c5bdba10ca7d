"""Choosing the ops that reach a changed kernel, by a direct call or through the framework."""

import pytest

from opfarm_api.ci.triggers import source_trees
from opfarm_api.ci.triggers.affected_ops import Changes, choose
from opfarm_api.ci.triggers.cxx_outline import outline_of
from opfarm_models.messages.forges import ForgeSettings
from tests.api.triggers.test_affected_ops import CATALOG, EVERY_OP, OWN_KERNELS
from tests.support.gate import OPS, rsqrt_edit
from tests.support.scripted import cell_report


@pytest.fixture
def kernel_history():
    """Here it is what the devices report."""


def kernel(name, body=""):
    function = f"{name.title()}Kernel"
    return f"""
namespace custom_kernel {{
template <class T, typename = std::enable_if_t<sizeof(T) == 4>>
void {function}(const Context& context, int n = 0) {{ {body} }}
}}
PD_REGISTER_PLUGIN_KERNEL({name}, npu, ALL_LAYOUT, custom_kernel::{function}, float) {{}}
"""


DECLARED = "template <typename T> void CastKernel(const Context& context, int n);\n"
CAST = {"cast.cc": kernel("cast")}


def ops_of(changed, files, run=OWN_KERNELS, **settings):
    def outlines(is_wanted):
        return {path: outline_of(text) for path, text in files.items() if is_wanted(path)}

    changes = Changes([changed], read=lambda path: [files[path]], outlines=outlines)
    forge = ForgeSettings(kind="github", path="lab/kernels", **settings)
    return choose(CATALOG, forge, changes, lambda: run).ops


def test_calls_are_followed_through_files_and_only_to_the_functions_that_make_them():
    files = CAST | {
        "exp.cc": DECLARED + kernel("exp", "CastKernel<T>(context);") + kernel("sin"),
        "tanh.cc": kernel("tanh", "custom_kernel::ExpKernel<T>(context);"),
        "cos.cc": kernel("cos", "Run(\"http://CastKernel\", '{'); // CastKernel\n") + kernel("tan"),
    }
    assert ops_of("cast.cc", files) == {"cast", "exp", "tanh"}
    assert ops_of("exp.cc", files) == {"exp", "sin", "tanh"}
    assert ops_of("cast.cc", files, ignore=["exp.cc"]) == {"cast"}


@pytest.mark.parametrize(
    ("between", "use"),
    [
        ("#define TO_FLOAT(x) \\\n  CastKernel<float>(x)", "TO_FLOAT(x);"),
        ("struct Caster : public Base<int> { void Go() { CastKernel(); } };", "Caster c;"),
        ("class Caster { void Go(); };\nvoid Caster::Go() const { CastKernel(); }", "Caster c;"),
        ("Caster::Caster() : a{1}, b(2) { CastKernel(); }", "Caster c;"),
        ("static auto to_float = [](int x) { return CastKernel(x); };", "to_float(1);"),
        ("using Fn = decltype(&CastKernel<float>);", "Fn f;"),
        ("typedef struct S { int Go() { return CastKernel(); } } Caster;", "Caster c;"),
        ("Holder holder(CastKernel);", "holder.Go();"),
        ("Half operator<<(Half a, int b) { return CastKernel(a); }", "x << 1;"),
        ("#if A\nvoid Go(int) {\n#else\nvoid Go() {\n#endif\n CastKernel(); }", "Go();"),
        ("#define MAKE(n) void n##Impl() { CastKernel(); }\nMAKE(Go)", "GoImpl();"),
        ('extern "C" {\ninline std::vector<int> Go(void) { CastKernel(); }\n}', "Go();"),
    ],
)
def test_a_call_is_found_in_whatever_lies_between(between, use):
    exp = '#include "funcs/to.h"\n' + kernel("exp", use)
    files = CAST | {"funcs/to.h": between, "exp.cc": exp, "sin.cc": kernel("sin")}
    assert ops_of("cast.cc", files) == {"cast", "exp"}


def test_a_registration_that_pastes_its_functions_name_is_followed():
    macro = "#define PD_REGISTER_MY_KERNEL(n, f) PD_REGISTER_PLUGIN_KERNEL(n, npu, f##Kernel)\n"
    listed = "PD_REGISTER_MY_KERNEL(exp, Cast)\n"
    assert ops_of("cast.cc", CAST | {"all.cc": macro + listed}) == {"cast", "exp"}


def test_a_header_chooses_the_kernels_that_include_it_unless_other_code_does():
    files = {"a.h": "", "b.h": '#include "x/a.h"', "exp.cc": '#include "b.h"' + kernel("exp")}
    assert ops_of("a.h", files | CAST) == {"exp"}
    assert ops_of("a.h", files | {"runtime.cc": "#include <a.h>"}) is EVERY_OP


def test_a_kernel_that_the_devices_own_code_calls_runs_everything():
    called = "void Copy() { CastKernel(); }"
    assert ops_of("cast.cc", CAST | {"runtime.cc": called}) is EVERY_OP
    helper = {"copy.cc": called, "exp.cc": kernel("exp", "Copy();")}
    assert ops_of("cast.cc", CAST | helper) == {"cast", "exp"}
    assert ops_of("cast.cc", CAST | {"cast_test.cc": called}) == {"cast"}


def test_a_caller_too_large_to_read_runs_everything():
    assert ops_of("cast.cc", CAST | {"exp.cc": kernel("exp", "i++;" * 20_000)}) == {"cast"}
    huge = kernel("exp", "CastKernel();" * 20_000)
    assert ops_of("cast.cc", CAST | {"exp.cc": huge}) is EVERY_OP


def test_an_op_is_chosen_if_it_ran_a_caller_or_if_nothing_shows_what_it_runs():
    files = CAST | {"exp.cc": kernel("exp", "CastKernel();")}
    run = OWN_KERNELS | {"softmax": {"exp", "sum"}, "tan": set()}
    assert ops_of("cast.cc", files, run) == {"cast", "exp", "softmax", "tan"}
    assert ops_of("test_cast_op.py", files, run) == {"cast"}


def work(gate):
    """`add` runs rsqrt on the device, and `exp` falls back to the host for it."""
    reports = {
        "add": {"kernels": ["add", "rsqrt"]},
        "exp": {"kernel_counts": [{"kernel": {"name": "rsqrt", "dtype": "float32"}, "on_host": 1}]},
    }
    gate.build()
    while lease := gate.device.claim():
        cells = [
            cell_report(cell, {"a": "fallback"} if cell["op"] == "exp" else {})
            | reports.get(cell["op"], {"kernels": [cell["op"]]})
            for cell in lease["work"]["cells"]
        ]
        body = {"token": lease["token"], "cells": cells, "versions": gate.device.versions}
        gate.device.post(f"/shards/{lease['shard']}/report", body)
    gate.api.sweep()
    gate.process()


def chosen(gate):
    return gate.jobs()[-1]["spec"]["ops"]


@pytest.mark.parametrize("first", ["push", "open_pull"])
def test_the_farm_learns_what_ops_run_from_a_push_or_a_baseline(replicas, forge, first):
    gate, _ = replicas
    gate.deliver(getattr(forge, first)(rsqrt_edit()))
    assert chosen(gate) == OPS
    work(gate)
    gate.deliver(forge.open_pull(rsqrt_edit("again"), number=8))
    assert chosen(gate) == ["add", "exp", "rsqrt"]


@pytest.mark.parametrize("kind", ["github", "gitlab", "gitee", "gitcode"])
def test_callers_are_read_from_the_forge_once(gate, forge, kind, monkeypatch):
    files = {f"{n}.txt": "" for n in range(150)} | {"exp.cc": kernel("exp", f"Half(); // {kind}")}
    gate.deliver(forge.push(files | {"tanh.cc": kernel("tanh") + "void Half() {}"}))
    work(gate)
    for number in (1, 2):
        gate.deliver(forge.open_pull({"tanh.cc": kernel("tanh", str(number))}, number=number))
        assert chosen(gate) == ["exp", "tanh"]
    assert sum(call.path.endswith("exp.cc") for call in forge.calls) == 1
    monkeypatch.setattr(source_trees, "MAX_SOURCES", 1)
    gate.deliver(forge.open_pull({"tanh.cc": kernel("tanh")}, number=3))
    assert chosen(gate) == OPS
