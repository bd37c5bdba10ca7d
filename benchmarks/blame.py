"""Run the catalog on a plug-in with twelve bugs, and check that each is one cause of its kernel.

The plug-in computes on the host and has 40 kernels, so most ops fall back. `tests/support/wide.py`
lists the bugs. As a control, `--bugs` with no kernel plants nothing. The 307 ops of release 0.1.0
take about 17 minutes of processor time.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from opfarm_models.messages.jobs import JobView
from opfarm_models.messages.kernels import Blame
from opfarm_models.messages.results import CauseView
from opfarm_ops.vocabulary import Level
from tests.support.farm import Farm
from tests.support.standin import KIND
from tests.support.wide import BUGS, WidePlugin

_JOB_SECONDS = 3600


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.blame", description=__doc__)
    add = parser.add_argument
    add("ops", nargs="*", metavar="OP", help="default: the whole catalog")
    add("--bugs", nargs="*", choices=BUGS, default=list(BUGS), metavar="KERNEL", help="only these")
    add("--level", type=Level, choices=list(Level), default=Level.STANDARD)
    add("--seed", type=int, default=0)
    add("--keep", type=Path, metavar="DIR", help="leave the farm's data and logs in a new folder")
    options = parser.parse_args()
    ops = options.ops or ["*"]
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        causes = causes_of(folder, ops, options.bugs, level=options.level, seed=options.seed)
    for cause in causes:
        print(_line(cause))
    blames = Counter(cause.blame or "no control" for cause in causes)
    tally = ", ".join(f"{count} {blame}" for blame, count in blames.items())
    print(f"\n{len(causes)} causes ({tally}) in {time.monotonic() - started:.0f} s")
    for mistake in (found := mistakes(causes, options.bugs)):
        print(f"wrong: {mistake}")
    return int(bool(found))


def causes_of(
    folder: Path, ops: Sequence[str], bugs: Collection[str], **job: object
) -> list[CauseView]:
    """The causes of a job on a new farm, whose only devices are the plug-in's two chips."""
    folder.mkdir(parents=True, exist_ok=True)
    plugin = WidePlugin(folder)
    plugin.plant_bugs(*bugs)
    with Farm(folder) as farm:
        farm.server()
        env = plugin.env | {"OPFARM_FORK_SAFE": KIND}
        farm.worker("lab", "--workers", "0", "--runtime", "paddle", env=env)
        farm.api.wait_for_devices(2)
        job_id = farm.api.submit(*ops, runtimes=["paddle"], **job)
        print(JobView.model_validate(farm.api.wait(job_id, _JOB_SECONDS)).totals)
        return [CauseView.model_validate(each) for each in farm.api.items(f"/jobs/{job_id}/causes")]


def mistakes(causes: Sequence[CauseView], bugs: Collection[str]) -> list[str]:
    """Each bug must be one entry of the device's, and every other entry the framework's."""
    missing, found = set(bugs), []
    for cause in causes:
        if cause.blame is Blame.DEVICE and cause.kernel in missing:
            missing.remove(cause.kernel)
        elif cause.blame is not Blame.FRAMEWORK:
            found.append(f"an entry too many: {_line(cause)}")
    return found + [f"no entry for the bug in {kernel}" for kernel in sorted(missing)]


def _line(cause: CauseView) -> str:
    ops = ", ".join(cause.ops[:4]) + ", ..." * (len(cause.ops) > 4)
    return (
        f"{cause.blame or '-':<9} {cause.severity or '-':<9} {cause.kernel or '-':<14}"
        f" {cause.cause[:40]:<40} {cause.cells:>4} cells of {len(cause.ops):>3} ops: {ops}"
    )


if __name__ == "__main__":
    sys.exit(main())
