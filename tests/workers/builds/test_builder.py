"""Real virtual environments, pip and git, on wheels and repositories that the tests write."""

import os
import site
import socket
import subprocess
import sys
import sysconfig
import threading
import zipfile
from pathlib import Path

import pytest

from opfarm_workers.builds.wake_up import BuilderWakeUp
from opfarm_workers.environments import Environment, inspect_environment
from tests.support.builds import Host
from tests.support.standin import plugin_folder
from tests.support.wheels import write_wheel


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """A virtual environment with this one's packages, and `kernels` 1.0."""
    folder = tmp_path_factory.mktemp("base")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    lines = (f"import site; site.addsitedir({path!r})\n" for path in site.getsitepackages())
    (packages / "outer.pth").write_text("".join(lines))
    with zipfile.ZipFile(write_wheel(folder, "kernels", "1.0", "origin = 'base'")) as wheel:
        wheel.extractall(packages)
    return inspect_environment("default", str(folder / "bin/python"), None)


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    """The host's pip is configured with a folder of wheels, and no index."""
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    (folder := tmp_path / "mirror").mkdir()
    (tmp_path / "pip.conf").write_text(
        f"[global]\nno-index = true\nextra-index-url =\n[install]\nuser = true\n"
        f"find-links = {folder}\n"
    )
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    return folder


@pytest.fixture
def host(tmp_path, base):
    return Host(tmp_path / "data 目录", base)


def value_in(python, module, expression):
    code = f"import {module}; print({expression})"
    return subprocess.run([python, "-c", code], capture_output=True, text=True).stdout.strip()


def test_a_wheel_is_tested_even_if_the_base_has_its_version(host, base, tmp_path, mirror):
    write_wheel(mirror, "helper", "2.0", "origin = 'mirror'")
    wheel = write_wheel(tmp_path, "kernels", "1.0", "origin = 'wheel'", needs="helper")
    report = host.make(wheel, runtimes=["onnxruntime"])
    assert report.ok, report.log
    origins = value_in(host.build.python, "kernels, helper", "kernels.origin, helper.origin")
    assert origins == "wheel mirror"
    assert value_in(base.python, "kernels", "kernels.origin") == "base"
    assert (host.make(wheel).ok, host.make(wheel).log) == (True, "")


def test_a_requirement_replaces_the_bases_release_and_leaves_the_base_alone(host, base, mirror):
    write_wheel(mirror, "kernels", "0.9", "origin = 'older'")
    report = host.make(requirements=["kernels==0.9"])
    assert report.ok, report.log
    assert value_in(host.build.python, "kernels, numpy", "kernels.origin") == "older"
    assert value_in(base.python, "kernels", "kernels.origin") == "base"


def test_a_build_off_the_base_has_only_what_it_asks_for_from_its_index(host, tmp_path, monkeypatch):
    (tmp_path / "empty").mkdir()
    monkeypatch.setenv("PIP_NO_INDEX", "0")
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "empty").as_uri())
    wheel = write_wheel(tmp_path / "index" / "plugin", "plugin", "1.0")
    wheel.with_name("index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>')
    indexes = [(tmp_path / "index").as_uri()]
    report = host.make(requirements=["plugin"], indexes=indexes, on_base=False)
    assert report.ok, report.log
    assert (
        value_in(host.build.python, "plugin, importlib.util as u", "u.find_spec('numpy')") == "None"
    )


def test_a_release_that_does_not_exist_is_red_with_pips_words(host):
    report = host.make(requirements=["kernels==9"])
    assert (report.ok, report.host_fault, host.cache.installed()) == (False, False, [])
    assert "No matching distribution found for kernels==9" in report.log


def test_an_index_that_is_down_is_the_hosts_fault(host, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{closed.getsockname()[1]}/simple")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("PIP_NO_INDEX", "0")
        monkeypatch.setenv("PIP_RETRIES", "1")
        report = host.make(requirements=["kernels==9"])
    assert (report.ok, report.host_fault) == (False, True)


def test_a_build_that_loses_the_hosts_npu_plugin_is_red(host, tmp_path, monkeypatch):
    """The stand-in takes Ascend's type here, which discovery leaves to `npu-smi`."""
    [library] = plugin_folder().glob("*.so")
    (root := tmp_path / "plugins").mkdir()
    (root / library.name).write_bytes(library.read_bytes().replace(b"standin\0", b"npu\0\0\0\0\0"))
    monkeypatch.setenv("CUSTOM_DEVICE_ROOT", str(root))
    subprocess.run(["g++", "-shared", "-xc++", os.devnull, "-o", tmp_path / "none.so"], check=True)
    report = host.make(tmp_path / "none.so", runtimes=["paddle"])
    assert (report.ok, report.host_fault) == (False, False)
    assert "the build's plug-in gives no npu device" in report.log


@pytest.mark.parametrize(
    ("symbols", "is_only_for_chips"),
    [(b"InitPlugin", True), (b"InitPlugin OpMetaInfoBuilder", False), (b"", False)],
)
def test_a_library_is_left_for_the_jobs_chips_to_load(host, tmp_path, symbols, is_only_for_chips):
    """Paddle could load none of these, so it has not been started."""
    (tmp_path / "new.so").write_bytes(symbols)
    assert host.make(tmp_path / "new.so", runtimes=["paddle"], has_paddle_chips=True).ok
    assert host.build.changes_only_chips is is_only_for_chips


def test_a_wake_up_is_kept_until_the_builder_waits():
    wake_up = BuilderWakeUp()
    for _ in range(100_000):  # More than a pipe holds.
        wake_up.send()
    waiting = threading.Thread(target=wake_up.wait, args=(3600,), daemon=True)
    waiting.start()
    waiting.join(60)
    assert not waiting.is_alive()


def test_a_build_that_cannot_be_imported_where_the_base_can_is_red(host, tmp_path):
    broken = write_wheel(tmp_path, "onnxruntime", "1.0", "raise ImportError('undefined symbol: f')")
    report = host.make(broken, runtimes=["onnxruntime"])
    assert (report.ok, report.host_fault, host.cache.installed()) == (False, False, [])
    assert "onnxruntime can't be imported in this build: ImportError: undefined" in report.log


def test_a_runtime_that_the_base_cannot_import_either_is_the_hosts_fault(
    host, tmp_path, monkeypatch
):
    (tmp_path / "onnxruntime.py").write_text("raise ImportError('libgomp.so.1 is missing')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    report = host.make(write_wheel(tmp_path, "kernels", "1.0"), runtimes=["onnxruntime"])
    assert (report.ok, report.host_fault) == (False, True)


def test_a_commits_outputs_are_installed_and_uploaded(host, repository, tmp_path):
    wheel = write_wheel(tmp_path, "kernels", "1.1", "origin = 'commit'")
    command = 'cp *.whl "$OPFARM_OUTPUT"; python -c "import kernels" > "$OPFARM_OUTPUT/libdemo.so"'
    report = host.compile(repository, command, {wheel.name: wheel.read_bytes()})
    assert report.ok, report.log
    assert [artifact.name for artifact in report.compiled] == [wheel.name, "libdemo.so"]
    assert host.artifacts[report.compiled[0].sha256] == wheel.read_bytes()
    assert value_in(host.build.python, "kernels", "kernels.origin") == "commit"
    assert os.listdir(host.build.variables()["CUSTOM_DEVICE_ROOT"]) == ["libdemo.so"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("echo rsqrt.cc:3: error; exit 2", "rsqrt.cc:3: error\nthe build command failed"),
        ('false; touch "$OPFARM_OUTPUT/stale.so"', "failed with exit status 1"),
        ("true", "must leave 1 to 200 files"),
        ('touch a; ln -s "$PWD/a" "$OPFARM_OUTPUT"', "is not a plain file"),
        ('touch "$OPFARM_OUTPUT/two words"', "needs a name of"),
    ],
)
def test_a_failed_compilation_is_red_with_its_log(host, repository, command, cause):
    report = host.compile(repository, command)
    assert (report.ok, report.host_fault, host.build.folder.exists()) == (False, False, False)
    assert cause in report.log


@pytest.mark.parametrize(
    "command",
    [
        'KEY=hunter2 touch "$OPFARM_OUTPUT/a"',
        "KEY=hunter2 false",
        "KEY=hunter2; (",
    ],
)
def test_the_build_command_stays_out_of_the_log(host, repository, command):
    log = host.compile(repository, command).log
    assert "$ the project's build command" in log
    assert "hunter2" not in log


def test_it_stays_out_where_sh_is_bash_which_quotes_a_syntax_error(host, repository, monkeypatch):
    monkeypatch.setattr("opfarm_workers.builds.steps._SHELL", "bash")
    log = host.compile(repository, "KEY=hunter2; )").log
    assert "syntax error" in log
    assert "hunter2" not in log


def test_a_build_past_its_time_limit_is_red(host, repository):
    report = host.compile(repository, "sleep 600", time_limit=0.5)
    assert (report.ok, report.host_fault) == (False, False)
    assert "time limit of 0.5 s" in report.log


def test_a_full_disk_is_the_hosts_fault(tmp_path, base):
    report = Host(tmp_path, base, min_free_mb=10**12).make(requirements=["kernels"])
    assert (report.ok, report.host_fault) == (False, True)
    assert "is full" in report.log


def test_another_user_builds_and_cannot_change_the_build_afterwards(open_folder, repository):
    # This interpreter may be in root's home, which nobody else can enter.
    system = "/usr/bin/python3"
    ask = f"{system} -c 'import pip, sys; print(sys.version.split()[0], *pip.__path__)'"
    if not (answer := subprocess.run(ask, shell=True, capture_output=True, text=True).stdout):
        pytest.skip("needs a system Python with pip")
    version, pip = answer.split()
    base = Environment("default", system, version, (), {"pip": "0"}, (str(Path(pip).parent),), None)
    host = Host(open_folder, base, run_as="nobody")
    write_wheel(repository.folder, "kernels", "1.0")
    report = host.compile(repository, 'id -un > who; cp who *.whl "$OPFARM_OUTPUT"')
    assert report.ok, report.log
    assert (host.build.files / "who").read_text() == "nobody\n"
    assert {path.lstat().st_uid for path in host.build.folder.rglob("*")} == {0}
