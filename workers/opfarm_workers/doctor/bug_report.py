"""`opfarm doctor --report`: what someone without this host needs in order to mend a fault on it."""

import os
import platform
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from opfarm_runner.ascend import installed_versions
from opfarm_workers.devices import npu_smi
from opfarm_workers.devices.ascend import NpuSmi, find_npu_smi
from opfarm_workers.devices.npu_smi import NpuSmiError
from opfarm_workers.doctor import cann_logs
from opfarm_workers.doctor.checks import DoctorReport
from opfarm_workers.doctor.masking import masked
from opfarm_workers.errors import SetupError
from opfarm_workers.runners import runner_environment
from opfarm_workers.settings import WorkerSettings

_RELEVANT_VARIABLE = re.compile(
    r"ASCEND|ACL|ATB_|HCCL_|FLAGS_|GLOG_|CUSTOM_DEVICE_|(PY)?TORCH_|INF_NAN_|TASK_QUEUE_"
    r"|LD_|(PATH|PYTHONPATH|TMPDIR)$"
)


def require_writable(file: Path) -> None:
    """Before the checks, which take minutes. A report that is there stays until they end."""
    _write(file, "", "a")


def write_report(file: Path, settings: WorkerSettings, findings: DoctorReport | str) -> None:
    """`findings` is the error's text if the checks could not be made."""
    sections = [
        ("Versions", _versions()),
        *_findings(findings),
        *_npu_smi(settings.folder),
        ("Device nodes", "\n".join(sorted(map(str, Path("/dev").glob("davinci*"))))),
        ("Variables", _variables()),
        ("CANN's log", cann_logs.tails(cann_logs.usual_folder())),
    ]
    text = "\n".join(f"===== {title}\n{body.rstrip() or 'none'}\n" for title, body in sections)
    _write(file, masked(text), "w")


def _write(file: Path, text: str, mode: str) -> None:
    try:
        with file.expanduser().open(mode, encoding="utf-8", errors="replace") as report:
            report.write(text)
    except OSError as error:
        raise SetupError(f"--report: can't write {file}: {error.strerror}") from None
    except RuntimeError:
        raise SetupError(f"--report: can't write {file}: there is no such home folder") from None


def _versions() -> str:
    facts = {
        "time": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "opfarm": version("opfarm"),
        "python": platform.python_version(),
        "system": platform.platform(),
        "user id": os.geteuid(),
        **dict.fromkeys(("driver", "firmware", "cann"), "not found"),
        **installed_versions(),
    }
    with suppress(OSError):
        facts["distribution"] = platform.freedesktop_os_release()["PRETTY_NAME"]
    return "\n".join(f"{name}: {value}" for name, value in facts.items())


def _findings(findings: DoctorReport | str) -> Iterator[tuple[str, str]]:
    if isinstance(findings, str):
        yield "The checks stopped", findings
        return
    yield from {
        (f"Problem: {one.subject}", f"{one.cause}\nfix: {one.fix}\n\n{one.details}"): None
        for one in findings.all_problems
    }
    for environment in findings.environments:
        packages = (f"{name}=={release}" for name, release in environment.packages.items())
        title = f"Environment {environment.name}: Python {environment.version}"
        yield title, "\n".join([environment.python, *packages])
    for device in findings.devices:
        yield f"Device {device.id}", device.model_dump_json(indent=2, exclude={"problems"})


def _npu_smi(folder: Path) -> Iterator[tuple[str, str]]:
    """As it is printed, since a layout that we can't read is what we most need to see."""
    if not (program := find_npu_smi()):
        yield "npu-smi", "not found"
        return
    smi = NpuSmi(program, folder)
    try:
        yield "npu-smi info", (status := smi.printed())
        yield "npu-smi info -m", smi.printed("-m")
        for options in _details_to_ask(status):
            yield f"npu-smi info {' '.join(options)}", smi.printed(*options)
    except (NpuSmiError, OSError) as error:
        yield "npu-smi", str(error)


def _details_to_ask(status: str) -> Iterator[list[str]]:
    """The first chip's board, and the health of each chip that is not well."""
    with suppress(NpuSmiError):
        chips = npu_smi.parse_status(status).chips
        topics = [("board", next(iter(chips)))]
        topics += [("health", at) for at, chip in chips.items() if chip.health.lower() != "ok"]
        for topic, (card, index) in topics:
            yield ["-t", topic, "-i", str(card), "-c", str(index)]


def _variables() -> str:
    variables = sorted(runner_environment().items())
    return "\n".join(f"{name}={text}" for name, text in variables if _RELEVANT_VARIABLE.match(name))
