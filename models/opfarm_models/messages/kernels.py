"""Kernels, which are the unit of blame."""

from collections.abc import Iterable
from enum import StrEnum

from pydantic import ConfigDict, Field

from opfarm_models.messages.base import Message, Text
from opfarm_ops.vocabulary import CaseClass, Verdict

KILLS_PROCESS = "kills its process"
CORRUPTS_MEMORY = "corrupts memory"
WRITES_OUTSIDE_VIEW = "writes outside a view"
WRITES_PAST_END = "writes past an output"
STRAY_WRITES = (WRITES_OUTSIDE_VIEW, WRITES_PAST_END)
LEAKS_MEMORY = "leaks memory"
MISDECLARED = "returns another dtype or shape than it declares"
RACES = "wrong in some repeats"
_STANDARD_CODE = ("std::", "__gnu_cxx::", "Eigen::")


class Kernel(Message):
    model_config = ConfigDict(frozen=True)

    name: Text
    dtype: Text


class KernelCount(Message):
    """What one cell's cases show of a kernel, apart from their failures."""

    kernel: Kernel
    passed: int = Field(default=0, description="The cases that ran it on the device and were right")
    on_host: int = Field(default=0, description="The cases for which it would run on the host")


class NativeFrame(Message):
    library: Text
    function: Text
    in_plugin: bool = Field(default=False, description="Whether the library is the back end's own")


def site_of(stack: Iterable[NativeFrame]) -> NativeFrame | None:
    """The plug-in's innermost function. It holds copies of `std::copy` and the like, too."""
    own = (each for each in stack if not each.function.startswith(_STANDARD_CODE))
    return next((frame for frame in own if frame.in_plugin), None)


class Blame(StrEnum):
    """The `device` fails a case that is right on the CPU. The `framework` fails it there too."""

    DEVICE = "device"
    FRAMEWORK = "framework"


BLAME_ORDER = (Blame.DEVICE, None, Blame.FRAMEWORK)  # what to fix first


class Severity(StrEnum):
    """The worst comes first."""

    CRITICAL = "critical"
    MAJOR = "major"
    MINOR = "minor"
    PRECISION = "precision"

    @classmethod
    def of(cls, verdict: Verdict, case_class: CaseClass, within_cann: bool = False) -> "Severity":
        if verdict in (Verdict.CRASH, Verdict.TIMEOUT):
            return cls.CRITICAL
        if within_cann:
            return cls.PRECISION
        return cls.MAJOR if case_class is CaseClass.ORDINARY else cls.MINOR

    @property
    def rank(self) -> int:
        return list(Severity).index(self)
