import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.planted.plugin.bugs import BUGS
from tests.support.wide import WidePlugin


def test_each_bug_spoils_a_plain_paddle_call_that_is_right_without_it(tmp_path):
    env = os.environ | WidePlugin(tmp_path, has_optional_kernels=True).env
    command = [sys.executable, "-m", "tests.benchmarks.direct_calls", tmp_path]
    printed = subprocess.check_output(command, env=env, cwd=Path(__file__).parents[2], text=True)
    assert json.loads(printed.splitlines()[-1]) == {name: [True, False] for name in BUGS}
