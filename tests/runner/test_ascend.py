"""CANN's versions and torch_npu's warnings. No Ascend software runs here: the texts are ours."""

import os

from opfarm_runner import ascend
from opfarm_runner.protocol import Call, Outcome, Status
from opfarm_runner.runtimes.torch.npu import Watch
from tests.runner.calls import X

FALLBACK = "CAUTION: The operator 'aten::erf.out' ... will fall back to run on the CPU.\n"


def test_versions_are_read_from_the_install_files(tmp_path, monkeypatch):
    files = {
        "install.info": f"UserName=HwHiAiUser\nDriver_Install_Path_Param={tmp_path}\n",
        "driver/version.info": "compatible_version=[V100]\r\nVersion=25.0.rc1.1\r\n",
        "cann/aarch64-linux/ascend_toolkit_install.info": "innerversion=V1\nversion=8.3.RC2\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(ascend, "_INSTALL_INFO", tmp_path / "install.info")
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path / "cann"))
    assert ascend.installed_versions() == {"driver": "25.0.rc1.1", "cann": "8.3.RC2"}


def watched(watch, operator, printed="", call=None):
    def execute():
        os.write(2, printed.encode())
        return Outcome(Status.OK, [X], kernels=[operator])

    return watch.run(call or Call(operator), execute, lambda: [operator])


def test_a_fallback_that_torch_npu_mentions_once_is_never_a_pass_afterwards():
    watch = Watch()
    assert watched(watch, "add").status is Status.OK
    assert watched(watch, "erf", FALLBACK).host_kernels == ["erf"]
    assert watched(watch, "erf").status is Status.FALLBACK
    assert watched(watch, "gelu").status is Status.SPENT


def test_a_fallback_that_torch_npu_refuses_is_a_fallback():
    def execute():
        raise RuntimeError("The operator 'aten::erf' ..., but CPU fallback is disabled by ...")

    assert Watch().run(Call("x"), execute, list).host_kernels == ["erf"]


def test_float64_computed_as_float32_is_unsupported_after_one_warning():
    watch, to_double = Watch(), Call("x.to(torch.float64)", {"x": X})
    warning = "Device do not support double dtype now, dtype cast replace with float."
    assert watched(watch, "to", warning, to_double).status is Status.NO_KERNEL
    assert watched(watch, "to", "", to_double).status is Status.NO_KERNEL
    assert watched(watch, "add").status is Status.OK
