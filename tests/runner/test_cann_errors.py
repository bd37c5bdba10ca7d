"""How CANN's errors are classed. No Ascend software runs here: the texts are ours."""

from pathlib import Path

import pytest

from opfarm_runner.protocol import Outcome, Status
from opfarm_workers.devices.discovery import LocalDevice
from opfarm_workers.environments import Framework
from opfarm_workers.error_table import read_error_table
from opfarm_workers.errors import SetupError
from opfarm_workers.runners import Launcher
from opfarm_workers.runners.cann_errors import read_cann_errors
from opfarm_workers.settings import WorkerSettings
from tests.runner.calls import outcome_of, toy


def classed(status, message="", output="", table=None):
    outcome = Outcome(status, message=message, output=output)
    read_cann_errors(outcome, table or read_error_table())
    return outcome


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("NPU function error: UCE ERROR, error code is 507053", Status.DEVICE_FAULT),
        ("error code is 507015. EZ2001: Fault RAS occurs in the system", Status.DEVICE_FAULT),
        ("Aicore kernel execute failed, ret=507015", Status.CRASHED),
        ("CANN failure 507035: ; NPU=0", Status.CRASHED),
        ("rtStreamSynchronize failed, runtime result = 507046", Status.TIMED_OUT),
        ("NPU out of memory. Tried to allocate 2 GiB", Status.OUT_OF_MEMORY),
        ("error code is 161002\nEZ1001: self not implemented for DT_BFLOAT16", Status.NO_KERNEL),
        ("EZ1001: aclnnTan not implemented for input dtype DT_INT8", Status.NO_KERNEL),
        ("EZ1001: DT_INT8 is not in the dtype support\n list [DT_FLOAT]", Status.NO_KERNEL),
        ("EZ1001: DT_BF16 is unsupported by the current SOC version", Status.NO_KERNEL),
        ("EZ9999: Inner Error!\nCannot find bin of op Rsqrt", Status.NO_KERNEL),
        ("ERR01002 OPS invalid type", Status.NO_KERNEL),
        ("error executing ge::aclgrphParseONNXFromMem(model)", Status.NO_KERNEL),
        ("at_npu::native::AclSetCompileopt(mode), error code is 500001", Status.HARNESS_ERROR),
        ("(External) ACL error, the error code is : 500001.", Status.RAISED),
        ("error code is 161002\nEZ1001: the shapes can't broadcast", Status.RAISED),
        ("EZ9999: Inner Error! (PID:507053, Device:0) ERR00100", Status.RAISED),
        ("error code is 5070531", Status.RAISED),
        ("reduce error: no such axis", Status.RAISED),
    ],
)
def test_an_error_is_classed_by_its_gravest_code_whether_raised_or_printed(text, status):
    assert classed(Status.RAISED, text).status is status
    assert classed(Status.RAISED, "it failed", output=text).status is status
    assert classed(Status.ERROR_DROPPED, text).status in (status, Status.ERROR_DROPPED)


@pytest.mark.parametrize(
    ("before", "code", "after"),
    [
        (Status.CRASHED, 507054, Status.DEVICE_FAULT),
        (Status.CRASHED, 207001, Status.OUT_OF_MEMORY),
        (Status.CRASHED, 561003, Status.CRASHED),
        (Status.OK, 507054, Status.DEVICE_FAULT),
        (Status.OK, 207001, Status.OK),
        (Status.OK, 207000, Status.OK),
        (Status.KILLED, 507015, Status.KILLED),
    ],
)
def test_only_a_grave_code_overrules_a_death_or_a_result(before, code, after):
    assert classed(before, output=f"Call aclrtMalloc(p) failed : {code} at file a").status is after


def test_an_error_is_named_without_its_process_and_time():
    printed = "noise\nEZ1001: [PID: 812] 2025-03-04-05:06:07.123.456 dim is too large\nnoise"
    outcome = classed(Status.RAISED, "call aclnnTan failed, error code is 161002", printed)
    assert (outcome.code, outcome.reason) == ("161002 EZ1001", "dim is too large")
    assert "dim is too large" in outcome.message
    assert "noise" not in outcome.message


def test_only_an_error_that_spoils_the_process_ends_it():
    with Launcher(toy(kind="npu")) as launcher, launcher.fresh() as runner:

        def fail(message):
            return outcome_of(runner, f"throw(RuntimeError({message!r}))").status

        first = runner.pid
        for code in (500001, 500002, 561103, 100000, 345678):
            assert fail(f"error code is {code}") is Status.RAISED
        assert fail("EZ0007") is Status.NO_KERNEL
        assert (runner.alive, runner.pid) == (True, first)
        assert fail("The process exits for this inner error") is Status.RAISED
        assert not runner.alive


@pytest.mark.parametrize("graver", ["ERR01002", "error code is 561107"])
def test_a_graver_class_that_keeps_the_runner_does_not_cancel_a_restart(graver):
    outcome = classed(Status.RAISED, f"The process exits for this inner error. {graver}")
    assert (outcome.status is Status.RAISED, outcome.spoils_process) == (False, True)


def test_a_code_at_the_end_of_a_long_error_is_read():
    with Launcher(toy(kind="npu")) as launcher, launcher.fresh() as runner:
        outcome = outcome_of(runner, "throw(RuntimeError('frame ' * 5000 + 'ERR01002'))")
    assert outcome.status is Status.NO_KERNEL
    assert len(outcome.message) < 10_000


def test_the_codes_mean_nothing_on_another_vendors_device():
    with Launcher(toy(kind="mlu")) as launcher, launcher.fresh() as runner:
        outcome = outcome_of(runner, "throw(RuntimeError('error code is 507054'))")
        assert (outcome.status, outcome.code) == (Status.RAISED, "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_a_users_file_adds_entries_and_moves_built_in_ones(tmp_path, monkeypatch, encoding):
    text = '[unsupported]\ncodes = [561103, "ez4321"]\nwordings = "不支持该类型"\n'
    text += "[fail]\ncodes = [507054]"
    (path := tmp_path / "errors.toml").write_text(text, encoding, newline="\r\n")
    monkeypatch.setenv("OPFARM_ERROR_TABLE", str(path))
    framework = Framework(type("Environment", (), {"python": "python"}), "torch")
    spec = LocalDevice("npu", "0.0", "910B", ()).spec_for(framework, WorkerSettings(), Path())
    expected = {
        "error code is 561103": Status.NO_KERNEL,
        "EZ4321: no": Status.NO_KERNEL,
        "算子不支持该类型": Status.NO_KERNEL,
        "error code is 507054": Status.RAISED,
        "error code is 507053": Status.DEVICE_FAULT,
    }
    found = {text: classed(Status.RAISED, text, table=spec.error_table).status for text in expected}
    assert found == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "No such file"),
        ("[crash]\ncodes = [EZ1001]", r"Invalid value \(at line 2.* straight quotes"),
        ("[crash]\n[crash]", "Cannot declare .*line 2.* each heading once"),
        ("# crashes\n\n[crashes]\ncodes = []", r"line 3: 'crashes' is not one of .*\[crash\]"),
        ("codes = [507015]", "line 1: 'codes' is not one of the headings"),
        ("[crash]\ncode = [507015]", "line 2: 'code' is neither"),
        ("[crash]\ncodes = [\n507015,\n5070]", "line 4: 5070 is not a code"),
        ('[crash]\nwordings = [""]', "line 2: '' is not a quoted text"),
        ('[crash]\nwordings = ["507015"]', "line 2: '507015' belongs in `codes`"),
        ("[crash]\ncodes = [500002]\n[fail]\ncodes = [500002]", "line 4: 500002 is in both"),
    ],
)
def test_a_bad_file_is_refused_at_the_start_with_its_line(tmp_path, monkeypatch, text, cause):
    path = tmp_path / "errors.toml"
    if text is not None:
        path.write_text(text)
    monkeypatch.setenv("OPFARM_ERROR_TABLE", str(path))
    with pytest.raises(SetupError, match=f"OPFARM_ERROR_TABLE: .*errors.toml: {cause}"):
        WorkerSettings.from_flags()
