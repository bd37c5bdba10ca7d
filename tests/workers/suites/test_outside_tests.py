"""What goes wrong outside any test must not pass, nor hide behind a test that fails."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.workers.suites.test_reruns import BOTH, one_test, verdicts

GTEST = """#include <gtest/gtest.h>
static bool at(std::string moment) { return getenv(moment.c_str()); }
struct Device : testing::Environment {
  void SetUp() override {
    if (at("NO_CARD")) GTEST_SKIP();
    ASSERT_FALSE(at("START"));
  }
  void TearDown() override { ASSERT_FALSE(at("END")); }
};
static auto* device = testing::AddGlobalTestEnvironment(new Device);
struct Cast : testing::Test {
  static void SetUpTestSuite() {
    if (at("DIE_UP")) abort();
    ASSERT_FALSE(at("UP"));
  }
  static void TearDownTestSuite() {
    if (at("DIE_DOWN")) abort();
    ASSERT_FALSE(at("DOWN"));
  }
};
TEST(Abs, a) { ASSERT_FALSE(at("WRONG")); }
TEST_F(Cast, b) {}
TEST(Add, Add) {
  if (at("DIE")) abort();
  ASSERT_FALSE(at("WRONG"));
}
"""


def lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is missing; run `make tools`")


@pytest.fixture(scope="module")
def gtest(tmp_path_factory):
    if not (shutil.which("g++") and Path("/usr/include/gtest").is_dir()):
        lacking("GoogleTest")
    program = tmp_path_factory.mktemp("gtest") / "test"
    command = ["g++", "-xc++", "-", "-lgtest", "-lgtest_main", "-pthread", "-o", program]
    subprocess.run(command, input=GTEST, text=True, check=True)
    return program


@pytest.mark.parametrize(
    ("moments", "a", "b", "file"),
    [
        ("FINE", "pass", "pass", None),
        ("UP", "pass", "fail", None),
        ("DOWN WRONG", "fail", "pass", "fail"),
        ("START", "fail", "fail", None),
        ("END WRONG", "fail", "pass", "fail"),
        ("NO_CARD", "unsupported", "unsupported", None),
        ("DIE_UP", "pass", "crash", None),
        ("DIE_DOWN", "pass", "pass", "crash"),
        ("GTEST_FAIL_FAST WRONG", "fail", "pass", None),
    ],
)
def test_gtests_fixtures(host, gtest, moments, a, b, file):
    variables = " ".join(f"{moment}=1" for moment in moments.split())
    command = f"GTEST_FILTER=-Add.* {variables} '{gtest}'"
    found = verdicts(host.run("", "gtest", command=command))
    assert found == {"Abs::a": a, "Cast::b": b, **({"": file} if file else {})}


@pytest.mark.parametrize(
    ("moment", "verdict"), [("FINE", "pass"), ("WRONG", "fail"), ("DIE", "crash")]
)
def test_a_gtest_with_the_name_of_its_suite_is_no_fixture(host, gtest, moment, verdict):
    command = f"GTEST_FILTER=Add.* {moment}=1 '{gtest}'"
    assert verdicts(host.run("", "gtest", command=command)) == {"Add": verdict}


@pytest.mark.parametrize(
    ("program", "properties", "expected"),
    [
        ("true", "WORKING_DIRECTORY /dev/null/absent", {"a": "error"}),
        ("/dev/null", "TIMEOUT 9", {"a": "error"}),
        ("true", "FIXTURES_REQUIRED card", {"a": "fail", "start": "fail"}),
        ("false", "SKIP_RETURN_CODE 1", {"a": "unsupported"}),
    ],
)
def test_a_ctest_that_could_not_start(host, program, properties, expected):
    if not shutil.which("ctest"):
        lacking("ctest")
    tests = f"""add_test(start false)
        set_tests_properties(start PROPERTIES FIXTURES_SETUP card)
        add_test(a {program})
        set_tests_properties(a PROPERTIES {properties})"""
    command = 'cp "$OPFARM_FILE" CTestTestfile.cmake; ctest'
    assert verdicts(host.run(tests, "ctest", file="a.cc", command=command)) == expected


@pytest.mark.parametrize("body", ["raise KeyboardInterrupt", "__import__('pytest').exit('', 0)"])
def test_a_test_that_stops_pytest_answers_for_it_and_the_others_still_run(host, body):
    tests = host.run(one_test(body) + "    def test_b(self): pass", "pytest")
    assert verdicts(tests) == {"a": "crash", "b": "pass"}


@BOTH
def test_a_failing_test_does_not_explain_a_leak_checkers_exit_status(host, harness):
    text = one_test("self.fail()") + "__import__('atexit').register(os._exit, 23)"
    assert verdicts(host.run(text, harness)) == {"a": "fail", "": "fail"}
