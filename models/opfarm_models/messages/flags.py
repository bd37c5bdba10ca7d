"""Flags: the switches of a framework that a job sets. They are never any variable of a host."""

import re
from collections.abc import Mapping
from typing import Annotated, cast

from pydantic import AfterValidator, BeforeValidator, Field

from opfarm_models.messages.formatting import near_names

MAX_FLAGS = 50
_MOST_DOTS = 5

# The flags that a runtime has on a device, each with its kind: bool, int, float or text.
Switches = dict[str, str]

_NAMES = {
    "paddle": re.compile(r"FLAGS_\w{1,100}", re.ASCII),
    "torch": re.compile(r"torch\.backends\.[\w.]{1,100}", re.ASCII),
}
# With no slash, a flag that takes a folder can name none outside the runner's own.
_VALUE = re.compile(r"(?!\.\.$)[\w.,:;+-]{0,200}", re.ASCII)
_BOOLS = {"1": "1", "true": "1", "True": "1", "0": "0", "false": "0", "False": "0"}
_VALUES = {
    "bool": ("0, 1, true or false", re.compile("|".join(_BOOLS))),
    "int": ("a whole number", re.compile(r"-?\d{1,18}")),
    "float": ("a number", re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")),
}
# A verdict on a case rests on these, or its mode sets them.
_SET_FOR_CASES = re.compile(
    r"FLAGS_(enable_api_kernel_fallback|enable_pir_\w+|print_ir|prim_(all|forward|backward)"
    r"|npu_(blocking_run|runtime_debug))"
)


def runtime_of(name: str) -> str | None:
    return next((runtime for runtime, form in _NAMES.items() if form.fullmatch(name)), None)


def _as_text(value: object) -> object:
    """TOML and JSON have numbers and booleans of their own."""
    if isinstance(value, bool | int | float):
        return str(value).lower()
    return value.strip() if isinstance(value, str) else value


def _with_dotted_names(flags: object, start: str = "") -> object:
    """TOML makes nested tables of an unquoted `torch.backends.mkldnn.enabled`."""
    if not isinstance(flags, dict) or start.count(".") > _MOST_DOTS:
        return {start[:-1]: flags} if start else flags
    parts = (_with_dotted_names(value, f"{start}{name}.") for name, value in flags.items())
    return {name: value for part in parts for name, value in cast(dict[str, object], part).items()}


def _well_formed(flags: dict[str, str]) -> dict[str, str]:
    for name, value in flags.items():
        if not runtime_of(name):
            forms = "Paddle's start with FLAGS_, and torch's with torch.backends."
            raise ValueError(f"{name[:100]!r} is no flag of a framework; {forms}")
        if name.startswith("FLAGS_selected_"):
            raise ValueError(f"{name} picks a chip, which the farm does; name a device instead")
        if not _VALUE.fullmatch(value):
            allowed = "up to 200 letters, digits and .,:;+-_"
            raise ValueError(f"the value of {name} may have {allowed}, and may be no path")
    return dict(sorted(flags.items()))


Flags = Annotated[
    dict[str, Annotated[str, BeforeValidator(_as_text)]],
    Field(max_length=MAX_FLAGS),
    BeforeValidator(_with_dotted_names),
    AfterValidator(_well_formed),
]


def for_runtime(flags: Mapping[str, str], runtime: str) -> dict[str, str]:
    return {name: value for name, value in flags.items() if runtime_of(name) == runtime}


def meaning(flags: Mapping[str, str], runtime: str) -> frozenset[tuple[str, str]]:
    """Equal for two sets of flags that do the same to a runtime."""
    own = for_runtime(flags, runtime)
    return frozenset((name, _BOOLS.get(value, value)) for name, value in own.items())


def refusal(flags: Mapping[str, str], switches: Mapping[str, str]) -> str | None:
    """Paddle passes over an unknown flag or a malformed value without a word."""
    for name, value in flags.items():
        if name not in switches:
            return f"{runtime_of(name)} has no flag {name}; {near_names(name, switches)}"
        what, form = _VALUES.get(switches[name], ("", _VALUE))
        if not form.fullmatch(value):
            return f"{name} takes {what}, not {value!r}"
    return None


def refusal_for_cases(flags: Mapping[str, str]) -> str | None:
    taken = next(filter(_SET_FOR_CASES.fullmatch, flags), None)
    return taken and f"the farm sets {taken} itself, to choose a mode or to see where kernels run"
