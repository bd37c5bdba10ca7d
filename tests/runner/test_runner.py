"""What a kernel does to its process stays there, and is laid at the right call's door."""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from opfarm_runner.protocol import Call, Status, pack
from opfarm_workers.runners import Launcher
from opfarm_workers.runners.output import MAX_OUTPUT_BYTES
from tests.runner.calls import PATIENCE, X, outcome_of, outputs_of, toy


@pytest.fixture(scope="module")
def launcher():
    with Launcher(toy()) as launcher:
        yield launcher


def run(runner, *expressions, timeout=PATIENCE, stop=None):
    return runner.run([Call(expression) for expression in expressions], timeout, stop)


def statuses(outcomes):
    return [outcome.status for outcome in outcomes]


def assert_ends(pid):
    deadline = time.monotonic() + PATIENCE
    try:
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.02)
    except psutil.NoSuchProcess:
        pass


def test_a_long_batch_comes_back_in_order(runner):
    outcomes = runner.run([Call("x + 1", {"x": np.array(i)}) for i in range(5000)], PATIENCE)
    assert [int(outcome.outputs[0]) for outcome in outcomes] == list(range(1, 5001))


def test_arrays_larger_than_the_pipes_cross_both_ways(runner):
    x = np.arange(2**21)
    assert np.array_equal(outputs_of(runner, "-x", x=x)[0], -x)


def test_an_empty_batch_gives_nothing(runner):
    assert runner.run([], PATIENCE) == []


@pytest.mark.parametrize(
    ("expression", "status", "message"),
    [
        ("ctypes.string_at(0)", Status.CRASHED, "killed by SIGSEGV"),
        ("os.abort()", Status.CRASHED, "killed by SIGABRT"),
        ("os._exit(0)", Status.CRASHED, "exited with status 0"),
        ("os.kill(os.getpid(), signal.SIGKILL)", Status.KILLED, "killed by SIGKILL"),
        ("np.empty(2**50)", Status.OUT_OF_MEMORY, "Unable to allocate"),
        ("print('std::bad_alloc') or os.abort()", Status.OUT_OF_MEMORY, "killed by SIGABRT"),
    ],
)
def test_the_call_that_ends_a_runner_is_named(runner, expression, status, message):
    outcomes = run(runner, "1", "2", expression, "4")
    assert statuses(outcomes) == [Status.OK, Status.OK, status]
    assert message in outcomes[-1].message
    assert not runner.alive


def test_each_call_has_a_kill_timer_of_its_own(runner):
    outcomes = run(runner, *["time.sleep(0.3)"] * 8, "time.sleep(600)", "1", timeout=2)
    assert statuses(outcomes) == [Status.OK] * 8 + [Status.TIMED_OUT]
    assert_ends(runner.pid)


def test_printing_without_end_neither_stops_the_timer_nor_fills_the_worker(runner):
    [outcome] = run(runner, "any(print('x' * 999) for _ in iter(int, 1))", timeout=0.3)
    assert outcome.status is Status.TIMED_OUT
    assert len(outcome.output) <= MAX_OUTPUT_BYTES


def test_what_a_call_prints_stays_with_that_call(runner):
    outcomes = run(
        runner,
        "print('first')",
        "None",
        "ctypes.CDLL(None).printf(b'from C \\xff')",
        "print('x' * 10**6, 'the end')",
        "print('last words', file=sys.stderr) or os.abort()",
    )
    first, silent, from_c, long, last = (outcome.output for outcome in outcomes)
    assert (first, silent, from_c, last) == ("first\n", "", "from C \ufffd", "last words\n")
    assert long.endswith("x the end\n")
    assert len(long) == MAX_OUTPUT_BYTES


def test_an_exception_costs_only_its_call(runner):
    outcomes = run(runner, "1 / 0", "no_such_name", "(", "np.array(['text'])", "1")
    harness = Status.HARNESS_ERROR
    assert statuses(outcomes) == [Status.RAISED, harness, harness, Status.RAISED, Status.OK]
    assert outcomes[0].message == "ZeroDivisionError: division by zero"


@pytest.mark.parametrize(
    "garbage",
    [
        *(random.Random(seed).randbytes(64) for seed in range(3)),
        b"OPF1" + b"\xff" * 12,
        pack({"not": "an outcome"}),
    ],
    ids=range(5),
)
def test_garbage_from_a_runner_is_that_calls_crash(launcher, runner, garbage):
    outcomes = run(runner, "1", f"send({garbage!r})", "3")
    assert statuses(outcomes) == [Status.OK, Status.CRASHED]
    assert outcomes[-1].message.startswith("the runner sent")
    with launcher.fresh() as replacement:
        assert outputs_of(replacement, "x", x=X)[0].shape == X.shape


def test_a_runner_that_eats_memory_is_stopped_at_its_limit():
    with Launcher(toy(memory_limit=150 * 2**20)) as launcher, launcher.fresh() as runner:
        outcome = outcome_of(runner, "hoard()")
    assert outcome.status is Status.OUT_OF_MEMORY
    assert "150 MiB" in outcome.message


def test_a_runner_is_the_first_choice_of_the_oom_killer(runner):
    assert Path(f"/proc/{runner.pid}/oom_score_adj").read_text() == "1000\n"


def test_new_memory_is_dirty(runner):
    assert np.isnan(outputs_of(runner, "np.empty(1000)")[0]).all()


def test_stopping_interrupts_a_hung_call_and_blames_none(runner):
    stop = threading.Event()
    stream = runner.stream([Call("1"), Call("time.sleep(600)")], 600, stop)
    assert next(stream).status is Status.OK
    stop.set()
    assert list(stream) == []
    assert_ends(runner.pid)


def test_leaving_a_stream_early_ends_the_runner(runner):
    stream = runner.stream([Call("1"), Call("2")], PATIENCE)
    next(stream)
    stream.close()
    with pytest.raises(RuntimeError, match="take a fresh one"):
        run(runner, "3")


def test_a_call_that_spoils_the_process_keeps_its_outcome_and_ends_the_runner():
    with Launcher(toy("SpoiltByErrors")) as launcher, launcher.fresh() as runner:
        first, last = run(runner, "1", "1 / 0", "2")
        assert (first.status, first.spoils_process) == (Status.OK, False)
        assert (last.status, last.spoils_process) == (Status.NO_KERNEL, True)
        assert_ends(runner.pid)


def test_closing_a_runner_removes_its_folder_and_its_children(runner):
    [child] = outputs_of(runner, "subprocess.Popen(['sleep', '600']).pid")
    folder = Path(psutil.Process(runner.pid).cwd())
    (folder / "kernel_meta").mkdir()
    runner.close()
    assert not folder.exists()
    assert_ends(int(child))


def test_runners_leave_no_descriptors_behind(launcher, runner):
    before = psutil.Process().num_fds()
    for expression in ("1", "os.abort()") * 3:
        with launcher.fresh() as another:
            run(another, expression)
    assert psutil.Process().num_fds() <= before


def test_a_launcher_outlives_its_fork_server():
    with Launcher(toy()) as launcher:
        with launcher.fresh() as runner:
            server = psutil.Process(runner.pid).ppid()
        os.kill(server, signal.SIGKILL)
        assert_ends(server)
        with launcher.fresh() as runner:
            assert outputs_of(runner, "1") == (1,)


def test_a_runner_outlives_the_thread_that_started_it():
    runners = []
    with Launcher(toy()) as launcher:
        thread = threading.Thread(target=lambda: runners.append(launcher.fresh()))
        thread.start()
        thread.join()
        with runners[0] as runner:
            assert outputs_of(runner, "time.sleep(0.1) or 1") == (1,)


WORKER = """
import sys, psutil
from pathlib import Path
from opfarm_workers.runners import Launcher
from tests.runner.calls import outcome_of, outputs_of, toy

runner = Launcher(toy(scratch=Path(sys.argv[1]))).fresh()
[child] = outputs_of(runner, "subprocess.Popen(['sleep', '600']).pid")
print(psutil.Process(runner.pid).ppid(), runner.pid, child, flush=True)
outcome_of(runner, "ctypes.PyDLL(None).sleep(600)")
"""


def test_everything_dies_with_a_killed_worker(tmp_path):
    command = [sys.executable, "-c", WORKER, tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]) as worker:
        server, runner, child = map(int, worker.stdout.readline().split())
        worker.kill()
    for pid in (server, runner, child):
        assert_ends(pid)
