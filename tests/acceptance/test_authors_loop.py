"""A kernel author's whole loop on the stand-in device, with the commands that they type."""

import json
import re
import sys

import pytest

from tests.support import standin
from tests.support.farm import opfarm
from tests.support.histories import GOOD, line, write_history
from tests.support.timed_builds import build_files, standin_farm

PROGRAM = """
import paddle

weight = paddle.ones([64])
weight.stop_gradient = False
for step in range(3):
    x = paddle.to_tensor([[step + 1.0] * 64] * 32)
    (paddle.rsqrt(x + weight) * x).backward()
"""
COMMITS = line(8)
CULPRIT, NEWEST = "c5", "c7"


def faults_at(name):
    is_broken = name != GOOD and name >= CULPRIT
    return {"faults": standin.fault_line("rsqrt", "wrong") if is_broken else ""}


@pytest.fixture
def farm(tmp_path):
    with standin_farm(tmp_path / "farm") as farm:
        yield farm


def test_a_model_fails_its_commit_is_found_the_fix_passes_and_a_slower_fix_is_refused(
    farm, tmp_path
):
    checkout, model = tmp_path / "checkout", tmp_path / "model.txt"
    ids = write_history(checkout, COMMITS, faults_at)
    building = standin.build_command_without_compiling()
    farm.api.put("/projects/default", {"repository": str(checkout), "build_command": building})

    def command(*words, status):
        done = farm.cli(*words, cwd=checkout)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def run_model(commit, status):
        words = ("--cases", model, "--branch", "main", "--build-commit", ids[commit])
        return command("run", *words, status=status)

    def wheels(name, percent_slower=0):
        return [f"--wheel={path}" for path in build_files(tmp_path / name, percent_slower)]

    (tmp_path / "train.py").write_text(PROGRAM)
    traced = opfarm("trace", "-o", model, "--", sys.executable, tmp_path / "train.py")
    assert traced.returncode == 0, traced.stderr

    assert "run rightly? Yes." in run_model(GOOD, status=0)
    report = run_model(NEWEST, status=1)
    assert "run rightly? No." in report
    case, failure = re.search(r"3 x fail: (rsqrt\S+)\n.*opfarm repro (\d+)", report).groups()

    assert json.loads(command("bisect", failure, "--json", status=0))["commit"] == ids[CULPRIT]

    fix, slower_fix = wheels("fix"), wheels("slower", percent_slower=3000)
    command("run", "--case", case, "--build-commit", ids[NEWEST], status=1)
    command("run", "--case", case, *fix, status=0)
    assert "2 of 2 fixed" in command("job", "rerun", 2, "--failed-cases", *fix, status=0)

    command("run", "--case", case, *slower_fix, status=0)
    refusal = command("time", "--case", case, "--baseline", 1, *slower_fix, status=1)
    assert "x slower than in job 1" in refusal
