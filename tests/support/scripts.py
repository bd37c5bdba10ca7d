"""Runs a failure's script on a real framework, whose import is too slow to pay for twice."""

import os
import subprocess
import sys

from opfarm_workers.execution.repro_scripts import RIGHT, UNCHECKED

_BROKEN_THEN_MENDED = """
import sys
script = sys.stdin.read()

def status():
    try:
        exec(script, {{}})
    except SystemExit as exit:
        return str(exit.code)
    return "exit 0"

{broken}
{mended}
"""


def run_script(script, env=None):
    return _python(["-"], script, env)


def run_broken_then_mended(script, broken, mended, env=None):
    """`broken` and `mended` are statements that each print `status()`. Gives those two lines."""
    driver = _BROKEN_THEN_MENDED.format(broken=broken, mended=mended)
    done = _python(["-c", driver], script, env)
    assert done.returncode == 0, done.stderr
    return [line for line in done.stdout.splitlines() if line not in (RIGHT, UNCHECKED)]


def _python(arguments, script, env):
    variables = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} | (env or {})
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, input=script, env=variables, text=True, capture_output=True, timeout=300
    )
