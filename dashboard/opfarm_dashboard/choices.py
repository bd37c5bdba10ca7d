"""What the front page, a job's page and the page of a square read from their addresses."""

from typing import Any, Self

from pydantic import PrivateAttr, model_validator

from opfarm_models.messages.base import Line
from opfarm_models.messages.filters import ViewFilter

# As a device, a runtime or a mode: all of them, side by side.
EACH = "each"
_AXES = ("device", "runtime", "mode")
_OUTCOME = {"verdict", "case_class", "severity", "blame"}


class Choice(ViewFilter):
    """An axis that was given as `each` is left open, so a query may take this as its filter."""

    search: Line = ""
    differences: bool = False
    all_rows: bool = False
    _apart: frozenset[str] = PrivateAttr(frozenset())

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
        names = ViewFilter.model_fields.keys() - {"limit", "cursor"}
        return self.model_dump(include=names, exclude_none=True)

    @property
    def outcome(self) -> dict[str, Any]:
        """The filters on how a cell ended, as against which cell it is."""
        return self.model_dump(include=_OUTCOME, exclude_none=True)

    def typed(self, name: str) -> Any:
        """The value for a field of the form."""
        return EACH if name in self._apart else getattr(self, name)
