"""How many real tests get an op and a dtype: python -m benchmarks.real_suites.naming CHECKOUT

Each file runs through the farm's journal, with its own `setUp` and its bodies left out. The farm
reads nothing from a body as it runs, so no NPU is needed.

tests/support/paddle_op_test.py stands in for `OpTest` and the NPU wheel. The counts include tests
that are skipped or whose `setUp` fails: at 77090b6, with Paddle 3.3.1, these are 107 and 90.
"""

import argparse
import importlib
import json
import multiprocessing
import os
import tempfile
import unittest
from collections import Counter, defaultdict
from pathlib import Path

from opfarm_api.jobs.suites.classification import Namer, Naming
from opfarm_models.messages.reports import UNKNOWN
from opfarm_models.messages.suites import TestReport, Traits
from opfarm_ops.catalog import load_catalog
from opfarm_ops.vocabulary import Verdict
from opfarm_runner import journal

BACKENDS = ("npu", "custom_cpu")
_SECONDS_A_FILE = 120


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="of PaddleCustomDevice")
    parser.add_argument("--names", action="store_true", help="show what each name is mapped to")
    options = parser.parse_args()
    importlib.import_module("tests.support.paddle_op_test").install()
    namer = Namer(load_catalog(), [])
    for backend in BACKENDS:
        files = sorted(options.checkout.glob(f"backends/{backend}/tests/unittests/test_*.py"))
        if not files:
            parser.error(f"{options.checkout} has no tests of {backend}")
        tests = [(file.name, test) for file in files for test in _set_up_tests(file.absolute())]
        _print_shares(f"{backend}, {len(files)} files", tests, namer)
        if options.names:
            _print_names(tests, namer)


def _set_up_tests(file: Path) -> list[TestReport]:
    with tempfile.TemporaryDirectory() as folder:
        # Forked, so that Paddle is imported once.
        process = multiprocessing.get_context("fork").Process(target=_run, args=(file, folder))
        process.start()
        process.join(_SECONDS_A_FILE)
        process.kill()
        lines = Path(folder, journal.EVENTS).read_text().splitlines()
    events = [json.loads(line) for line in lines]
    traits = {event["name"]: Traits(**event["traits"]) for event in events if "traits" in event}
    tests = {name: TestReport(name=name, verdict=Verdict.ERROR) for name in traits}
    tests |= {e["test"]["name"]: TestReport(**e["test"]) for e in events if "test" in e}
    return [t.model_copy(update={"traits": traits.get(n, Traits())}) for n, t in tests.items()]


def _run(file: Path, folder: str) -> None:
    os.chdir(folder)
    os.environ.update({journal.FOLDER_VARIABLE: folder, "CUSTOM_DEVICE_ROOT": folder})
    setattr(unittest.TestCase, "_callTestMethod", lambda test, method: None)  # noqa: B010
    journal.run_unittest_file(file)


def _print_shares(title: str, found: list[tuple[str, TestReport]], namer: Namer) -> None:
    tests = [(file, test) for file, test in found if test.name]
    verdicts = Counter(test.verdict for _, test in tests)
    print(
        f"{title}: {len(tests)} tests; {verdicts[Verdict.PASS]} set up, "
        f"{verdicts[Verdict.UNSUPPORTED]} skipped, the others failed in setUp"
    )
    _print_share("by names alone", [namer.name(file, test.name, {}) for file, test in tests])
    namings = [namer.name(file, test.name, {}, traits=test.traits) for file, test in tests]
    _print_share("by the running test", namings)
    for file, test in found:
        if not test.name:
            print(f"  not imported: {file}: {test.message[:100]}")


def _print_share(label: str, namings: list[Naming]) -> None:
    ops = load_catalog().ops
    counts = {
        "an op": sum(each.op != UNKNOWN for each in namings),
        "a dtype": sum(each.dtype != UNKNOWN for each in namings),
        "both": sum(UNKNOWN not in (each.op, each.dtype) for each in namings),
        "both, in the catalog": sum(each.op in ops and each.dtype != UNKNOWN for each in namings),
    }
    print(f"  {label}:", ", ".join(f"{n / len(namings):.1%} {what}" for what, n in counts.items()))


def _print_names(tests: list[tuple[str, TestReport]], namer: Namer) -> None:
    by_file = defaultdict[str, set[str]](set)
    for file, test in tests:
        op = namer.name(file, test.name, {}, traits=test.traits).op
        by_file[file].add(f"{test.traits.op} -> {op}" if test.traits.op not in ("", op) else op)
    for file, ops in by_file.items():
        print(f"  {file} -> {namer.name(file, '', {}).op}: {', '.join(sorted(ops))}")


if __name__ == "__main__":
    main()
