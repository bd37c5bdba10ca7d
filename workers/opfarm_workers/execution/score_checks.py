"""A random op's failed statistic, as a part of a script. It is worked out anew on each run."""

import textwrap

import numpy as np

from opfarm_ops.chance import Score, places_of
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_runner.scripts import source_of
from opfarm_workers.execution.literals import from_bfloat16, literal

_WIDEN = f"""\
# bfloat16 is held as uint16.
outputs = [{from_bfloat16("y")} if y.dtype == "uint16" else y for y in outputs]
outputs = [np.asarray(y, "float64") for y in outputs]"""


def score_check(score: Score, prepared: PreparedCase) -> str:
    statistic = score.statistic
    functions = [each for each in statistic.names.values() if callable(each)]
    lines = [_WIDEN]
    for name, place in places_of(prepared).items():
        index = f"{place.start}:{place.stop}" if isinstance(place, slice) else place
        lines.append(f"{name} = outputs[{index}]")
    for name, value in statistic.names.items():
        lines += [] if callable(value) else [f"{name} = {literal(np.asarray(value))}"]
    lines.append(f"return np.asarray({statistic.source})")
    body = textwrap.indent("\n".join(lines), "    ")
    if statistic.is_exact:
        found = "{np.count_nonzero(found)} wrong elements"
    else:
        found = f"a score of {{found.max():.1f}}, where chance explains {score.limit:.1f}"
    return (
        (f"\n\n{source_of(*functions)}" if functions else "")
        + f"\n\ndef statistic(outputs):\n{body}\n\n\n"
        + 'with np.errstate(all="ignore"):\n    found = statistic(outputs)\n'
        + f'expect(found.max() <= {score.limit!r}, f"{statistic.cause}: {found}")'
    )
