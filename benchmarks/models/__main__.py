"""python -m benchmarks.models [MODEL...] [--runtime paddle] [--steps N] [--amp] [--no-farm]

Each model is trained with a batch of 2, alone and then traced. Each ratio of the two times is a
median of three. The trace then runs on a CPU farm, which counts the calls that do not pass.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.models.programs.training import MODELS
from opfarm_cli import trace_files
from opfarm_models.messages.trace_reports import TraceReport

_PROGRAMS = Path(__file__).with_name("programs")
_OPFARM = (sys.executable, "-m", "opfarm_cli")
_LEAST_SHARE, _MOST_RATIO = 0.95, 3.0


@dataclass(frozen=True)
class Run:
    seconds: float
    step_seconds: float
    losses: list[str]


def _run(command: list[str]) -> Run:
    started = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - started
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stderr}")
    (in_steps,) = re.findall(r"seconds in steps: (.*)", done.stdout)
    return Run(seconds, float(in_steps), re.findall(r"loss (.*)", done.stdout))


def _measure_tracing(program: list[str], file: Path, repeats: int) -> bool:
    tracing = [*_OPFARM, "trace", "-o", str(file), "--", *program]
    pairs = [(_run(program), _run(tracing)) for _ in range(repeats)]
    alone = statistics.median(plain.seconds for plain, _ in pairs)
    whole = statistics.median(traced.seconds / plain.seconds for plain, traced in pairs)
    steps = statistics.median(traced.step_seconds / plain.step_seconds for plain, traced in pairs)
    is_unchanged = all(plain.losses == traced.losses for plain, traced in pairs)
    (trace,) = trace_files.read(file).traces
    share = sum(each.count for each in trace.calls) / trace.total
    print(
        f"{file.stem}: {share:.1%} of {trace.total:,} calls expressed, as {len(trace.calls)} cases;"
        f" {alone:.1f} s alone; traced {whole:.2f}x, its steps {steps:.2f}x;"
        f" {'the same' if is_unchanged else 'OTHER'} losses"
    )
    for each in trace.unexpressed:
        print(f"  {each.count} x not expressed: {each.call[:60]}: {each.reason}")
    return share >= _LEAST_SHARE and max(whole, steps) <= _MOST_RATIO and is_unchanged


def _run_on_a_farm(file: Path, runtime: str) -> bool:
    """Each call that does not pass is an alarm, to be shown real with `opfarm run --case`."""
    variables = {name: each for name, each in os.environ.items() if not name.startswith("OPFARM_")}
    variables["OPFARM_DATA_DIR"] = str(file.with_suffix(".farm"))
    command = [*_OPFARM, "run", "--cases", str(file), "--runtime", runtime, "--device", "cpu"]
    started = time.perf_counter()
    done = subprocess.run(
        [*command, "--json"], env=variables, capture_output=True, text=True, check=False
    )
    if not done.stdout:
        raise RuntimeError(f"the farm did not run {file.name}:\n{done.stderr}")
    (report,) = map(TraceReport.model_validate, json.loads(done.stdout)["trace_reports"])
    alarms = len(report.worst) + report.more
    print(f"  on the CPU: {report.totals}; {alarms} alarms; {time.perf_counter() - started:.0f} s")
    for call in report.worst:
        print(f"    {call.count} x {call.verdict}: {call.case}: {call.reason}")
    return not alarms


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("models", nargs="*", help=f"of {', '.join(MODELS)}; all by default")
    parser.add_argument("--runtime", action="append", choices=("paddle", "torch"))
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--repeats", type=int, default=3, help="timed pairs of runs")
    parser.add_argument("--amp", action="store_true", help="train in bfloat16")
    parser.add_argument("--no-farm", action="store_true", help="only trace")
    parser.add_argument("--keep", type=Path, help="a folder for the traces and the farms' data")
    chosen = parser.parse_args()
    if unknown := set(chosen.models) - set(MODELS):
        parser.error(f"there is no model {min(unknown)}; choose from {', '.join(MODELS)}")
    met = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = chosen.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for runtime in chosen.runtime or ("paddle", "torch"):
            for model in chosen.models or MODELS:
                file, script = folder / f"{model}-{runtime}.txt", _PROGRAMS / f"train_{runtime}.py"
                options = ["--steps", str(chosen.steps), *["--amp"] * chosen.amp]
                program = [sys.executable, str(script), model, *options]
                met.append(_measure_tracing(program, file, chosen.repeats))
                met.append(chosen.no_farm or _run_on_a_farm(file, runtime))
                sys.stdout.flush()
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
