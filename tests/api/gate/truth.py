"""What each build really does, and what a branch has seen of that. It knows nothing of the gate."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cache
from itertools import product
from typing import NamedTuple

from opfarm_ops.cases import cases_of
from opfarm_ops.catalog import load_catalog
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CaseClass, CellSpec, Check, DType, Level

OPS = ("exp", "rsqrt")
DTYPES = ("float32", "float64")
SEEDS = (0, 1)


class Cell(NamedTuple):
    op: str
    dtype: str


CELLS = [Cell(*each) for each in product(OPS, DTYPES)]


class Case(NamedTuple):
    id: str
    cell: Cell
    level: Level
    case_class: CaseClass
    seed: int

    def is_like(self, other):
        """The same call, perhaps with another seed."""
        return self._replace(id=other.id, seed=other.seed) == other


class Outcome(IntEnum):
    """From the best to the worst."""

    PASS = 0
    NO_CELL = 1
    NO_KERNEL = 2
    RACE = 3
    WRONG = 4
    VERY_WRONG = 5
    CRASH = 6

    @property
    def is_fault(self):
        return self >= Outcome.RACE

    @property
    def is_absent(self):
        return self in (Outcome.NO_CELL, Outcome.NO_KERNEL)

    @property
    def cause(self):
        if self.is_fault:
            return "kills its process" if self is Outcome.CRASH else "wrong values"
        return "absent" if self.is_absent else ""


@cache
def all_cases():
    """By id. They are real, since the server works out which of them a job was due to run."""
    found = {}
    for cell in CELLS:
        op = load_catalog().ops[cell.op]
        spec = CellSpec(cell.op, "", DType(cell.dtype), "eager", Check.FORWARD)
        seen, chosen = set(), {}
        for level in (Level.SMOKE, Level.STANDARD):
            for case in cases_of(op, spec, Target("paddle", "eager", "1.0"), level):
                if case.id not in seen and not case.seed:
                    chosen.setdefault((level, case.case_class), case)
                seen.add(case.id)
        for ((level, case_class), case), seed in product(chosen.items(), SEEDS):
            case_id = replace(case, seed=seed).id
            found[case_id] = Case(case_id, cell, level, case_class, seed)
    return found


def cases_in(cell, level, seed, classes):
    return [
        case
        for case in all_cases().values()
        if (case.cell, case.seed) == (cell, seed)
        and level in (case.level, Level.STANDARD)
        and case.case_class in (classes or CaseClass)
    ]


@dataclass(frozen=True)
class Build:
    name: str
    faults: dict[Case, Outcome] = field(default_factory=dict)
    absent: dict[Cell, Outcome] = field(default_factory=dict)

    def outcome(self, case):
        return self.absent.get(case.cell) or self.faults.get(case, Outcome.PASS)

    def edited(self, name, random):
        """With one thing broken, made worse, mended, removed or brought back."""
        faults, absent, cell = dict(self.faults), dict(self.absent), random.choice(CELLS)
        edit = random.choice(["break"] * 4 + ["worsen", "mend", "mend", "remove", "restore"])
        some = [case for case in faults if random.random() < 0.6]
        if edit == "break":
            fault = random.choice([each for each in Outcome if each.is_fault])
            own = [case for case in all_cases().values() if case.cell == cell]
            faults |= dict.fromkeys(random.sample(own, random.randint(1, 6)), fault)
        elif edit == "worsen":
            faults |= {case: Outcome(min(faults[case] + 1, Outcome.CRASH)) for case in some}
        elif edit == "mend":
            faults = {case: fault for case, fault in faults.items() if case not in some}
        elif edit == "remove":
            absent[cell] = random.choice([Outcome.NO_CELL, Outcome.NO_KERNEL])
        else:
            absent = {}
        return Build(name, faults, absent)


class Run(NamedTuple):
    """A case's first run in a job of the main branch. A race that did not show is a pass."""

    commit: int
    case: Case
    outcome: Outcome


def newest_outcomes(runs):
    """Each case as the newest commit that ran it last saw it. `runs` are in the order of time."""
    return {run.case: run.outcome for run in sorted(runs, key=lambda run: run.commit)}


@dataclass
class KnownEntry:
    """`made_for` is None in a wide entry, as the first release stored them."""

    id: int
    op: str
    made_for: dict[Case, Outcome] | None

    def covers(self, case, outcome):
        """Whether it was made for this case, going wrong with this cause or a worse one."""
        if case.cell.op != self.op or self.made_for is None:
            return case.cell.op == self.op
        if outcome.is_absent:
            return any(known.cell == case.cell for known in self.made_for)
        known = self.made_for.get(case, Outcome.PASS)
        return known.cause == outcome.cause or known > outcome

    def has_cause(self, case, outcome):
        causes = {known.cause for known in (self.made_for or {}).values()}
        return case.cell.op == self.op and outcome.cause in causes
