"""Known ways in which a host is set up wrongly, and how to fix each."""

import re
from collections.abc import Iterator, Mapping

from pydantic import BaseModel, field_validator

from opfarm_workers.doctor.masking import masked
from opfarm_workers.environments import CANN_PACKAGES
from opfarm_workers.error_table import ErrorClass, ErrorTable
from opfarm_workers.runners.cann_errors import codes_in
from opfarm_workers.runners.eu_stack import NOT_INSTALLED

_SET_ENV = "run `source /usr/local/Ascend/ascend-toolkit/set_env.sh` before opfarm"
_DRIVER_GROUP = "add the user to the driver's group (`usermod -aG HwHiAiUser USER`) and log in anew"
_GENERAL = "run the same import in that interpreter, and fix or reinstall the package that fails"

_NUMPY_1 = "install 'numpy<2' in that environment"
_PLOG = "`opfarm doctor --report FILE` shows CANN's log"

# What each runtime needs in order to reach an Ascend chip.
ASCEND_PACKAGES = {
    "paddle": "paddle-custom-npu",
    "torch": "torch-npu",
    "onnxruntime": "onnxruntime-cann",
}
# From torch_npu's compatibility table. A release that is not here is not judged.
_CANN_FOR_TORCH_NPU = {
    release: cann
    for cann, releases in {
        "9.1.0": ("2.12.0", "2.11.0", "2.10.0.post4", "2.9.0.post6", "2.7.1.post8"),
        "9.0.0": ("2.10.0.post2", "2.9.0.post2", "2.8.0.post4", "2.7.1.post4"),
        "8.5.0": ("2.9.0", "2.8.0.post2", "2.7.1.post2", "2.6.0.post5"),
        "8.3.RC1": ("2.8.0", "2.7.1", "2.6.0.post3"),
        "8.2.RC1": ("2.6.0", "2.5.1.post1"),
        "8.1.RC1": ("2.5.1", "2.4.0.post4"),
    }.items()
    for release in releases
}
_MODULES_OF_CANN_PACKAGES = (
    "absl|attrs?|cffi|decorator|google|pathlib2|psutil|yaml|requests|scipy|sympy"
)
# 500001 is CANN's general failure. In a start or a self-test, it is the compiler's start.
_COMPILER_DID_NOT_START = re.compile(
    rf"\b500001\b|No module named '(?:{_MODULES_OF_CANN_PACKAGES})\b"
)
_FIX_BY_SYMPTOM = {
    r"lib(ascend_hal|drvdsmi_host|dcmi)\.so": "install the driver (in a container, mount it), and "
    "put /usr/local/Ascend/driver/lib64/driver on LD_LIBRARY_PATH",
    r"lib(atb|asdops|mki)\w*\.so": "install NNAL and source /usr/local/Ascend/nnal/atb/set_env.sh, "
    "or build the plug-in with -DWITH_ATB=OFF",
    r"lib(ascend|hccl|acl|nnopbase|ge_|graph)\w*\.so|No module named '(acl|te|tbe)'": _SET_ENV,
    r"static TLS block": "preload OpenMP: export LD_PRELOAD=$(gcc -print-file-name=libgomp.so.1)",
    r"compiled using NumPy 1|_ARRAY_API|NumPy 2\.0 release|numpy\.dtype size changed": _NUMPY_1,
    r"undefined symbol|version `.*' not found": "the plug-in was built for another release of the "
    "framework, of CANN or of the system: install the release that pairs, or build it here",
    r"cannot open shared object": "install that library, or put its folder on LD_LIBRARY_PATH",
    r"Skipped lib|loaded no plug-in$|Fail to open library": "reinstall or rebuild the plug-in for "
    "this Paddle and processor, and see that CUSTOM_DEVICE_ROOT, if set, names its folder",
    r"Two accelerators": "install the CPU build of torch, which is the one that torch-npu extends",
    r"-8020": "another container has the chip: stop it, or mount other chips into this one",
    r"dcmi module initialize failed": f"{_DRIVER_GROUP}; in a container, mount the driver's files",
    r"no NPU card": "check that `lspci | grep -i accelerat` shows the cards, then the driver",
    r"npu-smi reports": "look the code up in the driver's manual; the chip returns once it clears",
    r"npu-smi": "check that `npu-smi info` and `npu-smi info -m` work for this user",
    r"in use by": "wait for that process to end, or start the worker with --share-chips",
    r"is full|can't write in": "free some space there, or choose another --data-dir",
    r"Permission denied": "let the runners' user read the interpreter and enter the data folder",
    r"environment .* is refused": "give --python the path of a working Python 3.9 or later",
}
_CHECK_THE_CHIP = (
    f"the error is the chip's or its driver's: see `npu-smi info`, and try another chip; {_PLOG}"
)
_FIX_BY_CLASS = {
    ErrorClass.DEVICE_FAULT: _CHECK_THE_CHIP,
    ErrorClass.CRASH: _CHECK_THE_CHIP,
    ErrorClass.TIMEOUT: _CHECK_THE_CHIP,
    ErrorClass.OUT_OF_MEMORY: "free the chip's memory: `npu-smi info` shows how much is in use",
}


class Diagnosis(BaseModel):
    subject: str
    cause: str
    fix: str
    details: str = ""
    """All that the failing process printed."""
    fatal: bool = False
    """A plug-in is installed and does not work, so `doctor` fails."""

    _mask = field_validator("cause", "details")(masked)


def explain(subject: str, cause: str) -> Diagnosis:
    return Diagnosis(subject=subject, cause=cause, fix=_known_fix(cause) or _GENERAL)


def explain_load(subject: str, cause: str, details: str, packages: Mapping[str, str]) -> Diagnosis:
    """For a plug-in that is installed, and does not load or start."""
    # The loader's words come first: the rest also names much that is in order.
    fixes = (_fix_for_load(text, packages) for text in (cause, details))
    fix = next(filter(None, fixes), _GENERAL)
    if fix == _GENERAL and subject.startswith("onnxruntime") and _has_numpy_2(packages):
        fix = _NUMPY_1
    return Diagnosis(subject=subject, cause=cause, fix=fix, details=details, fatal=True)


def with_canns_code(diagnosis: Diagnosis, table: ErrorTable) -> Diagnosis:
    """An error that CANN returned shows that the imports worked, so reinstalling is no fix."""
    codes = codes_in(diagnosis.cause)
    entry = next(iter(table.matches(codes, diagnosis.cause)), None)
    if entry and entry.error_class in _FIX_BY_CLASS:
        return diagnosis.model_copy(update={"fix": _FIX_BY_CLASS[entry.error_class]})
    if codes and diagnosis.fix == _GENERAL:
        fix = f"look {codes[0]} up in CANN's list of error codes; {_PLOG}"
        return diagnosis.model_copy(update={"fix": fix})
    return diagnosis


def explain_compiled_call(
    subject: str, cause: str, details: str, packages: Mapping[str, str]
) -> Diagnosis:
    if _COMPILER_DID_NOT_START.search(details) or _known_fix(cause):
        return explain_load(subject, cause, details, packages)
    # It may be the fault of that one kernel, and prebuilt kernels work.
    fix = f"a call that needs the compiler failed, so others may too: {_PLOG}"
    return Diagnosis(subject=subject, cause=cause, fix=fix, details=details)


def _fix_for_load(text: str, packages: Mapping[str, str]) -> str | None:
    if not _COMPILER_DID_NOT_START.search(text):
        return _known_fix(text)
    wanted = ["'numpy<2'"] * _has_numpy_2(packages)
    wanted += [name for name in CANN_PACKAGES if name not in packages]
    if wanted:
        return f"install what CANN's compiler needs there: pip install {' '.join(wanted)}"
    return f"numpy<2 and CANN's Python packages are there, so look for another cause: {_PLOG}"


def _known_fix(text: str) -> str | None:
    return next((fix for symptom, fix in _FIX_BY_SYMPTOM.items() if re.search(symptom, text)), None)


def _has_numpy_2(packages: Mapping[str, str]) -> bool:
    return _series(packages.get("numpy", "1"), 1) != "1"


def no_stacks(trouble: str) -> Diagnosis:
    if trouble == NOT_INSTALLED or trouble.startswith("can't start"):
        fix = "install the package elfutils, so that the runners' user finds eu-stack on PATH"
    else:
        fix = "allow ptrace: set kernel.yama.ptrace_scope to 0 or 1, and let seccomp pass the call"
    cause = f"crashes and hangs will have no native stack: {trouble}"
    return Diagnosis(subject="this host", cause=cause, fix=fix)


def no_npu_smi() -> Diagnosis:
    return Diagnosis(
        subject="npu-smi",
        cause="it is not found, so no Ascend chip is, though a plug-in for them is installed",
        fix="install the driver, or put npu-smi on PATH; in a container, mount it",
    )


def no_runtime(subject: str, python: str) -> Diagnosis:
    return Diagnosis(
        subject=subject,
        cause="it has none of Paddle, Paddle-Lite, PyTorch and ONNX Runtime",
        fix=f"`{python} -m pip install paddlepaddle`, or name another interpreter with --python",
    )


def cann_not_set_up() -> Diagnosis:
    cause = "set_env.sh has not been sourced: ASCEND_HOME_PATH is not set"
    return Diagnosis(subject="CANN", cause=cause, fix=_SET_ENV)


def no_permission(node: str, user: str) -> Diagnosis:
    return Diagnosis(subject=node, cause=f"{user} may not open it", fix=_DRIVER_GROUP)


def explain_refusal(
    subject: str, cause: str, runtime: str, packages: Mapping[str, str], *, on_ascend: bool
) -> Diagnosis:
    diagnosis = explain(subject, cause)
    needed = ASCEND_PACKAGES.get(runtime)
    if runtime == "paddle-lite" and _has_numpy_2(packages):
        diagnosis.fix = "install 'numpy<2': Paddle-Lite returns garbage under numpy 2"
    elif on_ascend and runtime == "paddle-lite":
        diagnosis.fix = "build Paddle-Lite from source with NNAdapter's huawei_ascend_npu driver"
    elif on_ascend and needed and needed not in packages:
        diagnosis.fix = f"install {needed}, in the release that goes with {runtime} and CANN"
    return diagnosis


def unpaired(subject: str, packages: Mapping[str, str], cann: str | None) -> Iterator[Diagnosis]:
    """Versions that are known not to work together."""
    for framework, plugin, parts in (
        ("torch", "torch-npu", 3),
        ("paddlepaddle", "paddle-custom-npu", 2),
    ):
        ours, theirs = (_series(packages.get(name, ""), parts) for name in (framework, plugin))
        # A build from Paddle's development branch calls itself 0.0.0.
        if ours != theirs and not {ours, theirs} & {"", "0.0"}:
            yield Diagnosis(
                subject=subject,
                cause=f"{plugin} {packages[plugin]} does not pair with "
                f"{framework} {packages[framework]}",
                fix=f"install {framework} {theirs}, or {plugin} {ours}",
            )
    wanted = _CANN_FOR_TORCH_NPU.get(packages.get("torch-npu", ""))
    if cann and wanted and _series(cann, 2) != _series(wanted, 2):
        yield Diagnosis(
            subject=subject,
            cause=f"torch-npu {packages['torch-npu']} is made for CANN {wanted}, not {cann}",
            fix=f"install CANN {wanted}, or a torch-npu release made for CANN {cann}",
        )
    if "onnxruntime" in packages and "onnxruntime-cann" in packages:
        yield Diagnosis(
            subject=subject,
            cause="onnxruntime and onnxruntime-cann overwrite each other's files",
            fix="uninstall both, then install only onnxruntime-cann",
        )


def _series(version: str, parts: int) -> str:
    return ".".join(re.findall(r"\d+", version)[:parts])
