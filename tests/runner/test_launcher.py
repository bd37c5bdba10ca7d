"""Which interpreter a runner gets, what it may see, and what is said when it can't start."""

import os
import pwd
import re
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import numpy as np
import psutil
import pytest

import opfarm_runner
from opfarm_runner.protocol import Status
from opfarm_workers.runners import Launcher, LaunchError, RunnerSpec, list_runtimes
from opfarm_workers.runners.env_vars import environment_for
from tests.runner.calls import TOYS, awkward_arrays, bits, outcome_of, outputs_of, toy
from tests.support.pythons import oldest_python
from tests.workers.builds.conftest import open_folder  # noqa: F401


def variables_of(spec):
    with Launcher(spec) as launcher, launcher.fresh() as runner:
        return psutil.Process(runner.pid).environ()


def test_a_runner_gets_the_vendors_variables_and_no_secrets(monkeypatch):
    secrets = {
        "OPFARM_TOKEN": "hunter2",
        "OPFARM_BROKER_URL": "hunter2",
        "AWS_SECRET_ACCESS_KEY": "hunter2",
        "PGPASSWORD": "hunter2",
        "gitee_api_key": "hunter2",
        "PIP_INDEX_URL": "https://me:hunter2@mirror.example/simple",
    }
    kept = {"ASCEND_HOME_PATH": "/cann", "NEUWARE_HOME": "/neuware", "FLAGS_npu_jit_compile": "1"}
    for name, value in (secrets | kept).items():
        monkeypatch.setenv(name, value)
    variables = variables_of(toy())
    assert not [name for name, value in variables.items() if "hunter2" in value]
    assert kept.items() <= variables.items()


def test_an_ascend_runner_sees_one_chip_and_every_warning(monkeypatch):
    monkeypatch.setenv("ASCEND_RT_VISIBLE_DEVICES", "0,1,2,3,4,5")
    monkeypatch.setenv("TORCH_NPU_DISABLED_WARNING", "1")
    with Launcher(toy(kind="npu", index=5)) as launcher, launcher.fresh() as runner:
        variables = psutil.Process(runner.pid).environ()
        assert outputs_of(runner, "self.index") == (0,)
    assert variables["ASCEND_RT_VISIBLE_DEVICES"] == "5"
    assert (variables["FLAGS_npu_jit_compile"], variables["ASCEND_LAUNCH_BLOCKING"]) == ("0", "1")
    assert "TORCH_NPU_DISABLED_WARNING" not in variables


@pytest.mark.parametrize(("kind", "imports_anew"), [("cpu", False), ("npu", True)])
def test_only_a_cpu_runner_inherits_the_import(kind, imports_anew):
    with Launcher(toy(kind=kind)) as launcher, launcher.fresh() as runner:
        assert outputs_of(runner, "IMPORTED_BY == os.getpid()") == (imports_anew,)


def test_python_39_with_numpy_1_works_and_sees_none_of_the_workers_packages(monkeypatch):
    ours = sysconfig.get_path("purelib")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([ours, TOYS["PYTHONPATH"]]))
    spec = RunnerSpec(oldest_python(), "toy_runtimes:Numpy")
    with Launcher(spec) as launcher, launcher.fresh() as runner:
        versions = runner.describe().versions
        for array in awkward_arrays():
            assert bits(outputs_of(runner, "x", x=array)) == bits([array])
        package = Path(opfarm_runner.__file__).parent
        for folder in (ours, package, package.parent):
            assert outputs_of(runner, f"{str(folder)!r} in sys.path") == (False,)
    assert (versions["python"][:4], versions["numpy"][:5]) == ("3.9.", "1.26.")


def test_the_manuals_example_adds_a_runtime_by_its_entry_point(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/how-to/add-a-runtime.md").read_text()
    example = re.search(r"```python\n(.*?)```", manual, re.S)[1]
    (tmp_path / "numpy_runtime.py").write_text(textwrap.dedent(example))
    package = tmp_path / "numpy_runtime-1.0.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: numpy-runtime\nVersion: 1.0\n")
    (package / "entry_points.txt").write_text("[opfarm.runtimes]\nnumpy = numpy_runtime:Numpy\n")
    env = {"PYTHONPATH": str(tmp_path)}
    assert list_runtimes(oldest_python(), env) == ["numpy"]
    with Launcher(RunnerSpec(oldest_python(), "numpy", env=env)) as launcher:
        assert launcher.describe().modes == ("eager",)
        with launcher.fresh() as runner:
            assert outputs_of(runner, "np.sqrt(x)", x=np.array(9.0)) == (3,)


def test_the_installed_runtimes_are_listed():
    assert {"onnxruntime", "paddle", "torch"} <= set(list_runtimes(sys.executable))


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (toy(python="/no/such/python"), "can't start /no/such/python: No such file"),
        (toy(python="false"), "false exited with status 1"),
        (toy(user="no such user"), "no user called 'no such user'"),
        (toy("Broken"), "OSError: libascendcl.so"),
        (toy("Stuck", kind="npu", start_timeout=2), "no answer in 2 s"),
        (RunnerSpec(sys.executable, "padle"), "no runtime is called 'padle'.*paddle-lite"),
    ],
)
def test_a_broken_environment_is_refused_with_the_cause(spec, cause):
    with Launcher(spec) as launcher, pytest.raises(LaunchError, match=cause) as refusal:
        launcher.fresh()
    assert not refusal.value.host_fault


def test_an_unusable_scratch_folder_is_the_hosts_fault(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(LaunchError, match="scratch folder") as refusal:
        Launcher(toy(scratch=tmp_path / "file" / "scratch")).fresh()
    assert refusal.value.host_fault


def test_a_scratch_folder_with_any_name_works_and_is_left_empty(tmp_path):
    scratch = tmp_path / "昇腾 scratch"
    with Launcher(toy(scratch=scratch)) as launcher, launcher.fresh() as runner:
        assert Path(psutil.Process(runner.pid).cwd()).is_relative_to(scratch)
    assert list(scratch.iterdir()) == []


USES_A_MANAGER = "len(__import__('multiprocessing').Manager().list([1, 2]))"


def test_a_socket_fits_in_tmpdir_under_any_scratch_folder(tmp_path):
    """CANN's compiler starts a manager, in the runner and in programs that the runner starts."""
    scratch = tmp_path / ("long" * 50) / ("host" * 25)
    with Launcher(toy(scratch=scratch)) as launcher, launcher.fresh() as runner:
        assert outputs_of(runner, USES_A_MANAGER) == (2,)
        in_a_child = f"subprocess.call({[sys.executable, '-c', USES_A_MANAGER]})"
        assert outputs_of(runner, in_a_child) == (0,)


def test_tmpdir_is_private_and_goes_with_a_runner_that_is_killed(tmp_path):
    with Launcher(toy(scratch=tmp_path)) as launcher, launcher.fresh() as runner:
        outputs_of(runner, "__import__('tempfile').mkstemp(prefix='left')[0]")
        [left] = tmp_path.rglob("left*")
        assert left.parent.stat().st_mode & 0o777 == 0o700
        assert outcome_of(runner, "os.kill(os.getpid(), 9)").status is Status.KILLED
        assert not left.parent.exists()


def python_open_to(user, env):
    """A home folder often hides this interpreter from other users."""
    probe = f"import numpy, toy_runtimes; open({opfarm_runner.__file__!r})"
    path = os.pathsep.join([env["PYTHONPATH"], str(Path(opfarm_runner.__file__).parents[1])])
    for python in (sys.executable, "/usr/bin/python3"):
        try:
            command = [python, "-c", probe]
            subprocess.run(command, env={"PYTHONPATH": path}, user=user, check=True)
        except (OSError, subprocess.CalledProcessError):
            continue
        return python
    return pytest.skip(f"{user} can run no Python that can read this checkout")


@pytest.mark.skipif(os.getuid() != 0, reason="only root can start a process as another user")
def test_a_runner_of_another_user_cannot_read_the_workers_secrets(open_folder):  # noqa: F811
    env = {"PYTHONPATH": os.pathsep.join([TOYS["PYTHONPATH"], str(Path(np.__file__).parents[1])])}
    scratch = open_folder / ("long" * 50)
    spec = toy(python=python_open_to("nobody", env), env=env, user="nobody", scratch=scratch)
    with Launcher(spec) as launcher, launcher.fresh() as runner:
        assert outputs_of(runner, USES_A_MANAGER) == (2,)
        assert outputs_of(runner, "os.getuid()") == (pwd.getpwnam("nobody").pw_uid,)
        assert outputs_of(runner, "open('scratch', 'w').write('ok')") == (2,)
        denied = outcome_of(runner, f"open('/proc/{os.getpid()}/environ')")
    assert (denied.status, denied.message[:15]) == (Status.RAISED, "PermissionError")


@pytest.mark.parametrize("inherited", [None, "1"])
def test_no_flag_hides_the_errors_of_paddles_compiled_kernels(monkeypatch, inherited):
    if inherited:
        monkeypatch.setenv("FLAGS_npu_blocking_run", inherited)
    assert environment_for(toy(kind="npu"), load_plugins=True)["FLAGS_npu_blocking_run"] == "0"


def test_no_setting_silences_the_log_that_shows_work_on_the_host(monkeypatch):
    monkeypatch.setenv("GLOG_minloglevel", "3")
    assert "GLOG_minloglevel" not in environment_for(toy(kind="npu"), load_plugins=True)


def test_a_runner_whose_description_is_garbled_is_ended():
    with Launcher(toy("Garbled")) as launcher:
        runner = launcher.fresh()
        with pytest.raises(LaunchError, match="the runner sent"):
            runner.describe()
        assert not runner.alive
