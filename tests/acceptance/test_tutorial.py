"""docs/tutorial.md, pasted into bash command by command.

A block of `text` is what the block of `sh` before it prints, where `...` stands for any text.
A command must exit with 0, unless its comment says otherwise. `pytest -s` shows the times.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.support.services import free_port

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "tutorial.md").read_text()
_STATUS = "The command's status is "
_LIMIT_SECONDS = 1800


@dataclass(frozen=True)
class Step:
    commands: list[str]
    shown: str

    def shows(self, output: str) -> bool:
        pattern = ".*".join(map(re.escape, re.split(r"^\.\.\.\n|\.\.\.", self.shown, flags=re.M)))
        return bool(re.fullmatch(pattern, output, re.S))


def steps() -> Iterator[Step]:
    for script, shown in re.findall(r"```sh\n(.*?)```(?:\s*```text\n(.*?)```)?", PAGE, re.S):
        yield Step(re.split(r"(?<!\\)\n", script.strip()), shown)


def expected_status(command: str) -> int:
    stated = re.search(r"# exits with (\d+)$", command)
    return int(stated[1]) if stated else 0


@contextmanager
def terminal(folder: Path, variables: dict[str, str]) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(
        ["bash", "--noprofile", "--norc"],
        cwd=folder,
        env=variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as shell:

        def close() -> None:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)

        limit = threading.Timer(_LIMIT_SECONDS, close)
        limit.start()
        try:
            print("trap : INT", file=shell.stdin)  # An interactive shell too outlives a Ctrl-C.
            yield shell
        finally:
            limit.cancel()
            close()


def paste(shell: subprocess.Popen[str], command: str) -> str:
    """What the command prints. One that serves the dashboard is visited, and then interrupted."""
    assert shell.stdout
    started, output = time.monotonic(), ""
    print(f'{{ {command}\n}} </dev/null; echo "{_STATUS}$?"', file=shell.stdin, flush=True)
    for line in shell.stdout:
        if line.startswith(_STATUS):
            print(f"{time.monotonic() - started:5.1f} s  {command}")
            assert int(line.removeprefix(_STATUS)) == expected_status(command), output
            return output
        output += line
        if serving := re.match(r"opfarm is up at (\S+)", line):
            visit_pages(serving[1])
            os.killpg(shell.pid, signal.SIGINT)
    raise AssertionError(f"the shell ended during {command}:\n{output}")


def visit_pages(url: str) -> None:
    paths = re.findall(r"`(/\w+/\d+)`", PAGE)
    assert paths
    for path in paths:
        page = httpx.get(url + path, trust_env=False, timeout=120).raise_for_status()
        assert "out[0] is nan, not 1" in page.text, path


def contents(folder: Path) -> dict[Path, bytes | None]:
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


def test_its_commands_print_what_it_shows_and_leave_the_readers_things_alone(tmp_path):
    home, temporary = tmp_path / "home", tmp_path / "tmp"
    shutil.copytree(ROOT / "examples", home / "opfarm" / "examples")
    temporary.mkdir()
    before = contents(home / "opfarm")
    variables = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(home),
        "TMPDIR": str(temporary),
        # As of a reader who has a farm already.
        "XDG_DATA_HOME": str(home / "farms"),
        "OPFARM_DATA_DIR": str(home / "farms" / "own"),
        "OPFARM_URL": f"http://127.0.0.1:{free_port()}",
    }
    install, *rest = steps()
    assert "pip install" in install.commands[-1]  # This test's environment takes its place.

    with terminal(home / "opfarm", variables) as shell:
        for step in rest:
            output = "".join(paste(shell, command) for command in step.commands)
            assert step.shows(output), f"{step.commands[-1]} printed:\n{output}"

    assert contents(home / "opfarm") == before
    assert not (home / "farms").exists()
    assert not list(temporary.glob("*/plugin"))
