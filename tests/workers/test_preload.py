import sys
from contextlib import closing

import numpy as np
import psutil
import pytest

from opfarm_runner.protocol import Call
from opfarm_workers.runners import Launcher, LaunchError, Preloader, RunnerSpec

SPEC = RunnerSpec(sys.executable, "onnxruntime")


def doubles(runner):
    call = Call("op.Add(x, x)", {"x": np.ones(2, np.float32)}, mode="graph")
    return runner.run([call], timeout=60)[0].outputs[0].tolist() == [2, 2]


def grandparent(runner):
    return psutil.Process(runner.pid).parent().parent()


def test_launchers_share_one_import_and_outlive_it():
    with closing(Preloader(SPEC)) as preloader:
        with Launcher(SPEC, preloader) as first, Launcher(SPEC, preloader) as second:
            with first.fresh() as one, second.fresh() as other:
                importer = grandparent(one)
                assert importer == grandparent(other) != psutil.Process()
            importer.kill()
            with first.fresh() as runner:
                assert doubles(runner)
        with Launcher(SPEC, preloader) as late, late.fresh() as runner:
            assert grandparent(runner) == psutil.Process()
            assert doubles(runner)


def test_a_failed_import_reaches_each_launcher_with_its_cause(tmp_path):
    (tmp_path / "onnxruntime.py").write_text("raise ImportError('libdemo.so is missing')")
    spec = RunnerSpec(sys.executable, "onnxruntime", env={"PYTHONPATH": str(tmp_path)})
    with (
        closing(Preloader(spec)) as preloader,
        pytest.raises(LaunchError, match=r"libdemo\.so is missing"),
    ):
        Launcher(spec, preloader).fresh()
