"""Celery as both sides configure it, against a real Redis."""

import os
import subprocess
import sys

import pytest
from kombu.exceptions import OperationalError

from opfarm_models.broker import CLAIM_TASK, celery_app, queue_for
from opfarm_workers.errors import SetupError
from opfarm_workers.settings import WorkerSettings
from tests.support.services import Certificate, Redis, eventually

QUEUE = queue_for("model")
SLOT = """
import sys, threading
from opfarm_workers.slot.tasks import WakeSignal, consume
wake_signal = WakeSignal()
threading.Thread(target=consume, args=(sys.argv[1], "d", "model", wake_signal), daemon=True).start()
wake_signal.sleep()
"""


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("private CA"))


@pytest.fixture
def redis(certificate):
    with Redis(certificate) as server:
        yield server


def send(url):
    with celery_app(url) as app, app.connection_for_write() as connection:
        connection.ensure_connection(max_retries=0)
        app.send_task(CLAIM_TASK, queue=QUEUE, connection=connection)
        return connection.default_channel.pool.connection_kwargs


@pytest.mark.parametrize("query", ["", "?socket_timeout=9", "?ssl_ciphers=HIGH"])
def test_a_certificate_from_an_unknown_ca_is_refused(redis, query):
    with pytest.raises(OperationalError, match="CERTIFICATE_VERIFY_FAILED"):
        send(redis.tls_url() + query)
    assert redis.client.llen(QUEUE) == 0


def test_a_certificate_for_another_host_is_refused(redis, certificate):
    with pytest.raises(OperationalError, match="mismatch"):
        send(f"{redis.tls_url('127.0.0.1')}?ssl_ca_certs={certificate.ca}")


def test_a_fallback_server_is_checked_too(redis):
    with celery_app(f"{redis.url};{redis.tls_url()}").connection_for_write() as connection:
        connection.maybe_switch_next()
        with pytest.raises(OperationalError, match="CERTIFICATE_VERIFY_FAILED"):
            connection.ensure_connection(max_retries=0)


def test_a_slot_is_woken_over_tls_with_a_private_ca(redis, certificate):
    url = f"{redis.tls_url()}?ssl_ca_certs={certificate.ca}&socket_timeout=9"
    elsewhere = dict.fromkeys(("CELERY_BROKER_URL", "CELERY_BROKER_READ_URL"), "memory://")
    send(url)
    assert redis.client.llen(QUEUE) == 1
    with subprocess.Popen([sys.executable, "-c", SLOT, url], env=os.environ | elsewhere) as slot:
        try:
            eventually(lambda: slot.poll() is not None)
        finally:
            slot.kill()
    assert slot.returncode == 0


def test_the_check_can_be_turned_off_by_name(redis):
    send(f"{redis.tls_url('127.0.0.1')}?ssl_cert_reqs=none")
    assert redis.client.llen(QUEUE) == 1


@pytest.mark.parametrize(
    "option",
    [
        "socket_connect_timeout=1",
        "retry_on_timeout=true",
        "health_check_interval=3",
        "max_connections=4",
        "visibility_timeout=3",
        "connect_timeout=2",
        "heartbeat=3",
    ],
)
def test_an_option_that_is_accepted_does_not_crash_the_start(redis, option):
    send(f"{redis.url}?{option}")
    assert redis.client.llen(QUEUE) == 1


def test_a_urls_options_reach_the_connection(redis):
    options = send(f"{redis.url}?socket_timeout=0.5&socket_keepalive=false&client_name=lab1")
    assert (options["socket_timeout"], options["socket_connect_timeout"]) == (0.5, 2)
    assert (options["socket_keepalive"], options["client_name"]) == (False, "lab1")
    assert redis.client.llen(QUEUE) == 1


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CELERY_BROKER_URL", "memory://"),
        ("CELERY_BROKER_WRITE_URL", "memory://"),
        ("CELERY_RESULT_BACKEND", "absent://"),
        ("CELERY_CONFIG_MODULE", "absent"),
        ("CELERY_LOADER", "absent"),
    ],
)
def test_another_programs_celery_variable_is_ignored(redis, monkeypatch, caplog, name, value):
    monkeypatch.setenv(name, value)
    send(redis.url)
    assert redis.client.llen(QUEUE) == 1
    assert f"{name} is ignored" in caplog.text


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("farm/0?socket_timout=3", "socket_timout=: there is no such option"),
        ("farm/0?password=hunter2", "password=: there is no such option"),
        ("farm/0?socket_timeout=soon", "socket_timeout=: Input should be a valid number"),
        ("farm/0?ssl_cert_reqs=no", "ssl_cert_reqs=: Input should be 'required'"),
        ("farm/0?ssl_ca_certs=/absent.pem", "ssl_ca_certs=: Path does not point to a file"),
        ("farm:port/0", "must have the form"),
        ("farm/jobs", "must have the form"),
    ],
)
def test_a_url_that_cannot_work_is_refused_at_the_start(rest, cause):
    with pytest.raises(SetupError, match=cause) as refusal:
        WorkerSettings.from_flags(broker_url=f"rediss://:hunter2@{rest}")
    assert "hunter2" not in str(refusal.value)
