"""Kernels' verdicts gathered by kernel, with how many of the registered ones were reached."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from opfarm_models.messages.formatting import counted
from opfarm_models.messages.results import CellView, KernelVerdict
from opfarm_models.tables.results import Place
from opfarm_ops.vocabulary import Verdict, in_dtype_order

# A kernel that can't be judged in one dtype does not pass as a whole.
_WORST_FIRST = [*(each for each in Verdict if each is not Verdict.PASS), None, Verdict.PASS]


@dataclass(frozen=True)
class KernelRow:
    """One kernel in one place."""

    name: str
    place: Place
    by_dtype: dict[str, KernelVerdict]

    @property
    def reached(self) -> list[KernelVerdict]:
        return [each for each in self.by_dtype.values() if not each.is_untested]

    @property
    def undecided(self) -> list[KernelVerdict]:
        return [each for each in self.reached if not each.verdict]

    @property
    def verdict(self) -> Verdict | None:
        """The worst of the dtypes that were reached. None if that is not known."""
        return min((each.verdict for each in self.reached), key=_WORST_FIRST.index, default=None)

    @property
    def words(self) -> str:
        """`pass in 3 of 5 dtypes`, since no case may have reached the others."""
        if not self.reached:
            return "not reached"
        alike = sum(each.verdict is self.verdict for each in self.reached)
        return f"{self.verdict or 'not known'} in {alike} of {counted(len(self.by_dtype), 'dtype')}"


class Tally(NamedTuple):
    kernels: int
    # Of a kernel and a dtype.
    pairs: int

    @classmethod
    def of(cls, verdicts: Sequence[KernelVerdict]) -> "Tally":
        return cls(len({each.kernel for each in verdicts}), len(verdicts))


@dataclass(frozen=True)
class KernelReport:
    # The worst first.
    ran: list[KernelRow]
    # Those that are registered, and that no case reached in any dtype.
    unreached: list[str]
    registered: Tally | None
    reached: Tally

    @property
    def verdicts(self) -> Counter[Verdict | None]:
        return Counter(row.verdict for row in self.ran)


def report(verdicts: Sequence[KernelVerdict]) -> KernelReport:
    """For the kernels of one place."""
    found = rows(verdicts)
    registered = [each for each in verdicts if each.registered]
    return KernelReport(
        ran=[row for row in found if row.reached],
        unreached=[row.name for row in found if not row.reached],
        registered=Tally.of(registered) if registered else None,
        reached=Tally.of([each for each in registered if not each.is_untested]),
    )


def rows(verdicts: Iterable[KernelVerdict]) -> list[KernelRow]:
    """The worst first, and last those that no case reached."""
    found: dict[tuple[str, Place], dict[str, KernelVerdict]] = defaultdict(dict)
    for each in verdicts:
        found[each.kernel, place_of(each)][each.dtype] = each
    made = (KernelRow(name, place, by_dtype) for (name, place), by_dtype in found.items())
    return sorted(made, key=lambda row: (not row.reached, _WORST_FIRST.index(row.verdict)))


def dtypes_of(some: Iterable[KernelRow]) -> list[str]:
    return in_dtype_order(dtype for row in some for dtype in row.by_dtype)


def place_of(ran: KernelVerdict | CellView) -> Place:
    return Place(ran.device.model, ran.runtime, ran.environment)
