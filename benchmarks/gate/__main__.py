"""`python -m benchmarks.gate`: unchanged and broken pull requests, on Paddle's CPU kernels.

The farm has one CPU slot, and runs float32 in eager mode. Each unchanged pull request runs all ten
ops: 30 have another build than the baseline, 10 the same and 10 none, and 15 have another seed. One
with a planted bug runs only that op. Its races strike from one call in 50 to every other call. The
whole run takes about half an hour on two cores.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.gate.error_rates import print_error_rates
from benchmarks.gate.pull_requests import PLANTED, UNCHANGED
from benchmarks.gate.trials import Trial, try_all

_SETS = {"unchanged": UNCHANGED, "planted": PLANTED}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gate", description=__doc__)
    parser.add_argument("--only", choices=_SETS)
    parser.add_argument("--kind", default="", help="only the kinds whose name holds this text")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="try one in N")
    parser.add_argument("--keep", type=Path, help="a new folder, to keep the farm's files in")
    parser.add_argument("--error-rates", action="store_true", help="simulate races, with no farm")
    options = parser.parse_args()
    if options.error_rates:
        print_error_rates()
        return 0

    chosen = _SETS[options.only] if options.only else [*UNCHANGED, *PLANTED]
    chosen = [each for each in chosen if options.kind in each.kind]
    if not chosen or options.every < 1:
        parser.error("that leaves no pull request to try")
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists, and its jobs would be part of the baseline")
    random.Random(0).shuffle(chosen)  # So that a run that is cut short has tried most kinds.
    began, trials = time.monotonic(), []
    with tempfile.TemporaryDirectory() as folder:
        for trial in try_all((options.keep or Path(folder)).resolve(), chosen[:: options.every]):
            trials.append(trial)
            _print_progress(trial, time.monotonic() - began)
    _print_table(trials)
    print(f"It took {time.monotonic() - began:.0f} s.")
    return int(not all(trial.is_right for trial in trials))


def _print_progress(trial: Trial, seconds: float) -> None:
    subject = trial.pull_request.bug or trial.pull_request.kind
    outcome = f"{'right' if trial.is_right else 'WRONG'}: {trial.conclusion}, {trial.reason}"
    print(f"{seconds:5.0f} s  job {trial.job_id} ({subject}) {outcome}", file=sys.stderr)


def _print_table(trials: list[Trial]) -> None:
    by_kind = defaultdict(list)
    for trial in trials:
        by_kind[trial.pull_request.kind].append(trial.conclusion)
    print(f"{'pull request':<32}{'success':>9}{'failure':>9}{'error':>9}")
    for kind, conclusions in by_kind.items():
        counts = (f"{conclusions.count(each):>9}" for each in ("success", "failure", "error"))
        print(f"{kind:<32}{''.join(counts)}")
    unchanged = [trial.is_right for trial in trials if not trial.pull_request.bug]
    planted = [trial.is_right for trial in trials if trial.pull_request.bug]
    print(f"\n{unchanged.count(False)} of {len(unchanged)} unchanged pull requests were blocked.")
    print(f"{sum(planted)} of {len(planted)} planted bugs ended in failure.")


if __name__ == "__main__":
    sys.exit(main())
