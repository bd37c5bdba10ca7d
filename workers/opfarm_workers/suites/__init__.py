"""Running a project's own test files, under the rules of builds."""

from opfarm_workers.suites.checkouts import list_files
from opfarm_workers.suites.reruns import run_file

__all__ = ["list_files", "run_file"]
