from unittest.mock import Mock

import pytest

from opfarm_models.messages.workers import Registration
from opfarm_workers.client import UnreachableError
from opfarm_workers.errors import TokenRefusedError
from opfarm_workers.execution import Progress
from opfarm_workers.slot.heartbeat import HeartbeatSender


def test_a_token_that_is_refused_after_an_outage_ends_the_heartbeats():
    client = Mock()
    client.register.side_effect = [UnreachableError("away")] * 2 + [TokenRefusedError("revoked")]
    sender = HeartbeatSender(client, "a:cpu0", Progress(), on_beat=Mock())
    sender.set_registration(
        Registration(id="a:cpu0", kind="cpu", model="m", host="a", catalog="c", offers=[])
    )
    with pytest.raises(TokenRefusedError):
        sender.keep_beating()
