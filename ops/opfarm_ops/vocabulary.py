"""The words that every part of the farm shares. Importing them costs no numpy."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class DType(StrEnum):
    BOOL = "bool"
    UINT8 = "uint8"
    INT8 = "int8"
    INT16 = "int16"
    INT32 = "int32"
    INT64 = "int64"
    FLOAT16 = "float16"
    BFLOAT16 = "bfloat16"
    FLOAT32 = "float32"
    FLOAT64 = "float64"
    COMPLEX64 = "complex64"
    COMPLEX128 = "complex128"

    @classmethod
    def parse(cls, text: str) -> "DType":
        """Read a dtype as people type it: `FP16`, `half`, ` Float16 `, `torch.float16`."""
        name = text.strip().lower().rpartition(".")[2]
        try:
            return cls(_DTYPE_ALIASES.get(name, name))
        except ValueError:
            raise ValueError(f"unknown dtype {text!r}; use one of {', '.join(cls)}") from None


_DTYPE_SPELLINGS = {
    "bool": ("boolean",),
    "uint8": ("u8",),
    "int8": ("i8",),
    "int16": ("i16", "short"),
    "int32": ("i32",),
    "int64": ("i64", "long"),
    "float16": ("f16", "fp16", "half"),
    "bfloat16": ("bf16",),
    "float32": ("f32", "fp32", "float", "single"),
    "float64": ("f64", "fp64", "double"),
    "complex64": ("c64", "cfloat"),
    "complex128": ("c128", "cdouble"),
}
_DTYPE_ALIASES = {alias: name for name, aliases in _DTYPE_SPELLINGS.items() for alias in aliases}


def in_dtype_order(names: Iterable[str]) -> list[str]:
    """Each name once, with any that is no dtype, such as `unknown`, last."""
    present = set(names)
    return [dtype.value for dtype in DType if dtype in present] + sorted(present - set(DType))


class Verdict(StrEnum):
    """In order of precedence: a cell takes the first that any of its cases has."""

    CRASH = "crash"
    TIMEOUT = "timeout"
    FAIL = "fail"
    FLAKY = "flaky"
    ERROR = "error"
    FALLBACK = "fallback"
    PASS = "pass"
    UNSUPPORTED = "unsupported"

    @classmethod
    def of_cell(cls, verdicts: Iterable["Verdict"]) -> "Verdict":
        """The verdict of a cell with these cases. A cell in which nothing ran is an error."""
        present = set(verdicts)
        return next((verdict for verdict in cls if verdict in present), cls.ERROR)

    @classmethod
    def of_case(cls, attempts: Iterable["Verdict"]) -> "Verdict":
        """The verdict of a case with these attempts. An error says nothing of the kernel."""
        known = [verdict for verdict in attempts if verdict is not cls.ERROR]
        faults = [verdict for verdict in known if verdict in KERNEL_FAULTS]
        if cls.FLAKY in known or (faults and cls.PASS in known):
            return cls.FLAKY
        return next(iter(faults or known), cls.ERROR)


KERNEL_FAULTS = frozenset({Verdict.CRASH, Verdict.TIMEOUT, Verdict.FAIL})
# The kernel went wrong, every time or only sometimes.
WRONG = KERNEL_FAULTS | {Verdict.FLAKY}


class Check(StrEnum):
    FORWARD = "forward"
    GRADIENT = "gradient"


class Level(StrEnum):
    """How many cases to run. Each level contains the one before."""

    SMOKE = "smoke"
    STANDARD = "standard"
    THOROUGH = "thorough"


class CaseClass(StrEnum):
    """In the order that failures are shown."""

    ORDINARY = "ordinary"
    EDGE = "edge"
    SPECIAL = "special"


@dataclass(frozen=True, order=True)
class CellSpec:
    """What is tested, on whichever runtime and device. Modes are an open list."""

    op: str
    variant: str
    dtype: DType
    mode: str
    check: Check
