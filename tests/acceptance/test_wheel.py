"""The wheel holds all that a farm needs: migrations, templates and the runner."""

import os
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).parents[2]


def test_the_wheel_runs_an_op_outside_the_checkout(tmp_path):
    installed = tmp_path / "installed"
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--target", installed]
    subprocess.run([sys.executable, "-m", "pip", *install, PROJECT], check=True)
    assert (installed / "opfarm_dashboard/templates/matrix.html").is_file()

    env = {**os.environ, "PYTHONPATH": str(installed), "OPFARM_DATA_DIR": str(tmp_path / "data")}
    command = [installed / "bin/opfarm", "run", "rsqrt", "--runtime=paddle", "--level=smoke"]
    run = subprocess.run(command, env=env, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "Job 1: success" in run.stdout
