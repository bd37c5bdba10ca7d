import json
import os
import pwd
import subprocess
import sys

import pytest

from opfarm_workers.doctor.checks import closed_nodes
from opfarm_workers.doctor.fixes import (
    explain_compiled_call,
    explain_load,
    explain_refusal,
    unpaired,
    with_canns_code,
)
from opfarm_workers.doctor.loaders import compiler_failure, load_failures
from opfarm_workers.doctor.masking import masked
from opfarm_workers.environments import CANN_PACKAGES, Environment, Framework
from opfarm_workers.error_table import read_error_table
from tests.support.cann import Cann
from tests.support.npu_smi import MockNpuSmi


def doctor(tmp_path, *flags, runtime="onnxruntime", **variables):
    inherited = {name: value for name, value in os.environ.items() if "ASCEND" not in name}
    command = [sys.executable, "-m", "opfarm_cli", "doctor", "--runtime", runtime, *flags]
    return subprocess.run(
        [*command, "--data-dir", tmp_path, "--host-name", "lab"],
        env=inherited | variables,
        capture_output=True,
        text=True,
    )


@pytest.mark.usefixtures("with_eu_stack")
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
    assert "native stack" not in done.stdout


def test_doctor_fails_on_a_host_that_can_run_nothing(tmp_path):
    (tmp_path / "onnxruntime.py").write_text("raise ImportError('libascendcl.so: cannot open')")
    done = doctor(tmp_path, "--chips", "none", PYTHONPATH=str(tmp_path))
    assert done.returncode == 1
    assert "onnxruntime in default on cpu0: ImportError: libascendcl.so" in done.stdout
    assert "fix: run `source /usr/local/Ascend/ascend-toolkit/set_env.sh`" in done.stdout


def test_doctor_says_why_crashes_would_have_no_stack_and_still_succeeds(tmp_path):
    done = doctor(tmp_path, "--chips", "none", PATH=str(tmp_path))
    assert done.returncode == 0
    said = " ".join(done.stdout.split())
    assert "no native stack: eu-stack is not installed" in said
    assert "fix: install the package elfutils" in said


def write_plugin(folder, source):
    folder.mkdir()
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "plugin.so"]
    subprocess.run(command, input=source, text=True, check=True)
    return str(folder)


def test_doctor_fails_with_the_loaders_words_though_the_cpu_works(tmp_path):
    root = write_plugin(tmp_path / "root", "int gone(); int InitPlugin() { return gone(); }")
    done = doctor(tmp_path, runtime="paddle", CUSTOM_DEVICE_ROOT=root)
    assert done.returncode == 1
    assert "paddle in default: eager" in done.stdout
    assert done.stdout.count("plugin.so: undefined symbol: gone") == 1
    assert "fix: the plug-in was built for another release" in done.stdout


def failures_of(runtime, packages):
    environment = Environment("default", sys.executable, "3.11.0", (runtime,), packages, (), None)
    return list(load_failures([Framework(environment, runtime)], None))


def test_a_plugin_that_paddle_skips_with_a_warning_is_a_failure(tmp_path, monkeypatch):
    monkeypatch.setenv("CUSTOM_DEVICE_ROOT", write_plugin(tmp_path / "root", "int other;"))
    [failure] = failures_of("paddle", {})
    assert "fail to find InitPlugin symbol" in failure.cause
    assert ("rebuild the plug-in" in failure.fix, failure.fatal) == (True, True)


def test_a_compiler_that_cannot_be_imported_is_found_before_any_op_needs_it(tmp_path, monkeypatch):
    (tmp_path / "onnxruntime.py").touch()
    (tmp_path / "te_fusion.py").write_text("import pathlib2")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    packages = dict.fromkeys({*CANN_PACKAGES, "onnxruntime-cann"} - {"pathlib2"}, "1")
    [failure] = failures_of("onnxruntime", packages)
    assert (failure.subject, failure.cause) == (
        "CANN's compiler in default",
        "ModuleNotFoundError: No module named 'pathlib2'",
    )
    assert failure.fix.endswith("pip install pathlib2")


def test_doctor_starts_the_compiler_that_a_self_test_leaves_alone(tmp_path):
    cann, smi = Cann(tmp_path), MockNpuSmi(tmp_path / "bin", "910b")
    cann.plant("aclSetCompileopt", 500001, "the planted reason")
    variables = cann.env("torch") | {"PATH": smi.path}
    done = doctor(tmp_path, "--json", "--chips", "2", runtime="torch", **variables)
    findings = json.loads(done.stdout)
    [problem], [_, chip] = findings["problems"], findings["devices"]
    assert (done.returncode, chip["health"], chip["problems"]) == (1, "healthy", [])
    assert problem["subject"] == "CANN's compiler under torch in default"
    assert "error code is 500001" in problem["cause"]
    assert "the planted reason" in problem["details"]
    assert problem["fix"].startswith("install what CANN's compiler needs")


def test_a_chip_that_does_not_open_is_not_blamed_on_a_package(tmp_path):
    cann, smi = Cann(tmp_path), MockNpuSmi(tmp_path / "bin", "910b")
    cann.plant("aclrtSetDevice", 507033)
    variables = cann.env("torch") | {"PATH": smi.path}
    done = doctor(tmp_path, "--json", "--chips", "2", runtime="torch", **variables)
    [problem] = json.loads(done.stdout)["devices"][1]["problems"]
    assert (done.returncode, "507033" in problem["cause"]) == (1, True)
    assert problem["fix"].startswith("the error is the chip's")


@pytest.mark.parametrize(
    ("cause", "fix"),
    [
        ("aclrtMalloc, error code is 207001", "free the chip's memory"),
        ("aclInit, error code is 507008", "look 507008 up"),
        ("aclInit, error code is 500001", "install what CANN's compiler needs"),
        ("ImportError: something else", "run the same import"),
    ],
)
def test_the_fix_follows_the_class_of_canns_code(cause, fix):
    problem = with_canns_code(explain_load("torch", cause, "", {}), read_error_table())
    assert problem.fix.startswith(fix)


def test_numpy_1_in_opfarms_own_environment_is_named_as_the_cause(tmp_path):
    done = doctor(tmp_path, runtime="onnxruntime", **Cann(tmp_path).env("onnxruntime"))
    assert done.returncode != 0
    assert "opfarm needs numpy 2, and its environment has 1.26" in done.stderr


def test_one_compiled_kernel_that_fails_is_shown_and_does_not_fail_doctor(tmp_path):
    cann = Cann(tmp_path)
    assert compiler_failure(cann.spec("torch")) is None
    cann.plant("aclopCompileAndExecute", 500002)
    problem = explain_compiled_call("the compiler", *compiler_failure(cann.spec("torch")), {})
    assert ("error code is 500002" in problem.cause, problem.fatal) == (True, False)


@pytest.mark.parametrize(
    ("cause", "numpy", "lacks", "fix"),
    [
        ("NPU function error: SetCompileopt, error code is 500001", "2.1", [], "install 'numpy<2'"),
        ("ACL error, the error code is : 500001.", "1.26", ["attrs", "cffi"], "install attrs cffi"),
        ("ACL error, the error code is : 500001.", "1.26", [], "CANN's log"),
        ("ModuleNotFoundError: No module named 'yaml'", "1.26", ["pyyaml"], "install pyyaml"),
        ("AttributeError: `np.float_` was removed in the NumPy 2.0 release", "2.1", [], "numpy<2"),
        ("with error: libascendcl.so: cannot open shared object file", "2.1", [], "set_env.sh"),
        ("libascend_hal.so: cannot open shared object file", "1.26", [], "install the driver"),
        ("with error: libatb.so: cannot open shared object file", "1.26", [], "-DWITH_ATB=OFF"),
        ("libother.so: cannot open shared object file", "1.26", [], "LD_LIBRARY_PATH"),
    ],
)
def test_each_failure_to_load_names_its_fix(cause, numpy, lacks, fix):
    packages = {name: "1" for name in CANN_PACKAGES if name not in lacks} | {"numpy": numpy}
    assert fix in explain_load("torch_npu in default", cause, "", packages).fix


def test_a_report_has_the_raw_texts_and_no_secret(tmp_path):
    secrets = {
        "OPFARM_TOKEN": "first-hidden",
        "OPFARM_BROKER_URL": "redis://:second%2Fhidden@farm:6379/0",
        "ASCEND_API_KEY": "third-hidden",
        "ASCEND_MIRROR": "https://me:fourth-hidden@mirror.invalid",
    }
    leak = "first-hidden second/hidden third-hidden https://u:fifth-hidden@git.invalid/a"
    smi = MockNpuSmi(tmp_path / "bin", "910b")
    smi.say(f"| 0 | a layout of the future |\n{leak}")
    (tmp_path / "onnxruntime.py").write_text(f"raise ImportError('libdemo.so: {leak}')")
    (plog := tmp_path / "ascend/log/debug/plog").mkdir(parents=True)
    (plog / "plog-7_1.log").write_text("early\n" + "filler\n" * 9000 + f"[ERROR] TE failed {leak}")
    variables = {"PATH": smi.path, "PYTHONPATH": str(tmp_path), "HOME": str(tmp_path)}
    file = tmp_path / "报告 1.txt"
    done = doctor(tmp_path, "--report", file, FLAGS_demo="7", OTHER="mine", **variables, **secrets)
    report = file.read_text()
    assert done.returncode == 1
    assert "hidden" not in report + done.stdout + done.stderr
    wanted = ["| 0 | a layout of the future |", "ImportError: libdemo.so", "[ERROR] TE failed"]
    wanted += ["FLAGS_demo=7", "cann: not found", "numpy==", "Chip Logic ID"]
    assert [text for text in wanted if text not in report] == []
    assert ("early" in report, "OTHER=" in report) == (False, False)


def test_a_report_is_written_even_if_the_checks_stop(tmp_path):
    done = doctor(tmp_path, "--report", tmp_path / "report", "--python", "/none")
    assert done.returncode == 2
    assert "'/none' is not an interpreter" in (tmp_path / "report").read_text()


@pytest.mark.parametrize(("name", "cause"), [("none/a", "No such file"), (".", "Is a directory")])
def test_a_report_that_cannot_be_written_is_refused_at_once(tmp_path, name, cause):
    done = doctor(tmp_path, "--report", tmp_path / name)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"--report: can't write {tmp_path / name}: {cause}" in done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "GET /a?access_token=hidden&page=2",
        "Authorization: Basic hidden",
        "{'password': 'well hidden'}",
        "HF_TOKEN=hidden",
        "redis://:a/hidden@farm:6379",
        "https://hidden@git.invalid",
        f"refused opfarm_{'hidden':_<43}",
        f"refused ghp_{'hidden':0<36}",
    ],
)
def test_what_has_the_form_of_a_secret_is_masked(text):
    assert "hidden" not in masked(text)


def test_plain_settings_are_not_masked(monkeypatch):
    monkeypatch.setenv("POSTGRES_USER", "opfarm")
    monkeypatch.setenv("OPFARM_RUNTIME", "onnxruntime")
    text = "opfarm_runner: onnxruntime, error code is 500001, http://farm:8700/a"
    assert masked(text) == text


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
