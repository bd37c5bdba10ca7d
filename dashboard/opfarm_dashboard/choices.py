"""What the front page, a job's page and the page of a square read from their addresses."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import PrivateAttr, model_validator

from opfarm_models.messages.base import Line
from opfarm_models.messages.filters import Paging, ViewFilter
from opfarm_models.messages.jobs import DEFAULT_PROJECT
from opfarm_models.messages.patterns import Source
from opfarm_models.queries import matrix

# As a device, a runtime or a mode: all of them, side by side.
EACH = "each"
_AXES = ("device", "runtime", "mode")


class Choice(ViewFilter):
    """An axis that was given as `each` is left open, so a query may take this as its filter."""

    search: Line = ""
    differences: bool = False
    all_rows: bool = False
    _apart: frozenset[str] = PrivateAttr(frozenset())
    _filled_in: frozenset[str] = PrivateAttr(frozenset())

    @model_validator(mode="after")
    def _take_out_each(self) -> Self:
        for axis in _AXES:
            if getattr(self, axis) == EACH:
                self._apart |= {axis}
                setattr(self, axis, None)
        return self

    @property
    def apart(self) -> frozenset[str]:
        return self._apart

    @property
    def filters(self) -> dict[str, Any]:
        """Those that are set."""
        names = ViewFilter.model_fields.keys() - Paging.model_fields.keys()
        return self.model_dump(include=names, exclude_none=True)

    def typed(self, name: str) -> Any:
        """The value for a field of the form."""
        if name in self._filled_in:
            return None  # Or it would go on to narrow the next device that is chosen.
        return EACH if name in self._apart else getattr(self, name)

    def project_among(self, names: Sequence[str]) -> str:
        """The one that was asked for, or else the default one, or else any that there is."""
        fallback = DEFAULT_PROJECT if DEFAULT_PROJECT in names or not names else names[0]
        return self.project or fallback

    def best_of(self, places: Sequence[dict[str, str]]) -> dict[str, str] | None:
        """A device rather than the CPU, and the farm's own cases."""
        return min(filter(self._fits, places), key=_preference, default=None)

    def fill_in(self, places: Sequence[dict[str, str]]) -> None:
        """Choose what was left open."""
        best = self.best_of(places)
        if not best:
            return
        self._filled_in = frozenset(n for n in ("environment", "source") if not getattr(self, n))
        self.source = Source(best["source"])
        if "device" not in self._apart:
            self.device = best["device_model"]
        if "runtime" not in self._apart:
            self.runtime = best["runtime"]
        # Each device or runtime may have an environment of its own.
        if not self.versus and self._apart <= {"mode"}:
            self.environment = best["environment"]

    def _fits(self, place: dict[str, str]) -> bool:
        on_device = not self.device or matrix.is_on(place, self.device)
        axes = ("runtime", "environment", "source")
        return on_device and all(getattr(self, axis) in (None, place[axis]) for axis in axes)


def _preference(place: dict[str, str]) -> tuple[object, ...]:
    usual = (place["runtime"], place["environment"]) == ("paddle", "default")
    is_cpu = place["device_kind"] == "cpu"
    return place["source"] != Source.FARM, is_cpu, not usual, *place.values()
