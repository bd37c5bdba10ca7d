import json
import os
import re
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from opfarm_cli import trace_files
from opfarm_ops.catalog import load_catalog
from opfarm_ops.named_cases import named_case
from tests.support.farm import OPFARM, opfarm
from tests.support.pythons import old_paddle_python

PROGRAMS = Path(__file__).with_name("programs")
TANH = "import paddle, os, sys, time; paddle.tanh(paddle.ones([3]))"


class Traced:
    def __init__(self, file, *command, **options):
        self.done = opfarm("trace", "-o", file, "--", *command, **options)
        assert file.exists(), self.done.stderr
        self.text = file.read_text()
        (trace,) = trace_files.read(file).traces
        self.counts = {each.case: each.count for each in trace.calls}
        self.unexpressed = trace.unexpressed

    def counts_of(self, start):
        return [count for case, count in self.counts.items() if case.startswith(start)]

    def reasons_for(self, start):
        return [each.reason for each in self.unexpressed if each.call.startswith(start)]


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    @cache
    def of(runtime):
        file = tmp_path_factory.mktemp(runtime) / "trace.txt"
        found = Traced(file, sys.executable, PROGRAMS / f"with_{runtime}.py")
        assert found.done.returncode == 0, found.done.stderr
        return found

    return of


both = pytest.mark.parametrize("runtime", ["paddle", "torch"])


@both
def test_the_program_prints_what_it_prints_alone(traced, runtime):
    command = [sys.executable, PROGRAMS / f"with_{runtime}.py"]
    alone = subprocess.run(command, capture_output=True, text=True, check=True)
    assert traced(runtime).done.stdout == alone.stdout


@both
def test_every_id_is_valid_and_holds_no_data(traced, runtime):
    for case in traced(runtime).counts:
        assert named_case(case, load_catalog()).id == case
    assert "271828" not in traced(runtime).text
    assert "getitem:float32(x=normal[2],key=index(2)[3])" in traced(runtime).counts
    assert "the recorder met" not in traced(runtime).text
    assert "could not read" not in traced(runtime).text


@pytest.mark.parametrize(("runtime", "layout"), [("paddle", ""), ("torch", ".transposed")])
def test_a_backward_that_ran_is_counted_for_the_inputs_that_needed_it(traced, runtime, layout):
    linear = f"linear:float32(x=normal[2,3],weight=normal[3,5]{layout},bias=normal[5])"
    assert traced(runtime).counts[linear] == 30
    assert traced(runtime).counts[f"{linear}.grad(weight,bias)"] == 30
    never_differentiated = [each for each in traced(runtime).counts if "x=normal[7,3]" in each]
    assert never_differentiated
    assert not any(".grad" in each for each in never_differentiated)


@both
def test_a_number_that_changes_at_each_step_gives_a_few_cases(traced, runtime):
    counts = traced(runtime).counts_of("multiply:float32(x=normal[()]")
    assert sorted(counts) == [1] * 6 + [27] * 2


def test_an_optimizer_is_one_case_for_each_parameter_whatever_its_rate(traced):
    assert traced("paddle").counts_of("sgd:") == [30, 30]
    assert traced("torch").counts_of("momentum:") == [29, 29]  # The first step only copies.


def test_taking_each_row_of_a_data_set_gives_a_few_cases(traced):
    counts = traced("paddle").counts_of("getitem:float32(x=normal[30,2,3],key=")
    assert (len(counts), sum(counts)) == (5, 32)


@pytest.mark.parametrize(
    ("runtime", "case", "count"),
    [
        ("paddle", "exp:float32(x=normal[6,4].transposed)", 1),
        ("paddle", "add:float32(x=normal[8],y=normal[8]).inplace(x)", 1),
        ("paddle", "reshape:float32(x=normal[2,9],shape=given(3,6)[2].int64)", 1),
        ("paddle", "embedding:float32(x=index(11)[3],weight=normal[11,2])", 1),
        ("paddle", "tanh:float32(x=normal[13])", 2),
        ("paddle", "assign:float32(x=normal[19].offset(1))", 1),
        ("torch", "tanh:float32(x=normal[13])", 1),
        ("torch", "exp:float32(x=normal[4,2,6].strides((6,24,1)))", 1),
        ("torch", "relu:float32(x=normal[8]).inplace(x)", 1),
        ("torch", "multiply:float32(x=normal[14],y=-1e-06).inplace(x)", 1),
        ("torch", "randint:int64(low=0,high=9,shape=[6])", 1),
        ("torch", "sin:float32(x=normal[12])", 2),
        ("torch", "sin:float32(x=normal[12]).grad(x)", 1),
        ("torch", "cast:float32:bfloat16(x=normal[7,3])", 1),
        ("torch", "linear:bfloat16(x=normal[7,3],weight=normal[3,5].transposed,bias=normal[5])", 1),
    ],
)
def test_a_call_is_expressed_as_it_was_made(traced, runtime, case, count):
    counts = {
        re.sub(r"=(normal|uniform)\([^)]*\)", "=normal", each): count
        for each, count in traced(runtime).counts.items()
    }
    assert counts.get(case) == count


@pytest.mark.parametrize(
    ("runtime", "call", "reason"),
    [
        ("paddle", "paddle._C_ops.unpool", "the catalog has no op"),
        ("paddle", "paddle.jit.to_static", "compiled"),
        ("torch", "torch.compile", "compiled"),
        ("torch", "torch.jit", "compiled"),
        ("torch", "Tensor.abs", "no sparse tensors"),
        ("torch", "Tensor.__getitem__(float32[1099511627776]", "elements"),
        ("torch", "F.scaled_dot_product_attention", "dropout_p"),
        ("torch", "torch._transformer_encoder_layer_fwd", "the catalog has no op"),
    ],
)
def test_what_cannot_be_expressed_is_listed_with_its_reason(traced, runtime, call, reason):
    assert any(reason in each for each in traced(runtime).reasons_for(call))


def test_queries_and_compiled_regions_give_no_case(traced):
    assert [each for each in traced("paddle").counts if "[17]" in each] == [
        "full:float32(shape=[17],fill_value=1)"
    ]
    assert not traced("paddle").counts_of("softsign") + traced("torch").counts_of("softsign")


@both
def test_a_case_runs_the_kernels_that_its_call_ran(runtime):
    program = PROGRAMS / f"renamed_in_{runtime}.py"
    command = [sys.executable, "-m", "tests.support.traced_kernels", runtime, program]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=900)
    calls = json.loads(done.stdout.splitlines()[-1])
    assert sum(bool(each["cases"]) for each in calls.values()) >= 25
    faults = ("missed", "invented", "unexpressed")
    assert {call: each for call, each in calls.items() if any(map(each.get, faults))} == {}


def test_paddles_older_batch_norm_layer_is_the_same_case_as_the_newer(traced):
    assert traced("paddle").counts_of("batch_norm:") == [2]


@both
def test_a_data_loaders_work_on_the_host_is_not_counted(traced, runtime):
    assert traced(runtime).counts_of("cos:") == [1]
    assert not traced(runtime).counts_of("cosh:") + traced(runtime).counts_of("randperm:")
    assert not traced(runtime).reasons_for("Tensor.random_")


def test_a_killed_program_leaves_its_calls_and_its_signal(tmp_path):
    found = Traced(tmp_path / "trace", sys.executable, "-c", f"{TANH}; os.kill(os.getpid(), 9)")
    assert found.done.returncode == -signal.SIGKILL
    assert found.counts_of("tanh:") == [1]


def test_a_signal_reaches_the_program_whose_status_is_kept(tmp_path):
    waiting = "signal.signal(2, lambda *_: sys.exit(130)); print(flush=True); time.sleep(60)"
    program = [sys.executable, "-c", f"{TANH}; import signal; {waiting}"]
    command = [*OPFARM, "trace", "-o", tmp_path / "trace", "--", *program]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert "tanh:float32" in (tmp_path / "trace").read_text()


def test_a_shell_script_may_start_a_python_without_opfarm(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('its own')")
    training = "m = paddle.nn.Linear(2, 3); m(paddle.ones([2])).sum().backward()"
    training += "; paddle.optimizer.AdamW(parameters=m.parameters()).step(); paddle.ones([[]])"
    script = f'"$0" -c "{TANH}; {training}"; exit 7'
    options = {
        "env": {**os.environ, "PYTHONPATH": f"{tmp_path}:{os.environ.get('PYTHONPATH', '')}"}
    }
    found = Traced(tmp_path / "trace", "sh", "-c", script, old_paddle_python(), **options)
    assert found.text.startswith("# opfarm trace 1: paddle 2.6")
    assert (found.done.returncode, found.done.stdout.count("its own")) == (7, 2)
    assert found.counts_of("tanh:") + found.counts_of("adamw:") == [1, 1, 1]
    assert found.reasons_for("paddle.ones") == ["it raised ValueError"]


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        (["true"], 2, "made no op call"),
        (["sh", "-c", "exit 5"], 5, "made no op call"),
        (["no-such-train.py"], 2, "name its interpreter first"),
    ],
)
def test_a_program_without_calls_leaves_the_file_alone(tmp_path, command, status, words):
    (file := tmp_path / "trace").write_text("kept")
    done = opfarm("trace", "-o", file, "--", *command)
    assert (done.returncode, file.read_text()) == (status, "kept")
    assert words in done.stderr


def test_a_file_that_cannot_be_written_is_refused_before_the_program_runs(tmp_path):
    done = opfarm("trace", "-o", tmp_path / "no" / "trace", "--", "echo", "ran")
    assert (done.returncode, done.stdout) == (2, "")
    assert "cannot write" in done.stderr


@pytest.mark.parametrize(("runtime", "least"), [("paddle", 360), ("torch", 375)])
def test_the_catalogs_own_calls_are_read_back_as_themselves(runtime, least):
    command = [sys.executable, "-m", "tests.support.round_trip", runtime, "2"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=900)
    found = json.loads(done.stdout.splitlines()[-1])
    assert found.get("different", []) + found.get("invalid", []) == []
    assert len({op for op, *_ in found["same"]}) >= least
