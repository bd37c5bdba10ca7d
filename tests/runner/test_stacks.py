"""A runner that crashes or hangs shows where, and ends as it would have anyway."""

import re
import subprocess
from pathlib import Path

import pytest

from opfarm_runner.protocol import Call, Status
from opfarm_workers.runners import Launcher, eu_stack, stacks
from opfarm_workers.runners.eu_stack import Frame, Thread
from opfarm_workers.runners.function_names import plain_name
from tests.runner.calls import PATIENCE, outputs_of, toy

pytestmark = pytest.mark.usefixtures("with_eu_stack")

BOTH = {Status.CRASHED, Status.TIMED_OUT}


@pytest.fixture(scope="module")
def launcher(tmp_path_factory):
    root = tmp_path_factory.mktemp("plugin")
    source = Path(__file__).with_name("toys") / "faulty.cc"
    for name, flag in (("libfaulty.so", "-g"), ("libstripped.so", "-s")):
        flags = ["-shared", "-fPIC", "-pthread", "-fvisibility=hidden", flag]
        subprocess.run(["g++", *flags, source, "-o", root / name], check=True)
    with Launcher(toy(kind="chip", env={"CUSTOM_DEVICE_ROOT": str(root)})) as launcher:
        yield launcher


def native(function, library="libfaulty.so"):
    return f"ctypes.CDLL(os.environ['CUSTOM_DEVICE_ROOT'] + '/{library}').{function}()"


def end(runner, expression, timeout=PATIENCE, stack_for=BOTH):
    [outcome] = runner.stream([Call(expression)], timeout, stack_for=stack_for)
    return outcome


def own_functions(runner):
    return [frame.function for frame in runner.stack.frames if frame.in_plugin]


@pytest.mark.parametrize(
    ("function", "signal", "functions"),
    [
        ("store_float", "SIGSEGV", ["toy::Store", "store_float"]),
        ("store_double", "SIGSEGV", ["toy::Store", "store_double"]),
        ("free_twice", "SIGABRT", ["toy::Release", "free_twice"]),
        ("give_up", "SIGABRT", ["toy::GiveUp", "give_up"]),
        ("overflow_stack", "SIGSEGV", ["toy::Recurse"]),
        ("crash_in_thread", "SIGSEGV", ["toy::Store", "toy::Crash"]),
    ],
)
def test_a_crash_has_the_stack_of_its_own_thread(runner, function, signal, functions):
    outcome = end(runner, native(function))
    assert (outcome.status, outcome.message) == (Status.CRASHED, f"killed by {signal}")
    assert own_functions(runner) == functions
    assert not [each for each in runner.stack.frames if re.match(r"_?Py|faulth", each.function)]


def test_a_stripped_function_is_named_by_an_offset_that_every_runner_gives(launcher):
    found = []
    for _ in range(2):
        with launcher.fresh() as runner:
            end(runner, native("store_float", "libstripped.so"))
            found.append(own_functions(runner))
        launcher.close()  # The next is loaded at another address.
    assert found[0] == found[1]
    assert re.fullmatch(r"(libstripped\.so\+0x1[0-9a-f]{3} ){2}store_float", " ".join(found[0]))


def test_a_hang_is_not_laid_on_the_plugins_idle_thread(runner):
    outputs_of(runner, native("idle_in_thread"))
    assert end(runner, native("wait_forever"), timeout=0.5).status is Status.TIMED_OUT
    assert own_functions(runner) == ["toy::Idle", "wait_forever"]


def test_a_hang_shows_the_thread_that_works_while_the_caller_waits(runner):
    outputs_of(runner, native("spin_in_thread"))
    end(runner, "time.sleep(600)", timeout=0.2)
    assert own_functions(runner) == ["toy::Spin"]


def test_a_hang_in_python_says_that_it_has_no_native_stack(runner):
    outputs_of(runner, native("idle_in_thread"))
    end(runner, "time.sleep(600)", timeout=0.2)
    assert runner.stack == stacks.Stack(trouble="every frame was Python's or the system's")


def test_the_crash_of_a_child_process_is_not_the_runners(runner):
    assert end(runner, native("crash_in_child")).status is Status.OK
    assert outputs_of(runner, "1") == (1,)


def test_no_stack_is_read_unless_it_is_asked_for(runner):
    assert end(runner, native("store_float"), stack_for=()).message == "killed by SIGSEGV"
    assert runner.stack is None


@pytest.mark.parametrize(
    ("script", "trouble"),
    [
        (None, "eu-stack is not installed"),
        ("echo 'eu-stack: not permitted' >&2; exit 2", "eu-stack: not permitted"),
        ("exec /bin/sleep 600", "eu-stack gave no answer in 1 s"),
        ("echo garbage", "eu-stack showed no frames: exited with status 0"),
        ('echo "token: ${OPFARM_TOKEN-none}" >&2', "token: none"),
    ],
)
def test_a_tool_that_fails_costs_only_the_stack(runner, tmp_path, monkeypatch, script, trouble):
    if script:
        (tmp_path / "eu-stack").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "eu-stack").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("OPFARM_TOKEN", "secret")
    monkeypatch.setattr(eu_stack, "_SECONDS", 1 if "no answer" in trouble else PATIENCE)
    outcome = end(runner, native("store_float"))
    assert (outcome.status, outcome.message) == (Status.CRASHED, "killed by SIGSEGV")
    assert runner.stack == stacks.Stack(trouble=trouble)


def test_a_loops_stack_is_what_its_samples_share_and_keeps_a_deep_site(monkeypatch):
    shared = [Frame("/cann/libops.so", f"Deep{at}", 0) for at in range(40)]
    shared += [Frame("/site/torch_npu/lib/libtorch_npu.so", "Add", 0)]
    samples = (
        [Thread(1, True, [Frame("/cann/libops.so", callee, 0), *shared])]
        for callee in ("Poll", "Poll", "Clock", "Poll")
    )
    monkeypatch.setattr(stacks, "read_threads", lambda *_: next(samples))
    functions = [each.function for each in stacks.stack_of_hang(1, toy()).frames]
    assert functions == [*(f"Deep{at}" for at in range(stacks.MOST_FRAMES - 1)), "Add"]


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("void k::Add<phi::float16, phi::Context>(phi::Context const&, T*)", "k::Add"),
        ("k::Add<float>(int)::{lambda(long)#2}::operator()(long) const", "k::Add"),
        ("auto k::A::f(int) const::{lambda(auto:1)#1}::operator()<int>(int) const", "k::A::f"),
        ("k::Add(int)::$_0::operator()() const", "k::Add"),
        ("phi::Impl<void (*)(int), &(void k::Add<int>(int))>::Compute(Ctx*)", "phi::Impl::Compute"),
        ("std::pair<int, int> const& k::Min<int>(int) [clone .isra.0] [clone .cold]", "k::Min"),
        ("k::(anonymous namespace)::Name[abi:cxx11](int)", "k::Name"),
        ("k::Functor<float>::operator()(float) const &", "k::Functor::operator()"),
        ("bool k::operator< <float>(A<float>, A<float>)", "k::operator<"),
        ("k::Ptr<A<int> >::operator->() const", "k::Ptr::operator->"),
        ("k::Half::operator float() const", "k::Half::operator float"),
        ("operator delete[](void*)", "operator delete[]"),
        ("void k::Each<int, (k::Kind)2, ((4)>(2))>(int, ...)", "k::Each"),
        ("non-virtual thunk to k::Op::~Op()", "k::Op::~Op"),
        ("pthread_cond_wait@@GLIBC_2.3.2", "pthread_cond_wait"),
        ("sum._omp_fn.0", "sum"),
    ],
)
def test_a_function_has_one_name_for_all_types(symbol, name):
    assert plain_name(symbol) == name
