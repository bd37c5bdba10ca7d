"""A job as CSV: a row for each cell."""

import csv
import io
from collections.abc import Iterable

from opfarm_models.messages.jobs import JobState, JobView
from opfarm_models.messages.results import ResultView

_BOM = "\ufeff"  # Without it, Excel garbles Chinese text.
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
_BEFORE_DEVICE = ("op", "variant", "dtype", "runtime", "mode", "check", "environment", "source")
_AFTER_DEVICE = ("verdict", "cases", "change", "blocking", "known_failure", "worst_error", "job")
_OF_CELL = (*_BEFORE_DEVICE, "device", "device_model", *_AFTER_DEVICE, "detail")


def render(job: JobView, results: Iterable[ResultView]) -> str:
    ending = {"job_state": job.state, "job_conclusion": job.conclusion}
    text = io.StringIO()
    writer = csv.DictWriter(text, [*_OF_CELL, *ending])
    writer.writeheader()
    writer.writerows(_row(result) | ending for result in results)
    if job.state is JobState.CANCELLED and not job.counts:  # No other row could say so.
        writer.writerow({"job": job.id, "detail": _inert(job.reason), **ending})
    return _BOM + text.getvalue()


def _row(result: ResultView) -> dict[str, object]:
    values = {name: getattr(result, name) for name in (*_BEFORE_DEVICE, *_AFTER_DEVICE, "detail")}
    values |= {"device": result.device.id, "device_model": result.device.model}
    return {name: _inert(value) for name, value in values.items()}


def _inert(value: object) -> object:
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value
