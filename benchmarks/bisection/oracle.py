"""What `git bisect` makes of the same history."""

import re
import subprocess
from collections.abc import Collection, Mapping
from pathlib import Path

from benchmarks.bisection.graphs import GOOD


def git_bisect(
    repository: Path, ids: Mapping[str, str], failing: Collection[str], broken: Collection[str]
) -> tuple[set[str], int]:
    """The commits that may be the first bad one, and the number of tests."""
    names = {commit: name for name, commit in ids.items()}

    def git(*arguments: str) -> str:
        command = ["env", "LC_ALL=C", "git", *arguments]
        done = subprocess.run(command, cwd=repository, capture_output=True, text=True, check=False)
        return done.stdout

    said, tests = git("bisect", "start", "--no-checkout", "main", ids[GOOD]), 0
    while said.startswith("Bisecting"):
        name = names[git("rev-parse", "BISECT_HEAD").strip()]
        said = git("bisect", "skip" if name in broken else "bad" if name in failing else "good")
        tests += 1
    return {names[each] for each in re.findall(r"^[0-9a-f]{40}", said, re.MULTILINE)}, tests
