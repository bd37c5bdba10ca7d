"""Starting and supervising runners: the processes in which kernels run."""

from opfarm_workers.runners.env_vars import runner_environment
from opfarm_workers.runners.fork_client import LaunchError
from opfarm_workers.runners.launcher import Launcher, list_devices, list_runtimes
from opfarm_workers.runners.preload import Preloader
from opfarm_workers.runners.process import StoppedError
from opfarm_workers.runners.runner import Runner
from opfarm_workers.runners.spec import RunnerSpec
from opfarm_workers.runners.stacks import Stack, stack_trouble

__all__ = [
    "LaunchError",
    "Launcher",
    "Preloader",
    "Runner",
    "RunnerSpec",
    "Stack",
    "StoppedError",
    "list_devices",
    "list_runtimes",
    "runner_environment",
    "stack_trouble",
]
