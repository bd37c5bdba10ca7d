"""`opfarm backup`, on farms that were opened as `opfarm server` opens them."""

import os
import shutil

import pytest
from typer.testing import CliRunner

from opfarm_api.core import tokens
from opfarm_api.core.errors import UnauthorizedError
from opfarm_cli import local_farms
from opfarm_cli.commands import backup
from opfarm_cli.exits import CommandError, Exit
from opfarm_cli.server_thread import open_farm


def run(*arguments):
    return CliRunner().invoke(backup.app, list(map(str, arguments)), catch_exceptions=False).output


def refusal(*arguments):
    with pytest.raises(CommandError) as raised:
        run(*arguments)
    assert raised.value.status == Exit.USAGE
    return str(raised.value)


def start(folder):
    """Gives the folder's admin token."""
    open_farm(folder).database.close()
    return local_farms.admin_token(folder)


def works(folder, token):
    farm = open_farm(folder)
    try:
        with farm.reading() as session:
            return bool(tokens.authenticate(session, token))
    except UnauthorizedError:
        return False
    finally:
        farm.database.close()


@pytest.mark.parametrize("made_by", ["this release", "release 0.1.0"])
def test_the_admin_token_works_after_a_restore(tmp_path, monkeypatch, database_url, made_by):
    old, copy, new = tmp_path / "old", tmp_path / "backup", tmp_path / "new"
    token = start(old)
    if made_by == "this release":
        run("create", copy, "--data-dir", old)
    else:  # Its backup was the database as it stood.
        shutil.copytree(old, copy, ignore=shutil.ignore_patterns("admin.token"))
    monkeypatch.setenv("OPFARM_DATABASE_URL", database_url or "")
    run("restore", copy, "--data-dir", new)
    assert works(new, start(new))
    assert works(new, token)


def test_deleting_the_token_file_still_revokes_it_after_a_restore_in_place(tmp_path):
    farm = tmp_path / "farm"
    token = start(farm)
    run("create", tmp_path / "backup", "--data-dir", farm)
    (farm / "opfarm.db").unlink()
    run("restore", tmp_path / "backup", "--data-dir", farm)
    assert works(farm, token)
    (farm / "admin.token").unlink()
    assert not works(farm, token)


def test_with_postgresql_a_wrong_data_folder_is_refused(tmp_path, monkeypatch, postgres):
    copy = tmp_path / "backup"
    start(tmp_path / "another")
    monkeypatch.setenv("OPFARM_DATABASE_URL", postgres.new_database())
    start(tmp_path / "farm")
    assert "no farm in" in refusal("create", copy, "--data-dir", tmp_path / "typo")
    assert "no farm in" in refusal("create", copy, "--data-dir", tmp_path)
    assert "another farm" in refusal("create", copy, "--data-dir", tmp_path / "another")
    assert not copy.exists()
    assert "with OPFARM_DATABASE_URL" in run("create", copy, "--data-dir", tmp_path / "farm")


def test_the_default_folder_is_not_taken_for_a_farm_that_runs_elsewhere(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    start(tmp_path / "opfarm")
    with local_farms.announced(local_farms.LocalFarm("http://127.0.0.1:1", str(tmp_path / "real"))):
        assert f"is in {tmp_path / 'real'}" in refusal("create", tmp_path / "backup")
        run("create", tmp_path / "backup", "--data-dir", tmp_path / "opfarm")


def test_a_database_file_with_no_farm_is_no_backup(tmp_path):
    (tmp_path / "opfarm.db").touch()
    assert "holds no farm" in refusal("restore", tmp_path, "--data-dir", tmp_path / "new")


def test_the_database_file_that_a_move_left_behind_is_refused(tmp_path, monkeypatch, postgres):
    farm = tmp_path / "farm"
    start(farm)
    run("create", tmp_path / "before", "--data-dir", farm)
    with monkeypatch.context() as moved:
        moved.setenv("OPFARM_DATABASE_URL", postgres.new_database())
        run("restore", tmp_path / "before", "--data-dir", farm)
        start(farm)
    assert "OPFARM_DATABASE_URL" in refusal("create", tmp_path / "after", "--data-dir", farm)
    start(farm)
    run("create", tmp_path / "after", "--data-dir", farm)


def test_a_restore_into_a_farm_in_use_changes_none_of_its_files(tmp_path):
    old, used = tmp_path / "old", tmp_path / "used"
    start(old)
    start(used)
    (old / "artifacts").mkdir()
    (old / "artifacts" / "a-wheel").touch()
    run("create", tmp_path / "backup", "--data-dir", old)
    assert "not empty" in refusal("restore", tmp_path / "backup", "--data-dir", used)
    assert not (used / "artifacts" / "a-wheel").exists()


def test_a_backup_that_was_cut_off_is_named_as_the_damaged_one(tmp_path):
    start(tmp_path / "farm")
    run("create", tmp_path / "backup", "--data-dir", tmp_path / "farm")
    os.truncate(tmp_path / "backup" / "opfarm.db", 5000)
    said = refusal("restore", tmp_path / "backup", "--data-dir", tmp_path / "new")
    assert "backup/opfarm.db is damaged" in said
