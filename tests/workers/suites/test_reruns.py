import os
import subprocess
import sys
from pathlib import Path

import pytest

from opfarm_workers.execution import HostFaultError

HEAD = "import os, signal, time, unittest\nfrom pathlib import Path\n"
BOTH = pytest.mark.parametrize("harness", ["unittest", "pytest"])
SAMPLES = Path(__file__).parents[2] / "models" / "junit"


def one_test(body):
    return f"{HEAD}class T(unittest.TestCase):\n    def test_a(self): {body}\n"


def verdicts(tests):
    return {name.removeprefix("T::test_"): test.verdict for name, test in tests.items()}


@BOTH
def test_each_test_has_its_own_verdict_though_one_kills_the_process(host, harness):
    text = f"""{HEAD}
class T(unittest.TestCase):
    def test_a(self):
        print("\\x1b[32mfine")
    def test_b(self):
        os.write(2, b"last words")
        os.kill(os.getpid(), signal.SIGSEGV)
    def test_c(self):
        for n in (0, 1):
            with self.subTest(n=n):
                self.assertEqual(n, 0)
    def test_d(self):
        self.skipTest("no card")
"""
    tests = host.run(text, harness)
    assert verdicts(tests) == {"a": "pass", "b": "crash", "c": "fail", "d": "unsupported"}
    passed, crashed, failed, skipped = tests.values()
    assert (passed.output.strip(), skipped.message) == ("fine", "no card")
    assert crashed.message.startswith("SIGSEGV")
    assert all(part in crashed.output for part in ("last words", "in test_b"))
    assert failed.message.startswith("AssertionError: 1 != 0")
    assert [attempt.how for attempt in failed.attempts] == ["in its file", "alone", "alone"]
    assert crashed.confirmed
    assert failed.confirmed


@pytest.mark.parametrize(
    ("harness", "tail"), [("pytest", ""), ("unittest", ""), ("unittest", "unittest.main()")]
)
def test_a_failures_script_fails_until_the_test_is_mended(host, harness, tail):
    broken, mended = (one_test(body) + tail for body in ("self.fail()", "pass"))
    [test] = host.run(broken, harness).values()
    env = {**os.environ, "PATH": str(Path(sys.executable).parent), "PYTHONDONTWRITEBYTECODE": "1"}
    for text, status in [(broken, 1), (mended, 0)]:
        host.commit({"test_a.py": text})
        script = [sys.executable, "-c", test.script]
        assert subprocess.run(script, cwd=host.git.folder, env=env).returncode == status


def test_a_failure_that_does_not_repeat_is_flaky_unless_an_earlier_test_causes_it(host):
    tests = host.run(f"""{HEAD}
spoilt = []
class T(unittest.TestCase):
    def test_a(self):
        spoilt.append(1)
    def test_b(self):
        assert not spoilt
    def test_c(self):
        first = not Path("tried").exists()
        Path("tried").touch()
        assert not first
""")
    assert verdicts(tests) == {"a": "pass", "b": "fail", "c": "flaky"}
    assert (tests["T::test_b"].depends_on, tests["T::test_b"].confirmed) == (["T::test_a"], True)


def test_a_hang_costs_only_the_test_that_hangs(host):
    tests = host.run(one_test("time.sleep(600)") + "    def test_b(self): pass", time_limit=4)
    assert verdicts(tests) == {"a": "timeout", "b": "pass"}


def test_a_classs_fixtures_answer_for_its_tests(host):
    tests = host.run(f"""{HEAD}
class A(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise unittest.SkipTest("no card")
    def test_a(self): pass
    def test_b(self): pass
class B(unittest.TestCase):
    @classmethod
    def tearDownClass(cls): raise RuntimeError("leak")
    def test_a(self): assert MODE == "static"
if __name__ == "__main__":
    MODE = "static"
    unittest.main()
""")
    expected = {"A::test_a": "no card", "A::test_b": "no card", "B::test_a": "RuntimeError: leak"}
    assert {name: test.message for name, test in tests.items()} == expected


@BOTH
@pytest.mark.parametrize(
    ("text", "verdict", "message"),
    [("import absent", "fail", "No module named 'absent'"), ("", "unsupported", "has no test")],
)
def test_a_file_that_runs_no_test_answers_for_itself(host, harness, text, verdict, message):
    [(name, test)] = host.run(text, harness).items()
    assert (name, test.verdict, message in test.message) == ("", verdict, True)


@pytest.mark.parametrize(
    ("text", "command", "expected"),
    [
        (one_test("os._exit(0)"), None, {"a": "crash"}),
        (one_test("os.kill(os.getpid(), signal.SIGKILL)"), None, {"a": "error"}),
        (one_test("import atexit; atexit.register(os.abort)"), None, {"a": "pass", "": "crash"}),
        (f"{HEAD}os.abort()", None, {"": "crash"}),
        (one_test("pass"), "true", {"": "error"}),
    ],
    ids=["exit", "killed", "at exit", "at import", "wrong command"],
)
def test_no_early_end_passes(host, text, command, expected):
    assert verdicts(host.run(text, command=command)) == expected


def test_pytest_gives_properties_and_odd_names_stay_names(host):
    text = """import pytest
@pytest.mark.parametrize("n", ["a::b $(c)"])
def test_a(n, record_property):
    record_property("op", "add")
"""
    tests = host.run(text, "pytest", file="-测试 $(false) 'a';_test.py")
    assert {name: (t.verdict, t.properties) for name, t in tests.items()} == {
        "test_a[a::b $(c)]": ("pass", {"op": "add"})
    }


@pytest.mark.parametrize(
    ("kind", "pin"),
    [
        ("npu", "ASCEND_RT_VISIBLE_DEVICES=1"),
        ("cuda", "CUDA_VISIBLE_DEVICES=5"),
        ("mlu", "FLAGS_selected_mlus=1"),
    ],
)
def test_a_file_is_pinned_to_its_chip_and_sees_no_secret(host, monkeypatch, kind, pin):
    monkeypatch.setenv("OPFARM_TOKEN", "hidden")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5")
    host.spec |= {"kind": kind, "index": 1}
    name, value = pin.split("=")
    body = f"assert os.environ[{name!r}] == {value!r} and 'OPFARM_TOKEN' not in os.environ"
    assert verdicts(host.run(one_test(body))) == {"a": "pass"}


def test_a_file_never_uses_the_compile_cache_of_a_build(host):
    host.spec |= {"env": {"ASCEND_CACHE_PATH": "/kept", "ACL_OP_COMPILER_CACHE_DIR": "/kept"}}
    body = "assert '/kept' not in os.environ.values() and os.path.isdir(os.environ[{!r}])"
    assert verdicts(host.run(one_test(body.format("ASCEND_CACHE_PATH")))) == {"a": "pass"}


def test_files_run_as_the_configured_user_and_can_make_sockets(host, open_folder):
    host.scratch = open_folder / ("long" * 40)
    host.spec |= {"user": "nobody", "python": "/usr/bin/python3"}
    if not Path(host.spec["python"]).exists():
        pytest.skip("there is no interpreter that every user may run")
    body = "assert os.getuid(); Path('b').touch(); __import__('multiprocessing').Manager().list()"
    assert verdicts(host.run(one_test(body))) == {"a": "pass"}


def test_the_listing_follows_the_globs_at_the_commit(host):
    host.commit(dict.fromkeys(["test_a.py", "test_b.py", "op_test.py"], ""))
    assert host.list(files=["test_*.py"], exclude=["*_b.py"]) == ["test_a.py"]
    host.checkout.commit = "0" * 40
    with pytest.raises(HostFaultError, match="could not check out"):
        host.list(files=["*"])


# It takes gtest's flags and prints gtest's lines. The second test aborts, as a failed CHECK does.
GTEST = """import os, sys
flags = dict(flag.partition("=")[::2] for flag in sys.argv[1:])
chosen = open(flags["--gtest_flagfile"]).read().strip().partition("=")[2] or "C.a:C.b:C.c"
tests = chosen.split(":")
for test in [] if "--gtest_list_tests" in flags else tests:
    print(f"[ RUN      ] {test}\\nin {test}")
    os.abort() if test == "C.b" else print(f"[       OK ] {test} (0 ms)")
cases = "".join(f"<testcase name='{test[2:]}'/>" for test in tests)
open(flags["--gtest_output"][4:], "w").write(f"<testsuite name='C'>{cases}</testsuite>")
"""


def test_a_gtest_that_aborts_is_named_and_the_others_still_run(host):
    tests = host.run(GTEST, "gtest", command='python "$OPFARM_FILE"')
    assert verdicts(tests) == {"C::a": "pass", "C::b": "crash", "C::c": "pass"}
    assert tests["C::c"].output == "in C.c\n"
    assert tests["C::b"].command.endswith("--gtest_filter=C.b")


def test_an_older_ctests_crash_is_told_from_what_it_prints(host):
    line = "3/8 Test #3: test_matmulv2_op_npu .............***Exception: SegFault  0.03 sec"
    replay = f"echo '{line}'; cp '{SAMPLES}/ctest-3.25.xml' \"$4\"; exit 8"
    tests = verdicts(host.run(replay, "ctest", command='sh "$OPFARM_FILE"'))
    assert (tests["test_matmulv2_op_npu"], tests["test_cast_op_npu"]) == ("crash", "fail")


def test_flags_reach_a_file_and_its_failures_script(host):
    host.spec |= {"kind": "npu", "flags": {"FLAGS_npu_blocking_run": "1", "FLAGS_list": "a;b"}}
    body = "assert [os.getenv(f'FLAGS_{n}') for n in ('npu_blocking_run', 'list')] != ['1', 'a;b']"
    [test] = host.run(one_test(body), command="cd . && python").values()
    assert (test.verdict, "FLAGS_npu_blocking_run=1" in test.command) == ("fail", True)
    env = {**os.environ, "PATH": str(Path(sys.executable).parent)}
    script = [sys.executable, "-c", test.script]
    done = subprocess.run(script, cwd=host.git.folder, env=env, capture_output=True, text=True)
    assert (done.returncode, "AssertionError" in done.stderr) == (1, True)
