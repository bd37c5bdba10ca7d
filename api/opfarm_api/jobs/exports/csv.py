"""A job as CSV: a row for each cell."""

import csv
import io
from collections.abc import Iterable

from opfarm_models.messages.results import ResultView

_BOM = "\ufeff"  # Without it, Excel garbles Chinese text.
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
_BEFORE_DEVICE = ("op", "variant", "dtype", "runtime", "mode", "check", "environment", "source")
_AFTER_DEVICE = ("verdict", "cases", "change", "blocking", "known_failure", "worst_error", "job")


def render(results: Iterable[ResultView]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*_BEFORE_DEVICE, "device", "device_model", *_AFTER_DEVICE, "detail"])
    for result in results:
        values = [
            *(getattr(result, name) for name in _BEFORE_DEVICE),
            result.device.id,
            result.device.model,
            *(getattr(result, name) for name in _AFTER_DEVICE),
            result.detail,
        ]
        writer.writerow(map(_inert, values))
    return _BOM + text.getvalue()


def _inert(value: object) -> object:
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value
