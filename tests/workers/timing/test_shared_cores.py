import threading
from contextlib import ExitStack

from opfarm_workers.devices.shared_cores import using_cores
from opfarm_workers.execution import Progress
from tests.support.services import eventually


def test_a_timing_waits_for_running_shards_and_later_ones_wait_for_it(tmp_path):
    order, never, threads = [], threading.Event(), []

    def start_waiting(name, alone):
        def run():
            with using_cores(tmp_path, progress, never, alone=alone):
                order.append(name)

        progress = Progress()
        threads.append(threading.Thread(target=run))
        threads[-1].start()
        eventually(lambda: "runs alone" in progress.delay)

    with ExitStack() as running:
        for _ in range(2):
            running.enter_context(using_cores(tmp_path, Progress(), never, alone=False))
        start_waiting("timing", alone=True)
        start_waiting("later", alone=False)
        assert not order
    for thread in threads:
        thread.join()
    assert order == ["timing", "later"]


def test_a_slot_that_is_told_to_stop_waits_no_longer(tmp_path):
    stop, progress = threading.Event(), Progress()
    with using_cores(tmp_path, Progress(), stop, alone=True):
        stop.set()
        with using_cores(tmp_path, progress, stop, alone=True):
            assert not progress.delay
