"""The server's memory and time for importing one large JUnit file.

python -m benchmarks.junit_import [TESTS]
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

from opfarm_api.core import tokens
from opfarm_api.core.farm import Farm
from opfarm_api.core.settings import Settings
from opfarm_api.jobs import imports
from opfarm_models.messages.suites import ImportSpec
from opfarm_models.messages.tokens import Role

_FAILURE = f'<failure message="AssertionError: 1 != 2">{"a line of a traceback " * 100}</failure>'


def write_junit(path: Path, ops: list[str], tests: int) -> None:
    """One test in twenty fails, with 2 KB of output."""
    with path.open("w") as file:
        file.write("<testsuites><testsuite>")
        for number in range(tests):
            group = f"ut.test_{ops[number % len(ops)]}_op_npu.TestCase{number % 7}FP16"
            outcome = "" if number % 20 else _FAILURE
            file.write(f'<testcase classname="{group}" name="test_{number}">{outcome}</testcase>')
        file.write("</testsuite></testsuites>")


def peak_megabytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def main(tests: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        farm = Farm(Settings(data_dir=Path(folder), database_url=None))
        with farm.writing() as session:
            tokens.preset(session, "admin", Role.ADMIN, "for-the-benchmark")
            token = tokens.authenticate(session, "for-the-benchmark")
        path = Path(folder) / "junit.xml"
        write_junit(path, list(farm.catalog.ops), tests)
        before, began = peak_megabytes(), time.process_time()
        imports.take(farm, token, ImportSpec(runtime="paddle", device="npu"), path)
        print(
            f"{tests:,} tests in {path.stat().st_size / 2**20:.0f} MB: peak memory {before} MB "
            f"before, {peak_megabytes()} MB after; {time.process_time() - began:.1f} s of CPU"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
