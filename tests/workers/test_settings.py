import logging

import pytest

from opfarm_workers.errors import SetupError
from opfarm_workers.logs import Redacting
from opfarm_workers.settings import WorkerSettings


def test_a_flag_wins_over_its_variable_and_an_absent_flag_does_not(monkeypatch):
    monkeypatch.setenv("OPFARM_WORKERS", "4")
    monkeypatch.setenv("OPFARM_RUNTIME", " Paddle_Lite，torch, ")
    monkeypatch.setenv("OPFARM_TOKEN", "pasted-with-its-newline\r\n")
    settings = WorkerSettings.from_flags(workers=0, runtime=None)
    assert (settings.workers, settings.runtime) == (0, ["paddle-lite", "torch"])
    assert settings.token.get_secret_value() == "pasted-with-its-newline"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"url": "farm:8700"}, "--url: must start with http"),
        ({"workers": -1}, "--workers: .* greater than or equal to 0"),
        ({"host_name": "../elsewhere"}, "--host-name: .* letters, digits"),
        ({"run_as": "no-such-user"}, "--run-as: this host has no user"),
    ],
)
def test_a_bad_flag_is_named_with_the_cause(flags, message):
    with pytest.raises(SetupError, match=message):
        WorkerSettings.from_flags(**flags)


@pytest.mark.parametrize("name", ["OPFARM_TOKEN", "OPFARM_BROKER_URL"])
def test_a_bad_secret_is_named_but_not_shown(monkeypatch, name):
    monkeypatch.setenv(name, "hunter2 hunter2")
    with pytest.raises(SetupError, match=name) as refusal:
        WorkerSettings.from_flags()
    assert "hunter2" not in str(refusal.value)


def test_a_log_line_holds_neither_the_token_nor_a_urls_password():
    record = logging.makeLogRecord({"msg": "t0ken at redis://:p@ss@broker:6379/0"})
    assert Redacting(["t0ken"]).format(record).endswith("**** at redis://****@broker:6379/0")
