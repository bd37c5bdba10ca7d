"""Settings in an env file, as Windows saves one."""

import os
import subprocess

import pytest

from opfarm_cli.exits import CommandError
from opfarm_cli.settings_files import read_env_file
from tests.support.farm import Farm, opfarm

TOKEN = "a-token-from-the-file"
LINES = f"""\
OPFARM_PRIVATE=true
# 实验室
OPFARM_TOKEN="{TOKEN}"
OPFARM_RETENTION_DAYS=
export OPFARM_LEASE_SECONDS=20
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_means_the_same_however_it_was_saved(tmp_path, encoding, newline):
    (file := tmp_path / "farm.env").write_text(LINES, encoding, newline=newline)
    assert read_env_file(file) == {
        "OPFARM_PRIVATE": "true",
        "OPFARM_TOKEN": TOKEN,
        "OPFARM_RETENTION_DAYS": "",
        "OPFARM_LEASE_SECONDS": "20",
    }


@pytest.mark.parametrize("line", ["OPFARM_TOKEN: hunter2", "hunter2", "$env:TOKEN=hunter2"])
def test_a_wrong_line_is_named_and_not_shown(tmp_path, line):
    (file := tmp_path / "farm.env").write_text(f"{LINES}\n{line}\n")
    with pytest.raises(CommandError, match=r"farm\.env, line 7: it is not NAME=VALUE$"):
        read_env_file(file)


@pytest.mark.parametrize("value", ["实验室", "a\0b"])
def test_a_value_that_the_environment_cannot_hold_is_named(tmp_path, value):
    (file := tmp_path / "farm.env").write_text(f"OPFARM_HOST_NAME={value}\n", "utf-8")
    in_ascii = {"LC_ALL": "C", "PYTHONUTF8": "0", "OPFARM_ENV_FILE": str(file)}
    refused = opfarm("--help", env=os.environ | in_ascii)
    assert refused.returncode == 2
    assert "farm.env: OPFARM_HOST_NAME has a NUL, or a character" in refused.stderr


def test_a_server_starts_from_a_file_that_a_shell_has_read_and_a_client_reads_it_itself(tmp_path):
    (file := tmp_path / "farm.env").write_text(LINES, newline="\r\n")
    listed = subprocess.check_output(["sh", "-c", 'set -a; . "$0"; env -0', file], env={})
    sourced = dict(entry.split("=", 1) for entry in listed.decode().split("\0") if entry)
    assert sourced["OPFARM_PRIVATE"] == "true\r"
    with Farm(tmp_path) as farm:
        farm.server(env=sourced)
        assert farm.api.call("GET", "/jobs", token=None).status_code == 401
        file.write_text(f"OPFARM_TOKEN={TOKEN}\nOPFARM_URL=overruled\n", "utf-16", newline="\r\n")
        listing = farm.cli("token", "list", env={"OPFARM_TOKEN": "", "OPFARM_ENV_FILE": str(file)})
    assert listing.returncode == 0, listing.stderr
