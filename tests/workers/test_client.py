import threading
from unittest.mock import Mock

import pytest

from opfarm_workers import client
from opfarm_workers.client import RefusedError, UnreachableError, retry


@pytest.fixture
def stop(monkeypatch):
    """An event that never makes its caller wait."""
    event = threading.Event()
    monkeypatch.setattr(event, "wait", Mock(return_value=False))
    return event


def test_an_outage_is_waited_out_with_pauses_that_grow_to_a_limit(stop):
    assert retry(Mock(side_effect=[*[UnreachableError()] * 8, "reply"]), stop) == "reply"
    pauses = [call.kwargs["timeout"] for call in stop.wait.call_args_list]
    assert pauses == [0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 2, 2]


@pytest.mark.parametrize(("status", "tries"), [(409, 1), (500, client._SERVER_ERROR_TRIES)])
def test_only_a_server_error_is_tried_again_and_only_a_few_times(stop, status, tries):
    request = Mock(side_effect=RefusedError(status, "no"))
    with pytest.raises(RefusedError):
        retry(request, stop)
    assert request.call_count == tries


@pytest.mark.parametrize("error", [UnreachableError(), RefusedError(500, "no")])
def test_a_worker_that_is_stopping_tries_once(stop, error):
    stop.set()
    request = Mock(side_effect=error)
    with pytest.raises(type(error)):
        retry(request, stop)
    assert request.call_count == 1
