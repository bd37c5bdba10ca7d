"""The process that runs one shard of a job's own ops. Its argument is the file of a `Task`."""

import pickle
import sys
import threading
from contextlib import closing
from pathlib import Path

from opfarm_models.messages.workers import CaseWork, OpsListingWork, WorkResult
from opfarm_ops.catalog import CatalogError
from opfarm_workers.execution import Backend, DeviceFaultError, HostFaultError, explore, run_work
from opfarm_workers.own_ops import listing
from opfarm_workers.own_ops.exchange import Reply, Task
from opfarm_workers.runners import Launcher


def main(task: Task) -> Reply:
    try:
        return Reply(result=_perform(task))
    except CatalogError as error:
        return Reply(fault="job", reason=str(error))
    except DeviceFaultError as error:
        return Reply(fault="device", reason=str(error))
    except HostFaultError as error:
        return Reply(fault="host", reason=str(error))


def _perform(task: Task) -> WorkResult:
    files = listing.load(task.declarations)
    if isinstance(task.work, OpsListingWork):
        return WorkResult(own_ops=listing.list_ops(task.root, files, task.work.cases))
    never = threading.Event()  # The slot stops this process by killing it.
    backend = Backend(Launcher(task.spec), task.device_id, task.model, limits=task.limits)
    backend.is_retry = task.is_retry
    with closing(backend):
        if isinstance(task.work, CaseWork):
            return WorkResult(cells=run_work(task.work, backend, never))
        return explore(task.work, backend, never)


if __name__ == "__main__":
    given: Task = pickle.loads(Path(sys.argv[1]).read_bytes())
    # Paths in messages and scripts are then those of the repository.
    given.reply.write_text(main(given).model_dump_json().replace(f"{given.root}/", ""))
