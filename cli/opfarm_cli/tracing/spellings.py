"""Finds the readings that may fit a function: a runtime's table, then the catalog's spellings."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from opfarm_cli.tracing import paddle_readings, torch_readings
from opfarm_cli.tracing.operands import usual_dtypes
from opfarm_cli.tracing.readings import Reading
from opfarm_ops.binding import Scope
from opfarm_ops.call_templates import template_for
from opfarm_ops.case_ids import Case
from opfarm_ops.catalog import Catalog
from opfarm_ops.declaration import Op
from opfarm_ops.targets import Target
from opfarm_runner.tracing.records import Function

TABLES = {"paddle": paddle_readings, "torch": torch_readings}
# Where a formula chooses an op's spelling, these many samples show which functions it calls.
_SAMPLES_INDEXED = 12
# As methods, these do not take their tensor first.
_OTHER_ORDER = ("torch.where", "torch.polygamma")


class Spellings:
    def __init__(self, catalog: Catalog, target: Target) -> None:
        self._target, self._table = target, TABLES[target.runtime]
        self._rows: dict[str, list[Reading]] = defaultdict(list)
        for row in self._table.READINGS:
            self._rows[row.function].append(row)
        self._ops: dict[str, dict[Op, None]] = defaultdict(dict)
        for op in catalog.ops.values():
            functions = [each.function for each in _spelled(op, target, _SAMPLES_INDEXED)]
            for function in (*functions, f"F.{op.name}", f"{target.runtime}.{op.name}"):
                self._ops[function][op] = None

    def readings_of(self, function: Function) -> Iterator[tuple[Reading, bool]]:
        """With each, whether the function is its form in place."""
        plain = [name[:-1] for name in function.names if name[-1] == "_" != name[-2]]
        yield from ((each, False) for each in self._readings(self._alike(function.names)))
        yield from ((each, True) for each in self._readings(self._alike(plain)))

    def _readings(self, names: list[str]) -> Iterator[Reading]:
        yield from (row for name in names for row in self._rows.get(name, ()))
        ops = dict.fromkeys(op for name in names for op in self._ops.get(name, ()))
        # Two ops may have one spelling, as `silu` and `swish` do.
        own = [name.rpartition(".")[2] for name in names]
        for op in sorted(ops, key=lambda op: op.name not in own):
            yield from (each for each in _spelled(op, self._target) if each.function in names)

    def _alike(self, names: Iterable[str]) -> list[str]:
        """A method is the function of its name, and some functions have several names."""
        runtime, found = self._target.runtime, []
        for name in names:
            owner, _, last = name.rpartition(".")
            function = f"{runtime}.{last}" if owner == "Tensor" else name
            function = self._table.SYNONYMS.get(function, function)
            found.append(name)
            if function not in _OTHER_ORDER:
                found += [function, function.replace(f"{runtime}.", "Tensor.")]
        return list(dict.fromkeys(found))


@cache
def _spelled(op: Op, target: Target, most_samples: int | None = None) -> list[Reading]:
    spelling = op.spellings.get(target.runtime)
    templates = _templates(op, target, most_samples) if callable(spelling) else [spelling]
    return [Reading(each, op.name, is_spelling=True) for each in dict.fromkeys(templates) if each]


def _templates(op: Op, target: Target, most_samples: int | None) -> Iterator[str | None]:
    dtype, variant = usual_dtypes(op)
    samples = Scope({}, {}, {"dtype": dtype, "variant": variant})(op.samples)
    for sample in itertools.islice(samples, most_samples):
        case = Case(op, dtype, variant, sample.arguments)
        if sample.is_valid and case.exists_on(target):
            yield template_for(op, target, case.scope(target))
