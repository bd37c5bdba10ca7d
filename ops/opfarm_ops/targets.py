"""Where a case runs, and the selectors that pick such places out."""

import operator
import re
from dataclasses import dataclass
from functools import cache

from opfarm_ops.modes import lineage

_SELECTOR = re.compile(r"([\w-]+)(?::([\w-]+))?(?:(<|>=)([\d.]+))?(?:@([\w-]+))?")
_COMPARISONS = {"<": operator.lt, ">=": operator.ge}


@dataclass(frozen=True)
class Target:
    """A runtime in one mode, on a kind of device.

    With no `version`, or a source build's 0.0.0, it is the newest.
    """

    runtime: str
    mode: str
    version: str = ""
    device: str = "cpu"


@cache
def selects(selectors: str, target: Target) -> bool:
    """Whether any of `torch@cpu paddle<3.1 paddle:static>=3@cpu` fits. None at all fit any."""
    return not selectors or any(_fits(selector, target) for selector in selectors.split())


def _fits(selector: str, target: Target) -> bool:
    if not (parts := _SELECTOR.fullmatch(selector)):
        form = "runtime[:mode][<release or >=release][@device]"
        raise ValueError(f"{selector!r} is not of the form {form}")
    runtime, mode, comparison, release, device = parts.groups()
    if runtime != target.runtime or (mode and mode not in lineage(target.mode)):
        return False
    if device not in (None, target.device):
        return False
    if not comparison:
        return True
    running = _numbers(target.version)
    if not any(running):
        return comparison == ">="
    return bool(_COMPARISONS[comparison](running, _numbers(release)))


def _numbers(version: str) -> tuple[int, ...]:
    leading = re.match(r"v?([\d.]*)", version)
    numbers = [int(part) for part in (leading[1] if leading else "").split(".") if part]
    return (*numbers, 0, 0, 0)[:3]
