from opfarm_workers.slot.tasks import WakeSignal


def test_a_heartbeat_with_no_work_does_not_undo_a_task_that_came_before_it():
    signal = WakeSignal()
    signal.wake()
    signal.wake(to_claim=False)
    assert signal.sleep()

    signal.wake(to_claim=False)
    assert not signal.sleep()
