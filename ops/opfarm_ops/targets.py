"""Where a case runs, and the selectors that pick such places out."""

import operator
import re
from dataclasses import dataclass
from functools import cache

_SELECTOR = re.compile(r"([\w-]+)(?::([\w-]+))?(?:(<|>=)([\d.]+))?")
_COMPARISONS = {"<": operator.lt, ">=": operator.ge}


@dataclass(frozen=True)
class Target:
    """A runtime in one mode. With no `version`, or a source build's 0.0.0, it is the newest."""

    runtime: str
    mode: str
    version: str = ""


@cache
def selects(selectors: str, target: Target) -> bool:
    """Whether any of `torch paddle:prim paddle<3.1 paddle:static>=3` fits. None at all fit any."""
    return not selectors or any(_fits(selector, target) for selector in selectors.split())


def _fits(selector: str, target: Target) -> bool:
    if not (parts := _SELECTOR.fullmatch(selector)):
        raise ValueError(f"{selector!r} is not of the form runtime[:mode][<release or >=release]")
    runtime, mode, comparison, release = parts.groups()
    if runtime != target.runtime or mode not in (None, target.mode):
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
