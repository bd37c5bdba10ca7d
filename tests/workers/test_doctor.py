import json
import os
import pwd
import subprocess
import sys

import pytest

from opfarm_workers.doctor.checks import closed_nodes
from opfarm_workers.doctor.fixes import explain_refusal, unpaired
from tests.support.npu_smi import MockNpuSmi


def doctor(tmp_path, *flags, **variables):
    inherited = {name: value for name, value in os.environ.items() if "ASCEND" not in name}
    command = [sys.executable, "-m", "opfarm_cli", "doctor", "--runtime", "onnxruntime", *flags]
    return subprocess.run(
        [*command, "--data-dir", tmp_path, "--host-name", "lab"],
        env=inherited | variables,
        capture_output=True,
        text=True,
    )


def test_doctor_tells_what_each_device_runs_and_how_to_mend_the_rest(tmp_path):
    smi = MockNpuSmi(tmp_path / "bin", "910b")
    done = doctor(tmp_path, "--json", "--chips", "2,4,6", PATH=smi.path)
    assert done.returncode == 0, done.stderr
    findings = json.loads(done.stdout)
    cpu, *chips = findings["devices"]
    assert (cpu["health"], cpu["runtimes"][0]["modes"]) == ("healthy", ["graph"])
    assert [(chip["id"], chip["model"], chip["health"], chip["runtimes"]) for chip in chips] == [
        ("lab:npu2.0", "Ascend910B3", "quarantined", []),
        ("lab:npu4.0", "Ascend910B3", "busy", []),
        ("lab:npu6.0", "Ascend910B3", "quarantined", []),
    ]
    assert "install onnxruntime-cann" in chips[0]["problems"][0]["fix"]
    assert "--share-chips" in chips[1]["problems"][0]["fix"]
    assert any("set_env.sh" in problem["fix"] for problem in findings["problems"])


def test_doctor_fails_on_a_host_that_can_run_nothing(tmp_path):
    (tmp_path / "onnxruntime.py").write_text("raise ImportError('libascendcl.so: cannot open')")
    done = doctor(tmp_path, "--chips", "none", PYTHONPATH=str(tmp_path))
    assert done.returncode == 1
    assert "onnxruntime in default on cpu0: ImportError: libascendcl.so" in done.stdout
    assert "fix: run `source /usr/local/Ascend/ascend-toolkit/set_env.sh`" in done.stdout


@pytest.mark.parametrize(
    ("packages", "cann", "fixes"),
    [
        ({"torch": "2.9.0+cpu", "torch-npu": "2.9.0"}, "8.5.1", []),
        ({"torch": "2.13.0", "torch-npu": "2.9.0.post2"}, None, ["torch 2.9.0, or torch-npu 2.13"]),
        ({"torch": "2.8.0", "torch-npu": "2.8.0"}, "9.0.0", ["install CANN 8.3.RC1"]),
        ({"paddlepaddle": "3.3.1", "paddle-custom-npu": "3.3.0"}, None, []),
        ({"paddlepaddle": "3.3.1", "paddle-custom-npu": "0.0.0"}, None, []),
        ({"paddlepaddle": "3.3.1", "paddle-custom-npu": "3.0.0"}, None, ["paddlepaddle 3.0,"]),
        ({"onnxruntime": "1.22", "onnxruntime-cann": "1.22"}, None, ["uninstall both"]),
    ],
)
def test_versions_that_do_not_pair_are_found(packages, cann, fixes):
    problems = list(unpaired("default", packages, cann))
    assert len(problems) == len(fixes)
    assert all(fix in problem.fix for fix, problem in zip(fixes, problems, strict=True))


def test_paddle_lite_under_numpy_2_is_told_to_go_back():
    problem = explain_refusal("lite", "wrong", "paddle-lite", {"numpy": "2.2.6"}, on_ascend=False)
    assert "numpy<2" in problem.fix


def test_device_nodes_that_the_user_may_not_open_are_found(tmp_path):
    for name, mode in (("davinci0", 0o600), ("davinci1", 0o666), ("hisi_hdc", 0o644), ("sda", 0)):
        (tmp_path / name).touch()
        (tmp_path / name).chmod(mode)
    closed = closed_nodes(pwd.getpwnam("nobody"), tmp_path)
    assert [node.name for node in closed] == ["davinci0", "hisi_hdc"]
