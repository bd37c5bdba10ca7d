"""CANN's versions."""

from opfarm_runner import ascend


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
