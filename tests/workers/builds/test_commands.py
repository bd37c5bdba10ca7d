import subprocess
import sys
import threading
import time

import psutil
import pytest

from opfarm_models.messages.base import MAX_LOG_CHARS
from opfarm_models.messages.builds import Checkout
from opfarm_workers.builds.checkout import check_out
from opfarm_workers.builds.commands import Commands, TimeLimitError
from opfarm_workers.execution import HostFaultError, StoppedError
from tests.support.services import free_port

LEAVES_A_CHILD = "sleep 600 & echo $! > new; mv new child"


def commands(time_limit=60, user=None, stop=None):
    return Commands(time_limit, user, stop or threading.Event())


def child_ends(folder):
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        try:
            if psutil.Process(int((folder / "child").read_text())).status() == "zombie":
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.02)
    return False


def test_a_command_gives_its_status_and_the_end_of_its_output(tmp_path):
    shell = commands()
    assert shell.run(["sh", "-c", "seq 100000; printf '\\377 last' >&2; exit 7"], tmp_path) == 7
    assert shell.log.endswith("100000\n\ufffd last")
    assert len(shell.log) <= MAX_LOG_CHARS


def test_a_command_gets_none_of_the_farms_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("OPFARM_TOKEN", "hunter2")
    monkeypatch.setenv("OPFARM_BROKER_URL", "redis://:hunter2@broker")
    monkeypatch.setenv("ASCEND_HOME_PATH", "/opt/cann")
    commands().run(["sh", "-c", "env > seen"], tmp_path)
    assert "ASCEND_HOME_PATH=/opt/cann" in (tmp_path / "seen").read_text()
    assert "hunter2" not in (tmp_path / "seen").read_text()


def test_what_a_command_leaves_running_ends_with_it(tmp_path):
    assert commands().run(["sh", "-c", LEAVES_A_CHILD], tmp_path) == 0
    assert child_ends(tmp_path)


def test_the_time_limit_ends_a_command_that_never_stops_printing(tmp_path):
    with pytest.raises(TimeLimitError, match=r"0\.2 s"):
        commands(time_limit=0.2).run(["yes"], tmp_path)


def test_a_stopping_worker_does_not_wait_for_a_command(tmp_path):
    (stop := threading.Event()).set()
    with pytest.raises(StoppedError):
        commands(stop=stop).run(["sleep", "600"], tmp_path)


def test_a_command_dies_with_a_worker_that_is_killed(tmp_path):
    worker = f"""
import threading
from opfarm_workers.builds.commands import Commands
script = "{LEAVES_A_CHILD}; kill -9 $PPID; wait"
Commands(600, None, threading.Event()).run(["sh", "-c", script], ".")
"""
    assert subprocess.run([sys.executable, "-c", worker], cwd=tmp_path).returncode == -9
    assert child_ends(tmp_path)


def test_another_user_writes_only_where_a_folder_is_lent(open_folder):
    shell = commands(user="nobody")
    lent = shell.lend(open_folder / "lent")
    assert shell.run(["touch", "mine"], lent) == 0
    assert (lent / "mine").owner() == "nobody"
    assert shell.run(["touch", "../outside"], lent) != 0
    shell.reclaim(lent)
    assert shell.run(["rm", "-f", "mine"], lent) != 0


@pytest.mark.parametrize("digits", [40, 8])
def test_a_commit_that_only_a_pull_request_holds_is_checked_out(tmp_path, repository, digits):
    main = repository.commit({"kernel.cc": b"main"})
    proposed = repository.commit({"kernel.cc": b"proposed"})
    repository.git("update-ref", "refs/pull/1/head", proposed)
    repository.git("reset", "--quiet", "--hard", main)
    checkout = Checkout(repository=str(repository.folder), commit=proposed[:digits])
    check_out(checkout, tmp_path / "source", commands())
    assert (tmp_path / "source" / "kernel.cc").read_text() == "proposed"


def test_a_commit_that_cannot_be_fetched_is_not_the_codes_fault(tmp_path, repository):
    repository.commit({})
    checkout = Checkout(repository=str(repository.folder), commit="f" * 40)
    with pytest.raises(HostFaultError, match="could not check out ffff"):
        check_out(checkout, tmp_path / "source", commands())


def test_a_repositorys_password_stays_out_of_the_checkout_and_the_log(
    tmp_path, repository, monkeypatch
):
    commit = repository.commit({"kernel.cc": b""})
    url = "https://bot:hunter2@forge.invalid/repository"
    (tmp_path / ".gitconfig").write_text(f'[url "{repository.folder}"]\ninsteadOf = {url}\n')
    monkeypatch.setenv("HOME", str(tmp_path))
    check_out(Checkout(repository=url, commit=commit), tmp_path / "source", shell := commands())
    files = [file for file in (tmp_path / "source").rglob("*") if file.is_file()]
    assert tmp_path / "source" / "kernel.cc" in files
    assert not [file for file in files if b"hunter2" in file.read_bytes()]
    assert "hunter2" not in shell.log


@pytest.mark.parametrize("login", ["bot:hunter2", "hunter2", "bot:hunter2/x", "bot:x@hunter2"])
def test_a_login_stays_out_of_what_a_failed_checkout_says(tmp_path, monkeypatch, login):
    monkeypatch.setenv("NO_PROXY", "*")
    checkout = Checkout(repository=f"http://{login}@127.0.0.1:{free_port()}/r", commit="f" * 40)
    with pytest.raises(HostFaultError) as failure:
        check_out(checkout, tmp_path / "source", shell := commands())
    assert "fatal:" in shell.log
    config = (tmp_path / "source" / ".git" / "config").read_text()
    assert "hunter2" not in f"{shell.log} {failure.value} {config}"


def test_the_start_of_a_long_log_does_not_uncover_a_password():
    shell = commands()
    shell.note("https://bot:hunter2@forge".ljust(MAX_LOG_CHARS + len("https://"), "."))
    assert "hunter2" not in shell.log


def test_a_secret_that_holds_others_is_hidden_whole(tmp_path):
    series, command = commands(), "deploy --user ann --key k3y --password hunter2 --pin 4711"
    for secret in ("ann", "k3y", "hunter2", "4711", command):
        series.hide(secret)
    series.run(["echo", f"<{command}>"], tmp_path, {}, shown_as="echo")
    assert "<****>" in series.log
