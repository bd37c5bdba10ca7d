"""Plant each bug, run its cell at standard level, and count the catches: [BUG...]"""

import argparse
import sys

from benchmarks.planted.bugs import BUGS
from benchmarks.planted.detection import Detection, planted_backend, try_bug

_TARGET = 0.95


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.planted", description=__doc__)
    parser.add_argument("bugs", nargs="*", metavar="BUG", help="default: all of them")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if unknown := set(options.bugs) - set(BUGS):
        parser.error(f"no such bug: {', '.join(sorted(unknown))}")
    results = []
    print(f"{'bug':52}{'cell':34}{'control':9}{'usual':7}opfarm")
    with planted_backend() as planted:
        for name in options.bugs or BUGS:
            results.append(try_bug(BUGS[name], planted, options.seed))
            print(_row(results[-1]), flush=True)
    caught = sum(bool(result.catch) for result in results)
    usual = sum(result.is_caught_conventionally for result in results)
    clean = sum(not result.control_failures for result in results)
    print(f"\n{len(results)} bugs; with none planted, {clean} of their cells pass")
    print(f"opfarm catches {caught} ({caught / len(results):.0%})")
    print(f"a conventional check catches {usual} ({usual / len(results):.0%})")
    return int(caught < _TARGET * len(results))


def _row(result: Detection) -> str:
    cell = result.bug.cell
    where = " ".join(filter(None, (cell.op, cell.dtype, cell.variant, cell.check)))
    control = "FAILS" if result.control_failures else "pass"
    usual = "caught" if result.is_caught_conventionally else "-"
    farm = f"BADLY PLANTED: {result.slip}" if result.slip else result.catch or "MISSED"
    return f"{result.bug.name:52}{where:34}{control:9}{usual:7}{farm}"


if __name__ == "__main__":
    sys.exit(main())
