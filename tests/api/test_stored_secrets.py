"""Projects' secrets are encrypted, and no upgrade, backup or wrong key loses one."""

import shutil

import pytest

from opfarm_api.admin import backups
from opfarm_api.core.secret_store import SecretKeyError, SecretStore
from opfarm_api.core.settings import Settings
from opfarm_models.messages.forges import SecretName
from opfarm_models.queries import projects
from opfarm_models.tables.base import now
from opfarm_models.tables.projects import Secret
from tests.support.scripted import scripted_farm

VALUES = {name: f"the {name} secret, in plain" for name in SecretName}
KEY, OTHER_KEY = "k" * 32, "o" * 32


def set_all(api):
    for name, value in VALUES.items():
        api.put(f"/projects/p/secrets/{name}", {"value": value})


def store_plain(api):
    """As release 0.1.0 did."""
    with api.farm.writing() as session:
        for name, value in VALUES.items():
            session.add(Secret(project="p", name=name, value=value, set_at=now()))


def read_back(api):
    with api.farm.reading() as session:
        assert not any("in plain" in secret.value for secret in projects.secrets(session))
        return {name: api.farm.secrets.get(session, "p", name) for name in SecretName}


def shows_a_secret(folder):
    return any(b"in plain" in file.read_bytes() for file in folder.rglob("*") if file.is_file())


def reopened(api, **settings):
    api.farm.database.close()
    return scripted_farm(api.farm.settings.data_dir, api.farm.settings.database_url, **settings)


def test_secrets_are_stored_encrypted_with_a_key_that_only_the_server_can_read(api):
    set_all(api)
    assert read_back(api) == VALUES
    assert not shows_a_secret(api.farm.settings.data_dir)
    assert api.farm.secrets.key_file.stat().st_mode & 0o777 == 0o600


def test_an_upgrade_encrypts_plain_secrets_and_leaves_no_trace_of_them(api):
    store_plain(api)
    with reopened(api) as upgraded:
        assert read_back(upgraded) == VALUES
        assert not shows_a_secret(api.farm.settings.data_dir)


def test_a_missing_or_wrong_key_stops_the_start_and_destroys_nothing(api):
    set_all(api)
    key_file = api.farm.secrets.key_file
    key = key_file.read_text()
    key_file.unlink()
    for settings, cause in [
        ({}, "there is no OPFARM_SECRET_KEY, and no secret.key"),
        ({"secret_key": OTHER_KEY}, "OPFARM_SECRET_KEY is not the key"),
    ]:
        with pytest.raises(SecretKeyError, match=cause), reopened(api, **settings):
            pass
    assert not key_file.exists()
    with reopened(api, secret_key=key) as with_the_setting:
        assert read_back(with_the_setting) == VALUES


def test_after_a_lost_key_the_secrets_can_be_dropped_and_set_again(sqlite_api, caplog):
    set_all(sqlite_api)
    sqlite_api.farm.secrets.key_file.unlink()
    with reopened(sqlite_api, drop_unreadable_secrets=True) as api:
        assert "dropped the webhook secret of project p" in caplog.text
        assert api.get("/projects/p")["secrets"] == []
        set_all(api)
    with reopened(sqlite_api, drop_unreadable_secrets=True) as api:
        assert read_back(api) == VALUES


def test_replicas_share_the_key_and_one_with_another_key_adds_no_secret(sqlite_api, tmp_path):
    with reopened(sqlite_api) as replica:
        set_all(sqlite_api)
        assert read_back(replica) == VALUES
        replica.farm.secrets = SecretStore(tmp_path, None)
        reply = replica.call("PUT", "/projects/q/secrets/webhook", {"value": "x" * 16})
    assert (reply.status_code, "no secret.key" in reply.text) == (503, True)
    assert sqlite_api.get("/projects/q")["secrets"] == []


def test_a_short_key_is_refused_and_not_shown():
    with pytest.raises(ValueError, match="too short") as refusal:
        Settings(secret_key="hunter2")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("key", [None, KEY], ids=["into a key file", "into a setting"])
def test_a_backup_brings_its_secrets_to_another_machine(sqlite_api, tmp_path, key):
    set_all(sqlite_api)
    backups.back_up(sqlite_api.farm.settings, tmp_path / "backup")
    shutil.rmtree(sqlite_api.farm.settings.data_dir)
    backups.restore(Settings(data_dir=tmp_path / "new", secret_key=key), tmp_path / "backup")
    with scripted_farm(tmp_path / "new", secret_key=key) as restored:
        assert read_back(restored) == VALUES


def test_an_old_backup_restores_encrypted(sqlite_api, tmp_path):
    store_plain(sqlite_api)
    backups.back_up(sqlite_api.farm.settings, tmp_path / "backup")
    assert shows_a_secret(tmp_path / "backup")
    backups.restore(Settings(data_dir=tmp_path / "new"), tmp_path / "backup")
    assert not shows_a_secret(tmp_path / "new")
    with scripted_farm(tmp_path / "new") as restored:
        assert read_back(restored) == VALUES


def test_a_key_from_the_setting_is_in_no_backup_and_a_restore_asks_for_it(sqlite_api, tmp_path):
    backup, new = tmp_path / "backup", tmp_path / "new"
    with reopened(sqlite_api, secret_key=KEY) as api:
        set_all(api)
    with pytest.raises(SecretKeyError):
        backups.back_up(sqlite_api.farm.settings, backup)
    backups.back_up(api.farm.settings, backup)
    assert {file.name for file in backup.iterdir()} == {"opfarm.db", "artifacts"}
    for key in (None, OTHER_KEY):
        with pytest.raises(SecretKeyError):
            backups.restore(Settings(data_dir=new, secret_key=key), backup)
    backups.restore(Settings(data_dir=new, secret_key=KEY), backup)
    with scripted_farm(new, secret_key=KEY) as restored:
        assert read_back(restored) == VALUES
